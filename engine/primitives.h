#pragma once

// The primitives that a back end implements, after the plain data that describes their work. Pointers are to that back
// end's memory, arrays are row-major, and outputs are overwritten, never added to.

#include <dren/engine/formulas.h>

#include <cstdint>

namespace dren {

/// out[i] = formula(a[i], b[i], c[i]) over a grid. With strides, this is also fill, broadcast, transpose and slice.
struct Map {
  static constexpr int rank = 4;
  struct Operand {
    const float* data = nullptr;  ///< Null for `constant` everywhere.
    float constant = 0;
    int64_t strides[rank] = {};
  };
  Formula formula = Formula::copy;
  int64_t extents[rank] = {1, 1, 1, 1};
  Operand operands[3];
  float* out = nullptr;  ///< May be an operand that has the same strides.
  int64_t out_strides[rank] = {};
};

/// An array seen as outer x length x inner, to be worked on along the middle axis.
struct Axis {
  int64_t outer = 1, length = 1, inner = 1;
};

/// `max` gives NaN if any value is NaN.
enum class Reduction { sum, max };

/// out (rows x columns) = a (rows x depth) times b (depth x columns), for each of `batch` sets of matrices that follow
/// one another in memory. A transposed operand is stored the other way.
struct MatrixProduct {
  int64_t rows = 0, columns = 0, depth = 0;
  bool transpose_a = false, transpose_b = false;
  int64_t batch = 1;
  /// From one stored row to the next. It is longer than a row if the matrix is some columns of a wider one.
  int64_t a_stride = transpose_a ? rows : depth, b_stride = transpose_b ? depth : columns, out_stride = columns;
  const float* bias = nullptr;  ///< If not null, it is added to each row of `out`.

  /// From one matrix of the batch to the next.
  constexpr int64_t a_size() const { return (transpose_a ? depth : rows) * a_stride; }
  constexpr int64_t b_size() const { return (transpose_b ? columns : depth) * b_stride; }
  constexpr int64_t out_size() const { return rows * out_stride; }
  constexpr double flops() const { return 2.0 * batch * rows * columns * depth; }
};

/// Each row of y is exp(scale x), divided by its sum. `scale` is positive.
struct Softmax {
  int64_t rows = 0, length = 0;
  float scale = 1;
};

/// A square window that slides over an image padded on every side.
struct Window {
  int64_t size = 1, stride = 1, padding = 0;

  /// The output's extent along a side of the input.
  constexpr int64_t out_side(int64_t side) const { return (side + 2 * padding - size) / stride + 1; }
};

/// A window over a batch of NHWC images. Convolution weights are size x size x channels x out_channels.
struct ConvolutionShape {
  int64_t batch = 0, height = 0, width = 0, channels = 0;
  int64_t out_channels = 0;  ///< Equal to `channels` in pooling.
  Window window;

  constexpr int64_t out_height() const { return window.out_side(height); }
  constexpr int64_t out_width() const { return window.out_side(width); }
  constexpr int64_t out_pixels() const { return batch * out_height() * out_width(); }
  constexpr int64_t patch_size() const { return window.size * window.size * channels; }
  constexpr double convolution_flops() const { return 2.0 * out_pixels() * patch_size() * out_channels; }
};

/// `max` ignores the padding, takes NaN for the greatest value, and gives its gradient to the first of equal maxima.
/// `average` counts padding as zeros.
enum class Pooling { max, average };

/// y = (x - mean) / sqrt(variance + epsilon) * scale + shift (+ residual), then ReLU if asked, on rows x channels.
struct Normalisation {
  int64_t rows = 0, channels = 0;
  const float *mean = nullptr, *variance = nullptr, *scale = nullptr, *shift = nullptr;
  float epsilon = 0;
  bool relu = false;
  bool batch_statistics = false;  ///< Whether mean and variance are x's own, so that the gradient flows through them.
};

/// y = (x - mean) / sqrt(variance + epsilon) * scale + shift, by each row's own mean and biased variance.
struct LayerNormalisation {
  int64_t rows = 0, channels = 0;
  const float *scale = nullptr, *shift = nullptr;
  float epsilon = 0;

  // The SIMD kernels call these two, and so must leave no copy of them: see cpu/simd/vector.h.
  /// A row is first multiplied by this power of two, so that its squares cannot overflow.
  [[gnu::always_inline]] static constexpr float prescale(float largest_magnitude) {
    return largest_magnitude > 1e15F ? 0x1p-80F : 1;
  }
  /// What is added to the variance of a row that was multiplied so.
  [[gnu::always_inline]] constexpr float epsilon_at(float prescale) const { return prescale < 1 ? 1e-37F : epsilon; }
};

struct NormalisationGradients {
  float *x = nullptr, *scale = nullptr, *shift = nullptr;
  float* residual = nullptr;  ///< Null if there was none.
};

/// x (rows x channels) -> y (rows x channels x bins), y = exp(-(width (x - centre))^2).
struct SoftBins {
  static constexpr float epsilon = 1e-5F;
  int64_t rows = 0, channels = 0, bins = 0;
  const float *centres = nullptr, *widths = nullptr;  ///< channels x bins.
  bool normalise = true;                              ///< Divides y by (its sum over the bins + epsilon).
};

struct SoftBinsGradients {
  float *x = nullptr, *centres = nullptr, *widths = nullptr;
};

/// The gradient of KL(P, Q) for the points z (count x dim), Q being their Student-t affinities:
/// (2 (nu + 1) / nu) sum over j of (exaggeration p_ij - q_ij) (z_i - z_j) / (1 + |z_i - z_j|^2 / nu).
struct StudentTKl {
  int64_t count = 0, dim = 0;
  float nu = 1, exaggeration = 1;
};

/// One step of Adam with decoupled weight decay.
struct AdamUpdate {
  int64_t count = 0;
  float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F, weight_decay = 0;
  /// The rate, and the step's number from 1. They are in the back end's memory so that a replayed step sees them
  /// change.
  const float *rate = nullptr, *step = nullptr;
  const float* gradient = nullptr;
  float *weights = nullptr, *mean = nullptr, *mean_square = nullptr;
};

/// Indices that must each be from 0 to length - 1, or -1 for none.
struct IndexRange {
  const char* operation = nullptr;  ///< A literal in the host's memory, for the message.
  int64_t length = 0;

  constexpr bool allows(int32_t index) const { return index >= -1 && index < length; }
  /// Throws the InputError for an index that is not allowed.
  [[noreturn]] void refuse(int32_t index) const;
};

/// Which end of the order `top_k` takes.
enum class Extreme { largest, smallest };

/// An integer that orders as (value, column) does, given the value's bits. -0 equals 0, and NaN comes last.
constexpr uint64_t sort_key(uint32_t bits, int64_t column) {
  constexpr uint32_t sign = 1U << 31;
  constexpr uint32_t infinity = 0x7f800000;
  const uint32_t rank = (bits & ~sign) > infinity ? UINT32_MAX : bits > sign ? ~bits : bits | sign;
  return uint64_t{rank} << 32 | column;
}

/// Every primitive, as X(name, parameters...). Backend and each back end's class expand this list into their
/// declarations. `dy` is the gradient of the loss for a primitive's output, and `dx` for its input.
#define DREN_PRIMITIVES(X)                                                                                           \
  X(map, const Map& map)                                                                                             \
  X(reduce, Reduction reduction, const Axis& axis, const float* x, float* y)                                         \
  X(cumulative_sum, const Axis& axis, bool from_end, const float* x, float* y)                                       \
  /* y[i] = Random({seed, *draw}).uniform_at(i). */                                                                  \
  X(uniform_noise, int64_t count, uint64_t seed, const float* draw, float* y)                                        \
                                                                                                                     \
  /* y[o][k][i] = x[o][indices[o][k]][i] for k < count. `axis` describes x. An index out of range gives zeros. */    \
  X(gather, const Axis& axis, int64_t count, const int32_t* indices, const float* x, float* y)                       \
  X(gather_gradient, const Axis& axis, int64_t count, const int32_t* indices, const float* dy, float* dx)            \
  /* Calls range.refuse() on the first bad index: at once or, if work is queued, at the next download. */            \
  X(check_indices, const IndexRange& range, int64_t count, const int32_t* indices)                                   \
  /* The columns of each row's k most extreme values, in order. Ties are in order of column, and NaN comes last. */  \
  X(top_k, Extreme extreme, int64_t rows, int64_t columns, int64_t k, const float* x, int32_t* indices)              \
                                                                                                                     \
  X(matmul, const MatrixProduct& shape, const float* a, const float* b, float* out)                                  \
  /* Between the rows of a and of b, from the first three members of `shape`. Equal rows give exactly 0. */          \
  X(squared_distances, const MatrixProduct& shape, const float* a, const float* b, float* out)                       \
                                                                                                                     \
  /* y may be x, and dx may be dy. */                                                                                \
  X(softmax, const Softmax& shape, const float* x, float* y)                                                         \
  X(softmax_gradient, const Softmax& shape, const float* y, const float* dy, float* dx)                              \
                                                                                                                     \
  /* `bias` may be null. */                                                                                          \
  X(convolve, const ConvolutionShape& shape, const float* x, const float* weights, const float* bias, float* y)      \
  X(convolve_input_gradient, const ConvolutionShape& shape, const float* dy, const float* weights, float* dx)        \
  X(convolve_weight_gradient, const ConvolutionShape& shape, const float* x, const float* dy, float* dweights)       \
                                                                                                                     \
  X(pool, Pooling pooling, const ConvolutionShape& shape, const float* x, float* y)                                  \
  /* `x` is null for an average. */                                                                                  \
  X(pool_gradient, Pooling pooling, const ConvolutionShape& shape, const float* x, const float* dy, float* dx)       \
                                                                                                                     \
  /* Each channel's mean and biased variance. */                                                                     \
  X(moments, int64_t rows, int64_t channels, const float* x, float* mean, float* variance)                           \
  /* `residual` may be null. */                                                                                      \
  X(normalise, const Normalisation& norm, const float* x, const float* residual, float* y)                           \
  /* `y` is null unless there was a ReLU. */                                                                         \
  X(normalise_gradient, const Normalisation& norm, const float* x, const float* y, const float* dy,                  \
    const NormalisationGradients& gradients)                                                                         \
  X(layer_norm, const LayerNormalisation& norm, const float* x, float* y)                                            \
  X(layer_norm_gradient, const LayerNormalisation& norm, const float* x, const float* dy,                            \
    const NormalisationGradients& gradients)                                                                         \
                                                                                                                     \
  X(soft_bins, const SoftBins& bins, const float* x, float* y)                                                       \
  X(soft_bins_gradient, const SoftBins& bins, const float* x, const float* dy, const SoftBinsGradients& gradients)   \
                                                                                                                     \
  /* From count x count squared distances, with count >= 2: p[i][j] proportional to exp(-beta_i distances[i][j]), */ \
  /* with p[i][i] = 0 and rows that sum to 1. Each beta_i is searched for, at any scale of the distances, until */   \
  /* the row's entropy is within 1e-5 of log(perplexity) or, where ties rule that out, as near as it gets. */        \
  X(perplexity_search, int64_t count, float perplexity, const float* distances, float* p)                            \
  X(student_t_kl_gradient, const StudentTKl& shape, const float* p, const float* z, float* dz)                       \
                                                                                                                     \
  X(adam, const AdamUpdate& update)

}  // namespace dren
