#pragma once

#include <dren/nn/dren/examples.h>
#include <dren/nn/dren/features.h>
#include <dren/nn/dren/settings.h>
#include <dren/nn/losses.h>
#include <dren/nn/training.h>

#include <cmath>

namespace dren {

/// All that a recipe may learn from. It says nothing of the test set.
struct TrainingSet {
  FeatureSet features;
  Examples train, validation;
  int64_t classes = 0;  ///< 0 if nothing has a label.
  Checkpoint checkpoint;
};

/// Where a head puts a batch.
struct Placement {
  Tensor z;              ///< N x d.
  Tensor probabilities;  ///< N x classes, calibrated. Absent if the head has learned no classes.
  /// N x d: the way out of each sample's class, as long as the class is wide. A model moves unfamiliar samples along
  /// it. Absent if the map has no such way.
  Tensor outward;
};

/// All of a model that follows the trunk, once trained. Any thread may call it.
class Head {
 public:
  virtual ~Head() = default;
  /// `features` are on the head's back end. A sample's result does not depend on the rest of the batch.
  virtual Placement operator()(const Features& features) const = 0;
  /// The probabilities alone, which may cost less.
  virtual Tensor probabilities(const Features& features) const { return (*this)(features).probabilities; }
  virtual NamedTensors state() const = 0;
};

struct TrainedHead {
  std::shared_ptr<const Head> head;
  std::vector<Epoch> history;
  /// On samples that were held out in turn, or once. Choices were made by it, so it flatters.
  double validation_accuracy = NAN;
  /// For rows of the training set: their places from a head that had not seen their labels, and their logits from one
  /// that had not seen their whole group. A recipe that cannot give these leaves them absent.
  std::function<Placement(Rows rows)> place_held_out;
  OfRows logits_without_group;
  /// If the trunk was fine-tuned: the new one, and its features of all the samples.
  std::shared_ptr<const Trunk> trunk;
  FeatureSet features;
};

/// What a recipe reads.
struct RecipeInput {
  FeatureRequest request;
  int64_t views = 1;    ///< Of each image, computed beforehand. The first is the test view.
  bool images = false;  ///< Whether it goes back to the images as it trains.
};

/// A way from features to a map.
struct Recipe {
  std::string name;   ///< For --recipe.
  std::string title;  ///< "The paper's recipe".
  /// Such a recipe cross-validates, and so needs no validation set. The others choose their best epoch on one.
  bool learns_from_validation;
  std::vector<std::string> methods;  ///< Its variants, as a sweep names them.

  /// The settings that only this recipe has.
  std::vector<Setting> settings;
  /// Its defaults, if the `given` settings name it or imply it.
  std::optional<Settings> (*defaults)(const SettingsText& given);

  RecipeInput (*input)(const Settings& settings);
  /// Several threads may train at once, each on one core, from one FeatureSet.
  TrainedHead (*train)(const TrainingSet& data, const Settings& settings, Backend& backend, const Progress& progress);
  std::shared_ptr<const Head> (*load)(const NamedTensors& state, const FeatureShape& shape, int64_t classes,
                                      const Settings& settings, Backend& backend);
  /// Turns a head's state of format version 1 into today's, with the same results. Null if they do not differ.
  void (*upgrade_version_1)(NamedTensors& state) = nullptr;
};

const Recipe& paper_recipe();
const Recipe& anchored_recipe();
/// The default comes last.
std::vector<const Recipe*> recipes();
const Recipe& recipe_of(const Settings& settings);

Divergence divergence_of(const Settings& settings);

/// Says so if batches from `samples` samples are too small for the perplexity.
void note_lowered_perplexity(const Settings& settings, int64_t samples, const Progress& progress);

/// Runs `head`, which is on `backend`, on the test view of `rows`, a batch at a time. The results are on the host.
Placement place(const Head& head, const FeatureSet& features, Rows rows, Backend& backend);

}  // namespace dren
