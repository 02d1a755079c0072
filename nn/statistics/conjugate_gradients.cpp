#include <dren/engine/ops.h>
#include <dren/nn/statistics/conjugate_gradients.h>

namespace dren {
namespace {

Tensor row_dots(const Tensor& a, const Tensor& b) { return sum(a * b, 1, ReducedAxis::keep); }

/// Takes 0 / 0 as 0, so that a row that is solved stands still.
Tensor ratio(const Tensor& a, const Tensor& b) { return a / at_least(b, 1e-20F); }

}  // namespace

Tensor solve_shifted(const std::function<Tensor(const Tensor&)>& times_a, const Tensor& targets,
                     const std::vector<float>& shifts, int steps) {
  Backend& backend = targets.backend();
  const int64_t count = std::ssize(shifts);
  const Tensor extra_shifts = Tensor::from(shifts, {count, 1, 1}, backend) - shifts[0];

  // The system with the least shift leads.
  Tensor residual = targets;
  Tensor direction = targets;
  Tensor error = row_dots(residual, residual);
  Tensor momentum = Tensor::zeros({1}, backend);

  // Each system's residual is `lag` times the leader's, and `shrink` is the factor by which that last changed.
  Tensor solutions = Tensor::zeros({count, targets.size(0), targets.size(1)}, backend);
  Tensor directions = targets;
  Tensor lag = Tensor::full({1}, 1, backend);
  Tensor shrink = lag;

  for (int step = 0; step < steps; ++step) {
    const Tensor product = times_a(direction) + shifts[0] * direction;
    const Tensor stride = ratio(error, row_dots(direction, product));
    residual = residual - stride * product;
    const Tensor new_error = row_dots(residual, residual);
    const Tensor keep = ratio(new_error, error);
    direction = residual + keep * direction;

    shrink = 1 / (1 + stride * (extra_shifts + momentum * (1 - shrink)));
    lag = lag * shrink;
    solutions = solutions + stride * shrink * directions;
    directions = lag * residual + keep * shrink * shrink * directions;

    error = new_error;
    momentum = ratio(keep, stride);
  }
  return solutions;
}

}  // namespace dren
