#pragma once

#include <dren/engine/tensor.h>
#include <dren/nn/statistics/sampling.h>

#include <span>
#include <vector>

namespace dren {

/// The most points that a method of quadratic cost looks at.
constexpr int64_t quadratic_limit = 5000;

/// The share, from 0 to 1, of the labelled samples that are predicted right. NaN if there are none.
double accuracy(std::span<const int32_t> predicted, std::span<const int32_t> labels);

/// The area under the ROC curve: the chance that one of `higher` exceeds one of `lower`, with ties counting half. NaN
/// if either is empty.
double auroc(std::span<const float> higher, std::vector<float> lower);

struct Trustworthiness {
  double value = 0;    ///< 1 at best, and about 0.5 for a random map. NaN for fewer than 3 points.
  int64_t points = 0;  ///< How many it was measured among.
};

/// How far each point's `k` nearest neighbours on the map `z` are also near it in `features` (Venna and Kaski, 2001),
/// among at most `quadratic_limit` points. Where k is not below half of the points, it is lowered.
Trustworthiness trustworthiness(const Tensor& features, const Tensor& z, int64_t k = 10, uint64_t seed = 0);

}  // namespace dren
