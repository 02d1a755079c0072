#pragma once

#include <dren/nn/dren/run/scores.h>
#include <dren/nn/dren/suspects.h>

namespace dren {

/// A trained model with all that was learned about it and its data.
struct Run {
  Workload workload;
  Fold fold;
  Model model;
  std::vector<Epoch> history;
  Predictions predictions;        ///< For every item of the data set.
  std::vector<Suspect> suspects;  ///< The most doubtful first.
  Scores test;
  std::vector<int32_t> queue;  ///< The items with no label, the most useful to label first.
};

/// Trains and scores a model, and writes nothing but the cache:
///
///     train(open_dataset("photos"), Settings(), Resources()).model.save("model.safetensors");
Run train(Dataset data, const Settings& settings, const Resources& resources = {});
Run train(Job job, const Settings& settings, const Resources& resources);

}  // namespace dren
