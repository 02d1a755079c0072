#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/memory.h>
#include <dren/engine/cpu/tasks.h>

#include <cmath>
#include <limits>

namespace dren::host {
namespace {

/// Leaves in `weights` the Gaussians of the wanted entropy, and returns their sum. The nearest of `gaps` is 0.
///
/// With u = beta gap, the entropy is log(sum of weights) + mean of u, and its slope against log(beta) is minus the
/// variance of u. So Newton's method takes few steps; bisection takes over whenever one leaves the bracket.
float search_row(const Kernels& kernels, int64_t count, double entropy, const float* gaps, float typical_gap,
                 float* weights) {
  constexpr double widest = 87;  // Beyond this, beta is no longer a normal float.
  constexpr double longest_step = 4;
  constexpr double tolerance = 4e-6;
  double low = -widest;
  double high = widest;
  double log_beta = std::clamp(2 - std::log(double{typical_gap}), low, high);
  for (int step = 0;; ++step) {
    const GaussianSums sums = kernels.gaussian_weights(count, static_cast<float>(std::exp(log_beta)), gaps, weights);
    const double mean = double{sums.first} / sums.weight;
    const double excess = std::log(double{sums.weight}) + mean - entropy;
    (excess > 0 ? low : high) = log_beta;
    if (std::abs(excess) < tolerance || std::isnan(excess) || high - low < 1e-7 || step == 100) return sums.weight;
    const double variance = std::max(sums.second / sums.weight - mean * mean, 1e-30);
    log_beta += std::clamp(excess / variance, -longest_step, longest_step);
    if (log_beta <= low || log_beta >= high) log_beta = (low + high) / 2;
  }
}

}  // namespace

void CpuBackend::perplexity_search(int64_t count, float perplexity, const float* distances, float* p) {
  const double entropy = std::log(perplexity);
  parallel_chunks(count, items_in_task(4 * count), [&](int64_t begin, int64_t end) {
    std::vector<float> gaps(count);
    for (int64_t i = begin; i < end; ++i) {
      // Measuring from the nearest neighbour changes no probability, and keeps the weights from all underflowing.
      std::copy_n(distances + i * count, count, gaps.begin());
      gaps[i] = std::numeric_limits<float>::infinity();
      const float typical_gap = kernels_.subtract_least(count, gaps.data());
      float* const row = p + i * count;
      const float total = search_row(kernels_, count, entropy, gaps.data(), typical_gap, row);
#pragma omp simd
      for (int64_t j = 0; j < count; ++j) row[j] /= total;
    }
  });
}

// Q's denominator is known only at the end, so each point's attraction and repulsion are kept apart until then.
void CpuBackend::student_t_kl_gradient(const StudentTKl& shape, const float* p, const float* z, float* dz) {
  const int64_t count = shape.count;
  const int64_t dim = shape.dim;
  const Buffer<float> coordinates = make_buffer(dim * count);
  kernels_.transpose({count, dim, z, dim, coordinates.get(), count});
  const int64_t stride = 2 * dim + 1;
  const Buffer<float> forces = make_buffer(count * stride);
  parallel_chunks(count, items_in_task(count), [&](int64_t begin, int64_t end) {
    const Buffer<float> scratch = make_buffer(2 * count);
    for (int64_t i = begin; i < end; ++i) {
      kernels_.student_t_forces(shape, i, p + i * count, coordinates.get(), &forces[i * stride], scratch.get());
    }
  });
  double total = std::numeric_limits<double>::min();
  for (int64_t i = 0; i < count; ++i) total += forces[i * stride + 2 * dim];
  const double factor = 2 * (shape.nu + 1) / shape.nu;
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t d = 0; d < dim; ++d) {
      const float* const force = &forces[i * stride + d];
      dz[i * dim + d] = static_cast<float>(factor * (shape.exaggeration * force[0] - force[dim] / total));
    }
  }
}

}  // namespace dren::host
