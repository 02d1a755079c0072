#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/extraction.h>
#include <dren/nn/dren/workload.h>
#include <dren/weights/pretrained.h>

#include <algorithm>

namespace dren {
namespace {

SplitOptions split_options(const Settings& settings) {
  SplitOptions options = {.seed = static_cast<uint64_t>(settings.seed),
                          .fold = static_cast<int>(settings.fold),
                          .validate_by_image = !recipe_of(settings).learns_from_validation};
  if (settings.test_fraction != Settings::auto_test_fraction) options.test_fraction = settings.test_fraction;
  return options;
}

/// The samples that preprocessing is fitted to. Features must serve every drawn split, so that is all of them, unless
/// the data brings a split of its own.
std::vector<int32_t> preprocessing_rows(const Dataset& data) {
  const std::vector<int32_t> rows = rows_where(data.size(), [&](int32_t i) {
    return data.items[i].split == Split::none || data.items[i].split == Split::train;
  });
  return rows.empty() ? first_rows(data.size()) : rows;
}

Digest digest_of(const NamedTensors& tensors) {
  Sha256 hash;
  for (const auto& [name, tensor] : tensors) {
    hash.add(text(name, tensor.shape())).add(bytes_of(std::span(tensor.data(), tensor.count())));
  }
  return hash.digest();
}

void hash_files(Dataset& data, const Progress& progress) {
  for_each_batch(first_rows(data.size()), 64 * thread_count(), [&](Rows batch) {
    progress.step("Reading images", batch.front(), data.size());
    parallel_for(std::ssize(batch), [&](int64_t i) {
      try {
        data.items[batch[i]].file_digest = sha256(open_image(data.file(batch[i])).bytes());
      } catch (const InputError&) {  // The extraction meets it again, and lists it with all the others.
        data.items[batch[i]].file_digest = {};
      }
    });
  });
}

/// Refuses the unreadable images, or notes each if they are to be skipped.
void report_unreadable(const Extraction& extraction, const Dataset& data, bool skip_bad, const Progress& progress) {
  std::vector<std::string> errors;
  for (const ExtractedImage& image : extraction.images) {
    if (!image.error.empty()) errors.push_back(image.error);
  }
  const bool some_are_left = std::ssize(errors) < data.size();
  if (errors.empty() || (skip_bad && some_are_left)) {
    for (const std::string& error : errors) progress.note("Skipped ", error);
    return;
  }
  std::string message = counted(errors.size(), "image", "images") + " cannot be read:";
  for (const std::string& error : errors) message += "\n  " + error;
  if (some_are_left) {
    message += "\nRepair or remove them, or go on without them with --skip-bad.";
  } else if (data.layout == Layout::image_list) {
    message += "\nA list's paths are relative to the folder that holds the list.";
  }
  throw InputError(message);
}

/// The test view of an image, or its random view of the number `draw`.
View view_item(const Dataset& data, int64_t i, const Preprocessing& how, uint64_t seed, std::optional<int64_t> draw) {
  const Item& item = data.items[i];
  if (!draw) return view_of(data.file(i), how, item.file_digest);
  return view_of(data.file(i), how, item.file_digest,
                 Random({seed, item.summary.content, static_cast<uint64_t>(*draw)}));
}

Workload load_images(Job job, const Settings& settings, const Resources& resources) {
  Dataset& data = job.data;
  const auto seed = static_cast<uint64_t>(settings.seed);
  const RecipeInput input = recipe_of(settings).input(settings);
  const auto extractor = std::make_shared<const Extractor>(job.trunk, settings.size, input.request, *resources.backend,
                                                           resources.precision);
  const FeatureShape& shape = extractor->shape();
  const size_t bytes = input.views * data.size() * shape.values() * sizeof(Half);
  require(bytes <= cpu().free_memory(), data.root.string(), ": the features of its ", data.size(), " images need ",
          bytes >> 20, " MB of memory, and ", cpu().free_memory() >> 20,
          " MB are free; --histogram and --views ask for the most");

  FeatureCache cache(resources.cache, resources.progress);
  std::string context =
      text("code ", DREN_FEATURE_CODE, "; ", job.backbone, ' ', hex(job.weights), "; on ", resources.backend->name(),
           resources.precision == Precision::fast ? " fast" : " exact", "; size ", settings.size, ' ', settings.fit,
           "; pooled ", shape.pooled, "; map ", input.request.map_stage);
  for (const std::string& codec : image_codecs()) context += "; " + codec;
  const auto extract = [&](int64_t view, const std::string& reading, const ViewMaker& make_view, Extraction earlier) {
    const std::string stage =
        "Computing features" + (input.views > 1 ? text(", view ", view + 1, " of ", input.views) : "");
    ExtractOptions options = {
        .thumbnails = view == 0,
        .skip_bad = settings.skip_bad,
        .report = [&](int64_t done, int64_t total) { resources.progress.step(stage, done, total); },
        .peers = resources.peers,
        .cache = resources.cache.empty() ? nullptr : &cache,
        .context = text(context, reading, view == 0 ? "" : text("; view ", view, " of seed ", seed))};
    for (const Item& item : data.items) options.digests.push_back(item.file_digest);
    return (*extractor)(data.size(), make_view, options, std::move(earlier));
  };

  // How to read a deep image depends on the range of all of them, so the first pass only summarises those.
  Preprocessing how = preprocessing_of(settings, resources.precision, {});
  const auto unless_deep = [&](int64_t i) {
    View view = view_item(data, i, how, seed, {});
    if (view.summary.range) view.pixels = {};
    return view;
  };
  Extraction tested = extract(0, "", unless_deep, {});
  if (!settings.skip_bad) report_unreadable(tested, data, false, resources.progress);

  std::vector<ImageSummary> summaries;
  for (const int32_t i : preprocessing_rows(data)) summaries.push_back(tested.images[i].summary);
  how.range = common_range(summaries);
  const std::string range =
      how.range ? text("; range ", std::hexfloat, how.range->black, ' ', how.range->white) : "; whole range";
  if (!std::ranges::all_of(tested.images, &ExtractedImage::has_features)) {
    tested = extract(0, range, [&](int64_t i) { return view_item(data, i, how, seed, {}); }, std::move(tested));
    report_unreadable(tested, data, settings.skip_bad, resources.progress);
    erase_at(data.items, tested.drop_empty());
  }

  std::vector<std::string> thumbnails;
  for (int64_t i = 0; i < data.size(); ++i) {
    data.items[i].summary = tested.images[i].summary;
    thumbnails.push_back(std::move(tested.images[i].thumbnail));
  }
  std::vector<FeatureSet::Matrix> random_views;
  for (int64_t view = 1; view < input.views; ++view) {
    random_views.push_back(
        extract(view, range, [&](int64_t i) { return view_item(data, i, how, seed, view); }, {}).whole());
  }
  std::shared_ptr<const ImageSource> source;
  if (input.images) {
    const auto view = [data, how, seed](int64_t i, std::optional<int64_t> draw) {
      return view_item(data, i, how, seed, draw);
    };
    source = std::make_shared<ImageSource>(ImageSource{extractor, view});
  }
  return {
      std::move(job), how, {shape, std::move(tested.features), std::move(random_views), source}, std::move(thumbnails)};
}

Tensor table_of(const Dataset& data) { return Tensor::from(data.features, {data.size(), data.columns}); }

}  // namespace

Job open_job(Dataset data, const Settings& settings, const Resources& resources) {
  settings.check();
  check_split(data, split_options(settings));
  require(settings.lambda > 0 || std::ranges::any_of(data.items, [](const Item& item) { return !item.label.empty(); }),
          "--lambda: 0 learns from labels alone, and there are none");
  const Backbone* backbone = &backbone_named(settings.backbone);
  if (data.is_table()) {
    const auto trunk = std::make_shared<TableTrunk>(Scope::random(0), data.columns);
    trunk->fit(table_of(data), preprocessing_rows(data));
    return {std::move(data), backbone->name, trunk};
  }

  std::shared_ptr<const Trunk> trunk;
  if (weights_source(settings) == "random") {
    trunk = backbone->from(backbone->build(Scope::random(settings.seed), {})->state());
  } else {
    const std::filesystem::path file = find_weights(weights_source(settings), resources.progress);
    if (settings.backbone == Settings::follows_weights) backbone = &backbone_named(backbone_in(file));
    const NamedTensors state = backbone->read(file);
    trunk = naming_file(file, [&] { return backbone->from(state); });
    data.sources.push_back(file);
  }
  hash_files(data, resources.progress);
  return {std::move(data), backbone->name, trunk, digest_of(trunk->state())};
}

RunIdentity identity_of(const Job& job, const Settings& settings, Precision precision) {
  Sha256 data;
  for (const Item& item : job.data.items) {
    data.add(text(item.path, '\0', item.label, '\0', item.group, '\0', static_cast<int>(item.split), ' ',
                  item.test_folds, ' ', job.data.is_table() ? item.summary.content : 0));
    data.add(bytes_of(item.file_digest));
  }
  RunIdentity identity = settings.to_text();
  identity["backbone"] = job.backbone;
  identity["data"] = hex(data.digest());
  identity["weights"] = hex(job.weights);
  identity["precision"] = precision == Precision::fast ? "fast" : "exact";
  return identity;
}

Workload load_workload(Job job, const Settings& settings, const Resources& resources) {
  if (!job.data.is_table()) return load_images(std::move(job), settings, resources);
  const FeatureSet features = FeatureSet(table_of(job.data)).through(job.trunk);
  return {std::move(job), {}, features};
}

Workload load_workload(Dataset data, const Settings& settings, const Resources& resources) {
  return load_workload(open_job(std::move(data), settings, resources), settings, resources);
}

Preprocessing preprocessing_of(const Settings& settings, Precision precision, std::optional<SampleRange> range) {
  return {.size = settings.size,
          .fit = settings.fit == "whole" ? Fit::whole : Fit::crop,
          .range = range,
          .draft = precision == Precision::fast};
}

Fold make_fold(const Workload& workload, const Settings& settings, const Progress& progress) {
  Fold fold = {split_dataset(workload.data, split_options(settings), progress)};
  // Groups are numbered as they are met, so that the training set's numbers owe nothing to the test set.
  std::map<int64_t, int32_t> groups;
  const auto examples_on = [&](Split side) {
    Examples examples = {fold.rows(side)};
    for (const int32_t row : examples.rows) {
      examples.labels.push_back(fold.labels[row]);
      examples.groups.push_back(groups.try_emplace(fold.units[row], groups.size()).first->second);
    }
    return examples;
  };
  fold.training = {workload.features, examples_on(Split::train), examples_on(Split::validation),
                   std::ssize(fold.classes)};
  fold.test = examples_on(Split::test);
  fold.seed = settings.seed;
  require(fold.training.train.size() >= 2, "the data: training needs at least 2 samples, and this split leaves ",
          fold.training.train.size());
  if (recipe_of(settings).learns_from_validation) std::ranges::replace(fold.sides, Split::validation, Split::train);
  return fold;
}

}  // namespace dren
