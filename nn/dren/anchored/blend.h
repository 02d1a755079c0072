#pragma once

#include <dren/nn/dren/anchored/discriminants.h>
#include <dren/nn/dren/anchored/sampling.h>

namespace dren {

/// Turns candidate classifiers into one whose scores are calibrated logits: a sum with positive weights, plus a bias
/// for each class. One small convex fit thus chooses the shrinkage and the temperature together.
struct Blend {
  Tensor weights;  ///< One for each candidate.
  Tensor biases;
  float held_out_accuracy = 0;  ///< NaN if nothing could be held out.

  /// The one classifier. `candidates` are in the order that was fitted, the widest last.
  LinearScores of(const std::vector<LinearScores>& candidates) const;
};

/// Fits the blend to what `candidates` say of the rows of `x` that they did not see. `x` starts with a row for each of
/// `examples`.
Blend fit_blend(const std::vector<Discriminants>& candidates, const OfRows& x, const Examples& examples,
                const Folds& folds, int64_t classes, uint64_t seed);

}  // namespace dren
