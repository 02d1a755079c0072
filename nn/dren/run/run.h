#pragma once

#include <dren/nn/dren/paper/finetune.h>
#include <dren/nn/dren/run/scores.h>
#include <dren/nn/dren/suspects.h>

namespace dren {

/// A trained model with all that was learned about it and its data.
struct Run {
  Workload workload;
  Partition partition;
  Model model;
  std::vector<Epoch> history;
  Predictions predictions;        ///< For every item of the data set.
  std::vector<Suspect> suspects;  ///< The most doubtful first.
  /// On samples outside the test set that were held back in turn, or once. Choices were made by it, so it flatters.
  double validation_accuracy = not_measured;
  HeldOut held_out;
  Scores test;

  /// The side of the split on which each item was used. `Split::none` marks those left out of the score.
  std::vector<Split> splits() const;
};

/// Trains and scores a model, and writes nothing but the cache:
///
///     train(open_dataset("photos"), Settings(), Resources()).model.save("model.safetensors");
Run train(Dataset data, const Settings& settings, const Resources& resources = {});

/// The same, from the result of open_workload().
Run train(Workload workload, const Settings& settings, const Resources& resources, const Checkpoint& checkpoint);

}  // namespace dren
