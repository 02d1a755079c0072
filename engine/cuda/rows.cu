// Layer norm and softmax, which normalise along rows. A warp takes a row, and reads it from the cache after the first
// pass.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/kernel.cuh>
#include <dren/engine/cuda/memory.h>

namespace dren::cuda {
namespace {

/// Calls `body(i)` for this lane's share of a row.
template <class Body>
__device__ void for_row(int64_t length, Body body) {
  for (int64_t i = lane_number(); i < length; i += warp_size) body(i);
}

template <class Term>
__device__ float row_sum(int64_t length, Term term) {
  float total = 0;
  for_row(length, [&](int64_t i) { total += term(i); });
  return warp_sum(total);
}

template <class Term>
__device__ float row_max(int64_t length, Term term) {
  float greatest = -INFINITY;
  for_row(length, [&](int64_t i) { greatest = larger(greatest, term(i)); });
  return across_warp(greatest, [](float a, float b) { return larger(a, b); });
}

/// Gives one row a mean of 0 and a variance of 1. Measuring from its first value makes a constant row exactly 0.
struct Standardiser {
  __device__ Standardiser(const LayerNormalisation& norm, const float* row) : x(row) {
    prescale = LayerNormalisation::prescale(row_max(norm.channels, [&](int64_t c) { return std::abs(x[c]); }));
    origin = x[0] * prescale;
    mean = row_sum(norm.channels, [&](int64_t c) { return deviation(c); }) / norm.channels;
    const float squares = row_sum(norm.channels, [&](int64_t c) { return deviation(c) * deviation(c); });
    gain = 1 / std::sqrt(squares / norm.channels + norm.epsilon_at(prescale));
  }

  __device__ float deviation(int64_t c) const { return x[c] * prescale - origin - mean; }
  __device__ float operator()(int64_t c) const { return deviation(c) * gain; }

  const float* x;
  float prescale = 1, origin = 0, mean = 0, gain = 1;
};

__global__ void layer_norm_rows(LayerNormalisation norm, const float* x, float* y) {
  if (warp_number() >= norm.rows) return;
  const int64_t at = warp_number() * norm.channels;
  const Standardiser u(norm, x + at);
  for_row(norm.channels, [&](int64_t c) { y[at + c] = u(c) * norm.scale[c] + norm.shift[c]; });
}

/// With u the standardised row and g = dy scale, dx = (g - mean of g - u (mean of g u)) / deviation. `dscale_terms`
/// receives every row's part of the gradient for the scale.
__global__ void layer_norm_gradient_rows(LayerNormalisation norm, const float* x, const float* dy, float* dx,
                                         float* dscale_terms) {
  if (warp_number() >= norm.rows) return;
  const int64_t at = warp_number() * norm.channels;
  const Standardiser u(norm, x + at);
  const auto g = [&](int64_t c) { return dy[at + c] * norm.scale[c]; };
  const float mean_g = row_sum(norm.channels, g) / norm.channels;
  const float mean_gu = row_sum(norm.channels, [&](int64_t c) { return g(c) * u(c); }) / norm.channels;
  for_row(norm.channels, [&](int64_t c) {
    dx[at + c] = (g(c) - mean_g - u(c) * mean_gu) * (u.gain * u.prescale);
    dscale_terms[at + c] = dy[at + c] * u(c);
  });
}

/// Measuring from the row's greatest value keeps exp from overflowing, even if that value is infinite.
__global__ void softmax_rows(Softmax shape, const float* x, float* y) {
  if (warp_number() >= shape.rows) return;
  const int64_t at = warp_number() * shape.length;
  const float peak = row_max(shape.length, [&](int64_t i) { return x[at + i]; });
  const auto weight = [&](int64_t i) { return x[at + i] == peak ? 1 : std::exp((x[at + i] - peak) * shape.scale); };
  const float factor = 1 / row_sum(shape.length, weight);
  for_row(shape.length, [&](int64_t i) { y[at + i] = weight(i) * factor; });
}

/// dx = scale y (dy - sum of dy y).
__global__ void softmax_gradient_rows(Softmax shape, const float* y, const float* dy, float* dx) {
  if (warp_number() >= shape.rows) return;
  const int64_t at = warp_number() * shape.length;
  const float mean = row_sum(shape.length, [&](int64_t i) { return y[at + i] * dy[at + i]; });
  for_row(shape.length, [&](int64_t i) { dx[at + i] = shape.scale * y[at + i] * (dy[at + i] - mean); });
}

}  // namespace

void CudaBackend::layer_norm(const LayerNormalisation& norm, const float* x, float* y) {
  launch(layer_norm_rows, warps_for(norm.rows), norm, x, y);
}

void CudaBackend::layer_norm_gradient(const LayerNormalisation& norm, const float* x, const float* dy,
                                      const NormalisationGradients& gradients) {
  const Buffer<float> dscale_terms(norm.rows * norm.channels);
  launch(layer_norm_gradient_rows, warps_for(norm.rows), norm, x, dy, gradients.x, dscale_terms.data());
  reduce(Reduction::sum, {1, norm.rows, norm.channels}, dscale_terms.data(), gradients.scale);
  reduce(Reduction::sum, {1, norm.rows, norm.channels}, dy, gradients.shift);
}

void CudaBackend::softmax(const Softmax& shape, const float* x, float* y) {
  launch(softmax_rows, warps_for(shape.rows), shape, x, y);
}

void CudaBackend::softmax_gradient(const Softmax& shape, const float* y, const float* dy, float* dx) {
  launch(softmax_gradient_rows, warps_for(shape.rows), shape, y, dy, dx);
}

}  // namespace dren::cuda
