#include <dren/data/io/files.h>
#include <dren/nn/dren/trunk.h>
#include <dren/nn/dren/workload.h>

namespace dren {
namespace {

Partition partition_of(const Dataset& data, const Settings& settings, const Progress& progress) {
  SplitOptions options = {.seed = static_cast<uint64_t>(settings.seed),
                          .fold = static_cast<int>(settings.fold),
                          .validate_by_image = settings.recipe == "paper"};
  if (settings.test_fraction != Settings::auto_test_fraction) options.test_fraction = settings.test_fraction;
  return split_dataset(data, options, progress);
}

}  // namespace

Image Workload::view(int64_t item, std::optional<int64_t> draw, uint64_t seed) const {
  const Item& image = data.items[item];
  const MappedFile file = open_item(data, item);
  Image view;
  naming_file(data.file(item), [&] {
    with_image(file.bytes(), preprocessing.decoding(), [&](const Image& decoded) {
      view = draw ? training_view(decoded, preprocessing,
                                  Random({seed, image.summary.content, static_cast<uint64_t>(*draw)}))
                  : test_view(decoded, preprocessing);
    });
  });
  return view;
}

Digest digest_of(const NamedTensors& tensors) {
  Sha256 hash;
  for (const auto& [name, tensor] : tensors) {
    const Tensor values = tensor.to(cpu());
    hash.add(text(name, values.shape())).add(bytes_of(std::span(values.data(), values.count())));
  }
  return hash.digest();
}

Workload open_workload(Dataset data, const Settings& settings, const Resources& resources) {
  settings.check();
  Workload workload = {std::move(data)};
  if (workload.data.is_table()) {
    require(!settings.finetune, "--finetune: it needs images, and a feature table has none");
    return workload;
  }
  workload.trunk = load_trunk(settings, resources.progress);
  workload.weights = digest_of(workload.trunk->state());
  const bool headers_are_fine = hash_images(workload.data, resources.progress);
  if (!headers_are_fine && !settings.skip_bad) inspect_images(workload.data, false, resources.progress);
  return workload;
}

std::vector<int64_t> inspect_workload(Workload& workload, const Settings& settings, const Resources& resources) {
  std::vector<int64_t> dropped = inspect_images(workload.data, settings.skip_bad, resources.progress);
  const auto range = training_range(workload.data, partition_of(workload.data, settings, {}));
  workload.preprocessing = preprocessing_of(settings, resources.precision, range);
  return dropped;
}

Workload load_workload(Dataset data, const Settings& settings, const Resources& resources) {
  Workload workload = open_workload(std::move(data), settings, resources);
  extract_features(workload, settings, resources);
  return workload;
}

RunIdentity identity_of(const Workload& workload, const Settings& settings, Precision precision) {
  Sha256 data;
  for (const Item& item : workload.data.items) {
    data.add(text(item.path, '\0', item.label, '\0', item.group, '\0', static_cast<int>(item.split), ' ',
                  item.test_folds, ' ', workload.data.is_table() ? item.summary.content : 0));
    data.add(bytes_of(item.file_digest));
  }
  RunIdentity identity = settings.to_text();
  identity["data"] = hex(data.digest());
  identity["weights"] = hex(workload.weights);
  identity["precision"] = precision == Precision::fast ? "fast" : "exact";
  return identity;
}

Fold make_fold(const Workload& workload, const Settings& settings, const Progress& progress) {
  Fold fold = {partition_of(workload.data, settings, progress)};
  const Partition& partition = fold.partition;
  // Groups are numbered as they are met, so that the training set's numbers owe nothing to the test set.
  std::map<int64_t, int32_t> groups;
  const auto examples = [&](const std::vector<int64_t>& items) {
    Examples result;
    for (const int64_t item : items) {
      result.rows.push_back(item);
      result.labels.push_back(partition.labels[item]);
      result.groups.push_back(groups.try_emplace(partition.units[item], groups.size()).first->second);
    }
    return result;
  };
  fold.training = {workload.features, examples(partition.train), examples(partition.validation),
                   std::ssize(partition.classes)};
  fold.test = examples(partition.test);
  require(fold.training.train.size() >= 2, "the data: training needs at least 2 samples, and this split leaves ",
          fold.training.train.size());
  require(fold.training.classes > 0 || settings.lambda > 0, "--lambda: 0 learns from labels alone, and there are none");
  return fold;
}

}  // namespace dren
