#pragma once

#include <dren/nn/dren/run/held_out.h>
#include <dren/nn/neighbours/scores.h>

namespace dren {

constexpr double not_measured = NAN;

/// The accuracy of a vote among each sample's `k` nearest training points on the map.
double knn_accuracy(const Model& model, const HeldOut& samples, int64_t k = 3);

struct BaselineScore {
  double knn_accuracy = not_measured;
  double divergence = not_measured;  ///< KL(P, Q) at the end of t-SNE.
  int64_t points = 0;                ///< On its map.
};

/// The same on the paper's baseline: t-SNE of the training features, with each sample placed from its nearest ones.
BaselineScore tsne_knn_accuracy(const Model& model, const HeldOut& samples, int64_t k = 3,
                                const Progress& progress = {}, Backend& backend = cpu());

struct Interval {
  double low = not_measured, high = not_measured;
};

/// Wilson's 95% interval for the accuracy. Samples of one group tend to be right or wrong together, so they count for
/// as many independent ones as the spread between the groups suggests.
Interval accuracy_interval(std::span<const int32_t> predicted, const Examples& truth);

/// `count` of the `total` samples of class `label` were taken for class `predicted`.
struct Confusion {
  int32_t label = 0, predicted = 0;
  int64_t count = 0, total = 0;
};

struct ClassScore {
  int64_t samples = 0;
  double precision = not_measured;  ///< Of the labelled samples that were given this class, the share that have it.
  double recall = not_measured;     ///< Of those that have it, the share that were given it.
};

/// How a model does on a test set. Shares run from 0 to 1.
struct Scores {
  int64_t samples = 0;
  int64_t labelled = 0;  ///< With a class that the model knows. Only these count toward an accuracy.
  double accuracy = not_measured;
  Interval interval;
  double chance = not_measured;             ///< The accuracy of always naming the commonest class.
  double balanced_accuracy = not_measured;  ///< The mean over the classes.
  double knn_accuracy = not_measured;
  double calibration_error = not_measured;
  double unknown = not_measured;  ///< The share flagged, among those that are of no class that the model lacks.
  /// How well novelty tells the classes that only the test set has from the known ones.
  double novelty_auroc = not_measured;
  /// It also covers the unlabelled samples of a partly labelled set.
  Trustworthiness trustworthiness = {not_measured, 0};
  std::vector<ClassScore> classes;
  std::vector<Confusion> confusions;  ///< The most frequent first.
};

/// `predictions` were made from the features of the whole data set.
Scores score(const Predictions& predictions, const Fold& fold);

}  // namespace dren
