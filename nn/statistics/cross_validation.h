#pragma once

#include <dren/engine/progress.h>
#include <dren/nn/statistics/discriminants.h>

namespace dren {

/// Samples dealt into folds.
struct Folds {
  int32_t count = 0;
  std::vector<int32_t> of;  ///< For each sample.
};

/// Labelled samples, and the ways to classify them that cross-validation is to weigh.
struct ClassificationTask {
  /// Sets of standardised columns, each of which begins with the one before it. Their rows are the samples, followed by
  /// any further views of the samples in the same order.
  std::vector<OfRows> inputs;
  std::vector<float> shrinkages;
  int64_t views = 1;

  std::vector<int32_t> labels;
  std::vector<int32_t> groups;  ///< Equal for samples that tend to be right or wrong together.
  Folds folds;
  std::vector<int64_t> class_sizes;  ///< Before any sampling. They are the priors.
};

/// Linear classifiers of the last and widest input, whose scores are calibrated logits.
struct CrossValidation {
  Discriminants classifiers;  ///< One without each fold, and last the one of all the samples.
  /// For each sample, the classifier that has not seen it; or the last, if that one would not know its class at all.
  std::vector<int32_t> judge_of;
  float accuracy = 0;  ///< On held-out samples. NaN if nothing could be held out.
  /// How far that is above chance, from 0 to 1: Cohen's kappa, or 0 if luck could explain it.
  float skill = 0;
  float gain = 1;  ///< How much surer the last classifier is than the others, having learned from more.
};

/// Fits a discriminant for each input, shrinkage and fold, and stacks them (Wolpert, 1992): a sum with positive weights
/// plus a bias for each class, fitted to the held-out scores. One small convex fit thus chooses the input, the
/// shrinkage and the temperature together.
CrossValidation cross_validate(const ClassificationTask& task, uint64_t seed, const Progress& progress = {});

}  // namespace dren
