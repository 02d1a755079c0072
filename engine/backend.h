#pragma once

#include <dren/engine/primitives.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace dren {

struct FrozenNetwork;  // plan.h

/// `exact` is float32 throughout. `fast` lets a plan use int16 or fp16 products, within 1% of `exact`.
enum class Precision { fast, exact };

/// A frozen network as one back end has prepared it: weights packed once, steps fused, buffers reused.
class Plan {
 public:
  virtual ~Plan() = default;

  /// Fills one array for each of the network's outputs. All pointers are to the back end's memory. An image's result
  /// does not depend on the rest of its batch, down to the bit. Several threads may call this at once.
  virtual void run(const float* images, int64_t batch, std::span<float* const> outputs) const = 0;
};

/// The one contract between the engine and a kind of hardware. It knows neither tensors nor autograd.
///
/// Shapes arrive checked, and no output is empty. Work may be queued, but happens in order, and its result does not
/// vary from run to run. Any thread may call. `dy` is the gradient of the loss for a primitive's output, `dx` for its
/// input.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Names all that decides the bits of a result, such as "cpu avx2".
  virtual std::string name() const = 0;

  /// Pooled, and aligned to 64 bytes. Throws OutOfMemory.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  /// The bytes that could still be allocated.
  virtual size_t free_memory() const = 0;
  /// `host` may be reused as soon as this returns.
  virtual void upload(const void* host, void* memory, size_t bytes) = 0;
  /// Waits for the queued work.
  virtual void download(const void* memory, void* host, size_t bytes) = 0;
  virtual void synchronize() {}

  virtual void map(const Map& map) = 0;
  virtual void reduce(Reduction reduction, const Axis& axis, const float* x, float* y) = 0;
  virtual void cumulative_sum(const Axis& axis, bool from_end, const float* x, float* y) = 0;
  /// y[o][k][i] = x[o][indices[o][k]][i] for k < count, where `axis` describes x. An index out of range gives zeros.
  virtual void gather(const Axis& axis, int64_t count, const int32_t* indices, const float* x, float* y) = 0;
  virtual void gather_gradient(const Axis& axis, int64_t count, const int32_t* indices, const float* dy, float* dx) = 0;
  /// The columns of each row's `count` smallest values, rising; of equal values the first comes first, and NaN last.
  virtual void smallest(int64_t rows, int64_t columns, int64_t count, const float* x, int32_t* indices) = 0;

  virtual void matmul(const MatrixProduct& shape, const float* a, const float* b, float* out) = 0;
  /// Between each of the `rows` rows of a and the `columns` rows of b. Summed from differences, so equal rows give 0.
  virtual void squared_distances(const MatrixProduct& shape, const float* a, const float* b, float* out) = 0;

  /// `bias` may be null.
  virtual void convolve(const Sliding& shape, const float* x, const float* weights, const float* bias, float* y) = 0;
  virtual void convolve_input_gradient(const Sliding& shape, const float* dy, const float* weights, float* dx) = 0;
  virtual void convolve_weight_gradient(const Sliding& shape, const float* x, const float* dy, float* dweights) = 0;

  virtual void pool(Pooling pooling, const Sliding& shape, const float* x, float* y) = 0;
  /// `x` is null for an average.
  virtual void pool_gradient(Pooling pooling, const Sliding& shape, const float* x, const float* dy, float* dx) = 0;

  /// Each channel's mean and biased variance.
  virtual void moments(int64_t rows, int64_t channels, const float* x, float* mean, float* variance) = 0;
  /// `residual` may be null.
  virtual void normalise(const Normalisation& norm, const float* x, const float* residual, float* y) = 0;
  /// `y` is null unless there was a ReLU.
  virtual void normalise_gradient(const Normalisation& norm, const float* x, const float* y, const float* dy,
                                  const NormalisationGradients& gradients) = 0;

  virtual void soft_bins(const SoftBins& bins, const float* x, float* y) = 0;
  virtual void soft_bins_gradient(const SoftBins& bins, const float* x, const float* dy,
                                  const SoftBinsGradients& gradients) = 0;

  /// From count x count squared distances, p[i][j] proportional to exp(-beta_i distances[i][j]), with p[i][i] = 0 and
  /// rows that sum to 1. Each beta_i is searched for, at any scale of the distances, until the row's entropy is within
  /// 1e-5 of log(perplexity) or, where ties rule that out, as near as it gets. `count` is at least 2.
  virtual void perplexity_search(int64_t count, float perplexity, const float* distances, float* p) = 0;
  virtual void student_t_kl_gradient(const StudentTKl& shape, const float* p, const float* z, float* dz) = 0;

  virtual void adam(const AdamUpdate& update) = 0;

  virtual std::unique_ptr<Plan> prepare(const FrozenNetwork& network, Precision precision) = 0;

  /// Returns a function that does what `step` does, each time it is called, perhaps by replaying a recording of it.
  /// So `step` must queue the same work every time, and neither upload nor download: it reads its inputs from tensors
  /// made beforehand, and leaves its results in others with Tensor::assign.
  virtual std::function<void()> replayable(std::function<void()> step) { return step; }
};

/// The OpenMP back end, whose memory is the host's.
Backend& cpu();

}  // namespace dren
