#include <dren/engine/ops.h>
#include <dren/nn/losses.h>
#include <dren/nn/rows.h>
#include <dren/nn/statistics/calibration.h>

#include <cmath>

namespace dren {

Tensor calibration_loss(const Tensor& logits, const Tensor& labels) {
  const double doubt = 1 / static_cast<double>(logits.size(0) + 2);
  const Tensor log_probabilities = log_softmax(logits);
  return -(1 - doubt) * mean(pick(log_probabilities, labels)) - doubt * mean(log_probabilities);
}

float fit_temperature(const Tensor& logits, const std::vector<int32_t>& labels) {
  const std::vector<int32_t> rows =
      rows_where(std::ssize(labels), [&](int32_t row) { return labels[row] != unlabelled; });
  if (rows.empty()) return 1;

  const Tensor held_out = rows_of(logits.detach(), rows);
  const Tensor truth = index_tensor(items_at(labels, rows), logits.backend());
  const auto loss_at = [&](double log_t) { return calibration_loss(held_out / std::exp(log_t), truth).item(); };
  // The loss is convex in 1 / T, so a third of the range can be dropped at each step.
  double low = -4;
  double high = 6;
  while (high - low > 0.01) {
    const double third = (high - low) / 3;
    if (loss_at(low + third) < loss_at(high - third)) {
      high -= third;
    } else {
      low += third;
    }
  }
  return std::exp(static_cast<float>(low));
}

}  // namespace dren
