#pragma once

#include <dren/engine/tensor.h>

#include <vector>

namespace dren {

/// The cross-entropy of held-out `logits` (N x classes) against labels that are each taken to be wrong with probability
/// 1 / (N + 2). That is Laplace's rule of succession: a few samples that are all right do not justify certainty.
Tensor calibration_loss(const Tensor& logits, const Tensor& labels);

/// The T for which softmax(logits / T) is best calibrated on held-out samples (Guo et al., 2017). Unlabelled rows are
/// left out; if no other is left, it is 1.
float fit_temperature(const Tensor& logits, const std::vector<int32_t>& labels);

}  // namespace dren
