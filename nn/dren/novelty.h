#pragma once

#include <dren/nn/dren/recipe.h>

namespace dren {

/// How unlike the training set a sample is, from 0 to 1. Any thread may call it.
class Novelty {
 public:
  static Novelty fit(const FeatureSet& features, const Examples& examples, uint64_t seed, Backend& backend);
  Novelty(const NamedTensors& state, const FeatureShape& shape, Backend& backend);

  /// One score for each row of `pooled`: 1 - likeness (1 + confidence) / 2. Likeness is the mean cosine to the three
  /// nearest training samples. Confidence is the largest of the head's `probabilities`, or 1 if they are absent.
  Tensor operator()(const Tensor& pooled, const Tensor& probabilities) const;

  NamedTensors state() const { return tensors_.state(); }

 private:
  Novelty(const Scope& scope, const FeatureShape& shape, int64_t known);

  Module tensors_;
  Standardiser standardise_;
  Tensor axes_;   ///< Principal axes, which keep the model small at no cost in AUROC.
  Tensor known_;  ///< Training samples along those axes, each of length 1.
};

}  // namespace dren
