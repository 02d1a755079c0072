#pragma once

#include <dren/engine/progress.h>
#include <dren/nn/dren/features.h>
#include <dren/nn/dren/settings.h>
#include <dren/nn/losses.h>

#include <limits>
#include <memory>
#include <vector>

namespace dren {

/// Some samples of a data set.
struct Examples {
  std::vector<int32_t> rows;    ///< In the data set, and so in its FeatureSet.
  std::vector<int32_t> labels;  ///< Class numbers, or `unlabelled`.
  std::vector<int32_t> groups;  ///< Equal for samples that must stay on one side of any split.

  int64_t size() const { return std::ssize(rows); }
};

Examples operator+(Examples first, const Examples& second);

/// All that a recipe may learn from. It says nothing of the test set.
struct TrainingSet {
  FeatureSet features;
  Examples train, validation;
  int64_t classes = 0;  ///< 0 if nothing has a label.
};

/// Where a head puts a batch.
struct Placement {
  Tensor z;              ///< N x d.
  Tensor probabilities;  ///< N x classes, calibrated. Absent if the head has learned no classes.
};

/// All of a model that follows the trunk, once trained. Any thread may call it.
class Head {
 public:
  virtual ~Head() = default;
  /// `features` are on the head's back end. A sample's result does not depend on the rest of the batch.
  virtual Placement operator()(const Features& features) const = 0;
  virtual NamedTensors state() const = 0;
};

/// The means over one epoch's batches.
struct Epoch {
  float loss = 0, cross_entropy = 0, divergence = 0;
  float validation_accuracy = std::numeric_limits<float>::quiet_NaN();  ///< NaN where it is not measured.
};

/// Training gave numbers that are not finite.
struct Diverged : Error {
  explicit Diverged(const std::string& where) : Error(where) {}
  static Diverged in_epoch(int64_t epoch) {
    return Diverged(text("the loss stopped being finite in epoch ", epoch, "; try a lower --rate"));
  }
};

struct TrainedHead {
  std::shared_ptr<const Head> head;
  std::vector<Epoch> history;
};

/// A way from features to a map.
struct Recipe {
  FeatureRequest (*request)(const Settings& settings);
  /// Several threads may train at once, each on one core, from one FeatureSet.
  TrainedHead (*train)(const TrainingSet& data, const Settings& settings, Backend& backend, const Progress& progress);
  std::shared_ptr<const Head> (*load)(const NamedTensors& state, const FeatureShape& shape, int64_t classes,
                                      const Settings& settings, Backend& backend);
};

const Recipe& paper_recipe();
const Recipe& anchored_recipe();
const Recipe& recipe_of(const Settings& settings);

Divergence divergence_of(const Settings& settings);

/// Says so if batches from `samples` samples are too small for the perplexity.
void note_lowered_perplexity(const Settings& settings, int64_t samples, const Progress& progress);

/// The column of each row's largest value.
std::vector<int32_t> most_likely(const Tensor& scores);

/// Runs `head`, which is on `backend`, on the test view of `rows`, a batch at a time. The results are on the host.
Placement place(const Head& head, const FeatureSet& features, std::span<const int32_t> rows, Backend& backend);

}  // namespace dren
