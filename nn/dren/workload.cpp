#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/cache/keys.h>
#include <dren/nn/dren/copies.h>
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

/// Sets the range of deep images, unless the user has, and notes it. Returns the narrowest that it was fitted to.
float fit_range(const Dataset& data, std::optional<SampleRange>& range, const Progress& progress) {
  const std::vector<int32_t> deep =
      rows_where(data.size(), [&](int32_t i) { return data.items[i].summary.range.has_value(); });
  if (range && deep.empty()) progress.note("--range changes nothing, since no image has more than 8 bits");
  if (deep.empty()) return INFINITY;
  const bool given = range.has_value();
  std::vector<ImageSummary> fitted;
  float least_span = INFINITY;
  for (const int32_t i : preprocessing_rows(data)) {
    const auto [black, white] = fitted.emplace_back(data.items[i].summary).range.value_or(SampleRange());
    if (white > black) least_span = std::min(least_span, white - black);
  }
  if (!given) range = common_range(fitted);
  if (range) {
    progress.note("Range of the images with more than 8 bits: ", range->black, " (black) to ", range->white, " (white)",
                  given ? "" : "; --range LOW,HIGH changes it");
  }
  if (given) return least_span;

  // A few odd files do not stop a run. A given test set that is mostly unreadable by this range would be scored
  // wrongly.
  std::vector<std::string> flattened;
  int64_t tested = 0;
  std::vector<std::string> refusals;
  for (const int32_t i : deep) {
    const Item& item = data.items[i];
    const bool held_out = item.split == Split::test || item.split == Split::validation;
    tested += held_out ? 1 : 0;
    try {
      require_contrast(item.summary, range, held_out ? least_span : INFINITY);
    } catch (const InputError& error) {
      flattened.push_back(item.path);
      if (held_out) refusals.push_back(text(data.file(i).string(), ": ", error.what()));
    }
  }
  if (2 * std::ssize(refusals) > tested) throw InputError(refusals.front());
  if (!flattened.empty()) {
    progress.note("That range leaves ", counted(std::ssize(flattened), "image", "images"),
                  " nearly flat: ", some_of(flattened, 3));
  }
  return least_span;
}

/// The search takes longer than all else in a run with a warm cache, so its result is cached too.
std::vector<int64_t> cached_near_copies(const std::vector<std::string>& thumbnails, FeatureCache& cache,
                                        const Progress& progress) {
  const std::string context = "near copies; " + code_context();
  Sha256 all;
  for (const std::string& thumbnail : thumbnails) all.add(thumbnail);
  const Digest key = all.digest();
  std::vector<int64_t> sets;
  cache.find(context, {&key, 1}, [&](int64_t /*image*/, std::string_view record) {
    for (ByteReader reader(record); !reader.rest().empty();) sets.push_back(reader.read<int64_t>());
  });
  if (sets.size() == thumbnails.size()) return sets;
  sets = find_near_copies(thumbnails, progress);
  cache.insert(context, {{key, bytes_of(sets)}});
  return sets;
}

/// The test view of an image, or its random view of the number `draw`.
View view_item(const Dataset& data, int64_t i, const Preprocessing& how, uint64_t seed, std::optional<int64_t> draw) {
  const Item& item = data.items[i];
  if (!draw) return view_of(data.image(i), how, item.version);
  return view_of(data.image(i), how, item.version, Random({seed, item.summary.content, static_cast<uint64_t>(*draw)}));
}

Workload load_images(Job job, const Settings& settings, const Resources& resources) {
  Dataset& data = job.data;
  const auto seed = static_cast<uint64_t>(settings.seed);
  const RecipeInput input = recipe_of(settings).input(settings);
  const auto extractor = std::make_shared<const Extractor>(job.trunk, settings.size, input.request, resources);
  const FeatureShape& shape = extractor->shape();
  const size_t bytes = input.views * data.size() * shape.values() * sizeof(Half);
  require(bytes <= cpu().free_memory(), data.root.string(), ": the features of its ", data.size(), " images need ",
          bytes >> 20, " MB of memory, and ", cpu().free_memory() >> 20,
          " MB are free; --histogram and --views ask for the most");

  FeatureCache cache(resources.cache, resources.progress);
  const std::string context = feature_context(job.backbone, *job.trunk, settings, resources.precision);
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
    for (const Item& item : data.items) options.digests.push_back(item.version.digest);
    return (*extractor)(data.size(), make_view, options, std::move(earlier));
  };

  // How to read a deep image depends on the range of all of them, so the first pass only summarises those.
  Preprocessing how = preprocessing_of(settings, resources.precision, {});
  Extraction tested = extract(0, "", [&](int64_t i) { return unless_deep(view_item(data, i, how, seed, {})); }, {});
  if (!settings.skip_bad) report_unreadable(tested, data, false, resources.progress);

  for (int64_t i = 0; i < data.size(); ++i) data.items[i].summary = tested.images[i].summary;
  const float least_span = fit_range(data, how.range, resources.progress);
  const std::string range = range_context(how.range);
  if (!std::ranges::all_of(tested.images, &ExtractedImage::has_features)) {
    tested = extract(0, range, [&](int64_t i) { return view_item(data, i, how, seed, {}); }, std::move(tested));
    report_unreadable(tested, data, settings.skip_bad, resources.progress);
    erase_at(data.items, tested.drop_empty());
  }

  std::vector<std::string> thumbnails;
  thumbnails.reserve(tested.images.size());
  for (ExtractedImage& image : tested.images) thumbnails.push_back(std::move(image.thumbnail));
  std::vector<int64_t> near_copies = cached_near_copies(thumbnails, cache, resources.progress);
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
    source = std::make_shared<ImageSource>(ImageSource{extractor, view, settings.epochs * data.size()});
  }
  return {std::move(job),
          how,
          {shape, tested.contents(), std::move(tested.features), std::move(random_views), source},
          std::move(thumbnails),
          std::move(near_copies),
          least_span};
}

}  // namespace

Job open_job(Dataset data, const Settings& settings, const Resources& resources) {
  settings.check();
  check_split(data, split_options(settings));
  require(settings.lambda > 0 || std::ranges::any_of(data.items, [](const Item& item) { return !item.label.empty(); }),
          "--lambda: 0 learns from labels alone, and there are none");
  const Backbone* backbone = &backbone_named(settings.backbone);
  if (data.is_table()) {
    const auto trunk = std::make_shared<TableTrunk>(Scope::random(0), data.columns);
    trunk->fit(data.features, preprocessing_rows(data));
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
  FeatureCache cache(resources.cache);
  const std::vector<FileVersion> versions =
      file_versions(data.size(), [&](int64_t i) { return data.image(i); }, cache, resources.progress);
  for (int64_t i = 0; i < data.size(); ++i) data.items[i].version = versions[i];
  return {std::move(data), backbone->name, trunk, digest_of(trunk->state())};
}

RunIdentity identity_of(const Job& job, const Settings& settings, Precision precision) {
  Sha256 data;
  for (const Item& item : job.data.items) {
    data.add(text(item.path, '\0', item.label, '\0', item.group, '\0', static_cast<int>(item.split), ' ',
                  item.test_folds, ' ', job.data.is_table() ? item.summary.content : 0));
    data.add(bytes_of(item.version.digest));
  }
  RunIdentity identity = settings.to_text();
  identity["backbone"] = job.backbone;
  identity["data"] = hex(data.digest());
  identity["weights"] = hex(job.weights);
  identity["precision"] = precision == Precision::fast ? "fast" : "exact";
  return identity;
}

Workload load_workload(Job job, const Settings& settings, const Resources& resources) {
  if (!job.data.is_table()) {
    Workload workload = load_images(std::move(job), settings, resources);
    // Training on fresh views never reads these.
    if (workload.features.source() == nullptr) workload.features = workload.features.held_on(*resources.backend);
    return workload;
  }
  const FeatureSet features = FeatureSet(job.data.features).through(job.trunk);
  return {std::move(job), {}, features};
}

Workload load_workload(Dataset data, const Settings& settings, const Resources& resources) {
  return load_workload(open_job(std::move(data), settings, resources), settings, resources);
}

Preprocessing preprocessing_of(const Settings& settings, Precision precision, std::optional<SampleRange> range) {
  return {.size = settings.size,
          .fit = settings.fit == "whole" ? Fit::whole : Fit::crop,
          .range = settings.range.empty() ? range : parse_range(settings.range),
          .draft = precision == Precision::fast,
          .bands = settings.bands.empty() ? std::vector<int>() : parse_bands(settings.bands)};
}

Fold make_fold(const Workload& workload, const Settings& settings, const Progress& progress) {
  SplitOptions options = split_options(settings);
  options.near_copies = workload.near_copies;
  Fold fold = {split_dataset(workload.data, options, progress)};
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
  std::ranges::copy_if(fold.test.rows, std::back_inserter(fold.unseen), [&](int32_t row) {
    return fold.labels[row] == unlabelled && !workload.data.items[row].label.empty();
  });
  fold.seed = settings.seed;
  require(fold.training.train.size() >= 2, "the data: training needs at least 2 samples, and this split leaves ",
          counted(fold.training.train.size(), "sample", "samples"));
  if (recipe_of(settings).learns_from_validation) std::ranges::replace(fold.sides, Split::validation, Split::train);
  return fold;
}

}  // namespace dren
