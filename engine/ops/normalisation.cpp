#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

namespace dren {
namespace {

struct Statistics {
  Tensor mean, variance;
};

Statistics batch_statistics(const Tensor& x, int64_t rows, int64_t channels) {
  const Timed timed("moments", x.backend(), 3.0 * x.count());
  Statistics batch = {Tensor::empty({channels}, x.backend()), Tensor::empty({channels}, x.backend())};
  x.backend().moments(rows, channels, x.data(), batch.mean.data(), batch.variance.data());
  return batch;
}

void update_running_statistics(const BatchNormState& state, const Statistics& batch, int64_t rows) {
  if (rows == 1) return;  // One sample has no unbiased variance.
  const auto move_toward = [](const Tensor& running, const Tensor& target) {
    running.assign(running + BatchNormState::momentum * (target - running));
  };
  move_toward(state.running_mean, batch.mean);
  move_toward(state.running_variance, batch.variance * (rows / (rows - 1.0)));
}

}  // namespace

Tensor batch_norm(const Tensor& x, const BatchNormState& state, const BatchNormOptions& options) {
  const bool has_residual = options.residual.defined();
  Backend& backend = backend_of("batch_norm", {x, state.scale, state.shift, state.running_mean, state.running_variance,
                                               has_residual ? options.residual : x});
  require(x.rank() >= 2 && x.count() > 0, "batch_norm: shape ", x.shape(), " is not a batch of channels");
  const int64_t channels = x.size(-1);
  const int64_t rows = x.count() / channels;
  for (const Tensor* each : {&state.scale, &state.shift, &state.running_mean, &state.running_variance}) {
    require(each->shape() == Shape{channels}, "batch_norm: state of shape ", each->shape(), " does not match ",
            channels, " channels");
  }
  require(!has_residual || options.residual.shape() == x.shape(), "batch_norm: a residual of shape ",
          options.residual.shape(), " does not match ", x.shape());

  const Statistics used =
      options.training ? batch_statistics(x, rows, channels) : Statistics{state.running_mean, state.running_variance};
  if (options.training) update_running_statistics(state, used, rows);
  const Normalisation norm = {.rows = rows,
                              .channels = channels,
                              .mean = used.mean.data(),
                              .variance = used.variance.data(),
                              .scale = state.scale.data(),
                              .shift = state.shift.data(),
                              .epsilon = BatchNormState::epsilon,
                              .relu = options.relu,
                              .batch_statistics = options.training};
  const Timed timed("batch_norm", backend, 3.0 * x.count());
  const Tensor y = Tensor::empty(x.shape(), backend);
  backend.normalise(norm, x.data(), options.residual.data(), y.data());

  const auto derivatives = [x, norm, has_residual, rectified = options.relu ? y : Tensor(),
                            behind_norm = std::pair(used, state)](const Tensor& dy) {
    Backend& backend = dy.backend();
    const Timed timed("batch_norm gradient", backend, 8.0 * x.count());
    const Tensor dx = Tensor::empty(x.shape(), backend);
    const Tensor dscale = Tensor::empty({norm.channels}, backend);
    const Tensor dshift = Tensor::empty({norm.channels}, backend);
    const Tensor dresidual = has_residual ? Tensor::empty(x.shape(), backend) : Tensor();
    backend.normalise_gradient(norm, x.data(), rectified.data(), dy.data(),
                               {dx.data(), dscale.data(), dshift.data(), dresidual.data()});
    return std::vector{dx, dscale, dshift, dresidual};
  };
  return record_jointly("batch_norm", y, {x, state.scale, state.shift, options.residual}, derivatives);
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, float epsilon) {
  Backend& backend = backend_of("layer_norm", {x, scale, shift});
  require(x.rank() >= 1 && scale.shape() == Shape{x.size(-1)} && shift.shape() == scale.shape(), "layer_norm: a scale ",
          scale.shape(), " and a shift ", shift.shape(), " do not match the last axis of ", x.shape());
  require(epsilon > 0, "layer_norm: epsilon must be positive");
  if (x.count() == 0) return x;
  const LayerNormalisation norm = {x.count() / x.size(-1), x.size(-1), scale.data(), shift.data(), epsilon};
  const Timed timed("layer_norm", backend, 8.0 * x.count());
  const Tensor y = Tensor::empty(x.shape(), backend);
  backend.layer_norm(norm, x.data(), y.data());

  return record_jointly("layer_norm", y, {x, scale, shift}, [=](const Tensor& dy) {
    Backend& backend = dy.backend();
    const Timed timed("layer_norm gradient", backend, 16.0 * x.count());
    const Tensor dx = Tensor::empty(x.shape(), backend);
    const Tensor dscale = Tensor::empty(scale.shape(), backend);
    const Tensor dshift = Tensor::empty(shift.shape(), backend);
    backend.layer_norm_gradient(norm, x.data(), dy.data(), {dx.data(), dscale.data(), dshift.data()});
    return std::vector{dx, dscale, dshift};
  });
}

}  // namespace dren
