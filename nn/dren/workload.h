#pragma once

#include <dren/data/split.h>
#include <dren/data/views.h>
#include <dren/nn/dren/recipe.h>
#include <dren/nn/dren/resources.h>
#include <dren/nn/resnet.h>

namespace dren {

/// A data set with the features of all its samples, from which any number of heads and folds can be trained.
struct Workload {
  Dataset data;
  std::optional<ResNet> trunk;  ///< On the CPU. Absent for a feature table.
  Digest weights = {};          ///< Of the trunk's tensors.
  Preprocessing preprocessing;

  FeatureSet features;
  std::vector<std::string> thumbnails;  ///< A small JPEG of each image.

  /// Decodes an image. With no `draw` this is its test view; else the random view of that number.
  Image view(int64_t item, std::optional<int64_t> draw, uint64_t seed) const;
};

/// Loads the trunk and hashes the image files: all that identity_of() needs, and quick. A file that does not even begin
/// as an image should is refused here, together with all other unreadable ones, unless `settings` skip them.
Workload open_workload(Dataset data, const Settings& settings, const Resources& resources);

/// Checks the images that have not been decoded yet, as inspect_images() does, and sets the preprocessing for the fold
/// of `settings`. Returns where the images that it drops were.
std::vector<int64_t> inspect_workload(Workload& workload, const Settings& settings, const Resources& resources);

/// Does that too, and fills in the features and thumbnails: from the cache where it can, and else by passing the images
/// through the frozen trunk. An 8-bit image is decoded once for both purposes.
void extract_features(Workload& workload, const Settings& settings, const Resources& resources);

/// open_workload(), then extract_features().
Workload load_workload(Dataset data, const Settings& settings, const Resources& resources);

Digest digest_of(const NamedTensors& tensors);

/// What tells one run from another: its settings and precision, and digests of its "data" and "weights".
using RunIdentity = std::map<std::string, std::string>;

RunIdentity identity_of(const Workload& workload, const Settings& settings, Precision precision);

/// One way to divide a workload.
struct Fold {
  Partition partition;
  TrainingSet training;
  Examples test;  ///< Those that are scored: no copies of training images.
};

/// By the fold, test fraction, seed and recipe of `settings`. Copies are kept together only once the images have been
/// inspected; before that, it serves to refuse a split that cannot work.
Fold make_fold(const Workload& workload, const Settings& settings, const Progress& progress = {});

}  // namespace dren
