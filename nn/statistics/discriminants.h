#pragma once

#include <dren/nn/rows.h>

#include <span>
#include <vector>

namespace dren {

/// Several linear classifiers over the same columns.
struct LinearScores {
  Tensor weights;  ///< classifiers x classes x columns.
  Tensor biases;   ///< classifiers x classes.

  /// N x (classifiers classes). Any further columns of `x` are ignored.
  Tensor operator()(const Tensor& x) const;
};

/// For each fold, the classifiers that were fitted without it.
using Discriminants = std::vector<LinearScores>;

/// Linear discriminant analysis of the standardised rows of `x`, once for each fold and shrinkage s. The score of class
/// c is w (x - m / 2), where m is its mean, w solves (S + s v I) w = m, S is the covariance within classes and v is S's
/// mean diagonal. A fold that no row is in gives the classifiers of all rows.
Discriminants fit_discriminants(const OfRows& x, std::span<const int32_t> labels, int64_t classes,
                                std::span<const int32_t> fold_of, int64_t folds, const std::vector<float>& shrinkages);

/// Each row's scores from the classifiers that did not see it.
Tensor held_out_scores(const Discriminants& discriminants, const Tensor& x, std::span<const int32_t> fold_of);

}  // namespace dren
