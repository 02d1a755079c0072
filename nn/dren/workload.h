#pragma once

// The steps of `train` that come before any learning.

#include <dren/data/split.h>
#include <dren/data/views.h>
#include <dren/nn/dren/recipe.h>
#include <dren/nn/dren/resources.h>

namespace dren {

/// A data set and its trunk, identified but not yet decoded. That is quick, and tells one run from another.
struct Job {
  Dataset data;  ///< Its items have their files' digests, and its sources include the weights.
  std::string backbone;
  std::shared_ptr<const Trunk> trunk;  ///< On the CPU.
  Digest weights = {};                 ///< Of the trunk's tensors. Zero for a table.
};

/// Also refuses a request that no split of the data could meet.
Job open_job(Dataset data, const Settings& settings, const Resources& resources);

/// A run's settings and precision, and digests of its "data" and "weights".
using RunIdentity = std::map<std::string, std::string>;

RunIdentity identity_of(const Job& job, const Settings& settings, Precision precision);

/// A job with the features of all its samples, from which any number of heads and folds can be trained.
struct Workload : Job {
  Preprocessing preprocessing;
  FeatureSet features;
  std::vector<std::string> thumbnails;  ///< A small JPEG of each image.
  std::vector<int64_t> near_copies;     ///< From find_near_copies(). Empty for a table.
  float least_span = INFINITY;          ///< See require_contrast().
};

/// Takes features from the cache where it can, and else from the frozen trunk. Throws one InputError that lists all
/// unreadable images, unless `settings` skip them.
Workload load_workload(Job job, const Settings& settings, const Resources& resources);
Workload load_workload(Dataset data, const Settings& settings, const Resources& resources);

/// A --range in `settings` takes the place of `range`.
Preprocessing preprocessing_of(const Settings& settings, Precision precision, std::optional<SampleRange> range);

/// One way to divide a workload. Its `sides` say what each sample is used for, and the examples are those sides again.
struct Fold : Partition {
  TrainingSet training;
  Examples test;
  std::vector<int32_t> unseen;  ///< The test samples of a class that the training side lacks.
  uint64_t seed = 0;
};

/// By the fold, test fraction, seed and recipe of `settings`.
Fold make_fold(const Workload& workload, const Settings& settings, const Progress& progress = {});

}  // namespace dren
