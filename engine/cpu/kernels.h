#pragma once

// The innermost loops of the CPU back end. Their one source, in simd/, is compiled once for each instruction set, and
// the table below is how the rest of the back end calls the build that suits the machine. A kernel runs on one thread
// and allocates nothing.

#include <dren/engine/half.h>
#include <dren/engine/primitives.h>

#include <cstdint>

namespace dren::host {

/// What a matrix product sums over its depth.
enum class Term {
  product,             ///< a b, of floats.
  pair_product,        ///< a0 b0 + a1 b1, of two int16 that take the place of one float.
  crossed_pairs,       ///< The same sum with a third fewer multiplications: see simd/tile.h.
  squared_difference,  ///< (a - b)^2, of floats.
};

/// One row of a product. Listing rows lets one kernel read matrices, their transposes and the patches of images.
struct Row {
  int64_t input;      ///< Where its left operand starts, in bytes.
  int64_t output;     ///< Where its results go, in floats.
  int64_t scale = 0;  ///< Which of Strip::row_scales is its own.
};

/// A stretch of every row's left operand, such as one line of a patch.
struct Run {
  int64_t offset;  ///< From the row's start, in bytes.
  int64_t steps;
};

/// Turns a sum into relu(scale * sum + bias + addend) while it is still in a register. Any pointer may be null.
struct Epilogue {
  const float* scale = nullptr;   ///< For each column.
  const float* bias = nullptr;    ///< For each column.
  const float* addend = nullptr;  ///< Laid out as the output, which it may be.
  bool relu = false;
};

/// Memory that will be needed soon, to be fetched into the cache a few bytes at each step of a product.
struct Fetch {
  const float* start = nullptr;
  int64_t floats_per_step = 0;
};

/// Some rows times one panel: a few columns of the right operand, packed step by step.
struct Strip {
  static constexpr int tile_rows = 6;

  Term term = Term::product;
  const void* input = nullptr;
  const Row* rows = nullptr;
  int64_t row_count = 0;
  const float* row_scales = nullptr;  ///< For int16: what one unit stands for.
  /// For crossed pairs, which take one run of a multiple of 3 steps. Rows find theirs as they do their scales.
  const uint32_t *row_excess = nullptr, *column_excess = nullptr;
  const Run* runs = nullptr;
  int64_t run_count = 0;
  int64_t step_bytes = sizeof(float);
  const float* panel = nullptr;
  int64_t panel_width = 0;  ///< Kernels::lanes or Kernels::wide_panel.
  int64_t columns = 0;      ///< Those of the panel that are wanted.
  float* output = nullptr;
  Epilogue epilogue;
  Fetch fetch;
};

/// A rectangle of floats to be read from one row-major array and written to another.
struct Rectangle {
  int64_t rows, columns;
  const float* from;
  int64_t from_stride;
  float* to;
  int64_t to_stride;
};

/// The part of a pooling window that lies within the image.
struct PoolWindow {
  Pooling pooling;
  int64_t height, width, channels, row_stride;
  float weight;  ///< Of each pixel in an average.
};

/// Batch norm as y = (x - mean) * gain + shift, with one of each for every channel.
struct ChannelAffine {
  int64_t rows, channels;
  const float *mean, *gain, *shift;
};

/// Over one row of Gaussian weights w = exp(-u): the sums of w, w u and w u^2.
struct GaussianSums {
  float weight, first, second;
};

/// The values that top_k takes in at once: a whole number of vectors.
constexpr int selection_block = 32;

/// Each operand of an int16 product is scaled to this Euclidean length. Its elements then fit 16 bits and, by
/// Cauchy-Schwarz, no partial sum passes 32000^2, which is less than half of what 32 bits hold.
constexpr float int16_length = 32000;

/// What a column of weights is scaled to stay within.
struct Int16Limits {
  float length = int16_length, element = int16_length;
};

/// Crossed pairs add an element of a row to one of a column, and the sum must fit 16 bits. Rows give up some length for
/// that. Columns of weights have no outliers, and win it back.
constexpr float crossed_row_length = 22000;
constexpr Int16Limits crossed_limits = {90000, 10700};

/// Winograd's filter transform lengthens a column by at most 1.65, and an element by at most 4.46.
constexpr Int16Limits winograd_limits = {2 * int16_length / 1.65F, int16_length / 4.46F};

/// Winograd's 36 products for one vector of columns, straight from the weights' taps. Strides are between cells.
struct FewTiles {
  Term term;
  int64_t tiles, steps;
  const float* taps;    ///< steps x 9 x lanes.
  const float* inputs;  ///< tiles x steps for each cell.
  int64_t input_stride;
  const float* scales;  ///< For int16: tiles x 36.
  float* products;      ///< tiles x product_width for each cell.
  int64_t product_stride, product_width;
};

/// Every kernel, as X(result, name, parameters...), under the file that defines it.
#define DREN_KERNELS(X)                                                                                                \
  /* simd/tile.h */                                                                                                    \
  X(void, multiply, const Strip& strip)                                                                                \
  /* What crossed pairs add to the sums of each row, or of each column of a panel, over one run of `steps`. */         \
  X(void, excess_of_rows, int64_t rows, int64_t steps, const float* pairs, int64_t stride, uint32_t* excess)           \
  X(void, excess_of_columns, int64_t width, int64_t steps, const float* pairs, uint32_t* excess)                       \
                                                                                                                       \
  /* simd/copy.h */                                                                                                    \
  X(void, copy, const Rectangle& rectangle)                                                                            \
  X(void, transpose, const Rectangle& rectangle)                                                                       \
  X(void, to_half, int64_t count, const float* values, Half* halves)                                                   \
  X(void, from_half, int64_t count, const Half* halves, float* values)                                                 \
                                                                                                                       \
  /* simd/rounding.h. Each `scales` receives what one unit of the int16 stands for. */                                 \
  X(void, round_rows, int64_t rows, int64_t length, float rounded_length, const float* const* from, int16_t* to,       \
    int64_t to_stride, float* scales)                                                                                  \
  X(void, round_panel, int64_t depth, int64_t width, Int16Limits limits, const float* from, float* pairs,              \
    float* scales)                                                                                                     \
  X(void, round_scaled, int64_t count, float factor, const float* from, int16_t* to)                                   \
  /* The greatest Euclidean length among consecutive pieces of `piece` values. */                                      \
  X(float, longest_piece, int64_t count, int64_t piece, const float* values)                                           \
                                                                                                                       \
  /* simd/winograd.h. `channels` is a multiple of `lanes`. */                                                          \
  /* These three read and write one array of `channels` floats for each cell of a square, in row-major order. */       \
  X(void, winograd_input, const float* const* from, float* const* to, int64_t channels)                                \
  X(void, winograd_output_gradient, const float* const* from, float* const* to, int64_t channels)                      \
  X(void, winograd_filter_gradient, const float* const* from, float* const* to, int64_t channels)                      \
  /* `taps` is steps x 9 x lanes. Each step of each of the 36 cells gets one vector. */                                \
  X(void, winograd_filter, Term term, int64_t steps, const float* taps, float* cells, int64_t step_stride,             \
    int64_t cell_stride)                                                                                               \
  X(void, winograd_multiply_few, const FewTiles& few)                                                                  \
  /* Writes output i to `to + pixels[i] * pixel_stride`, unless that pixel is -1. That of output (1, 1) never is. */   \
  X(void, winograd_output, const float* from, int64_t from_stride, float* to, const int32_t* pixels,                   \
    int64_t pixel_stride, int64_t channels, const Epilogue& epilogue)                                                  \
                                                                                                                       \
  /* simd/elementwise.h */                                                                                             \
  X(void, formula, Formula formula, int64_t count, const float* a, const float* b, const float* c, float* out)         \
  /* Consecutive outer positions are `x_stride` and `y_stride` apart. */                                               \
  X(void, reduce, Reduction reduction, const Axis& axis, const float* x, int64_t x_stride, float* y, int64_t y_stride) \
  X(void, adam, const AdamUpdate& update, int64_t begin, int64_t end, float mean_correction, float square_correction)  \
                                                                                                                       \
  /* simd/selection.h. Both read the values times `sign`, in blocks of `selection_block`. */                           \
  /* For each place in a block, the least value that any whole block has there. NaN is passed over. */                 \
  X(void, least_by_place, int64_t count, float sign, const float* values, float* least)                                \
  /* How many values, in whole blocks from the first, all exceed `bound`. */                                           \
  X(int64_t, count_exceeding, int64_t count, float sign, float bound, const float* values)                             \
                                                                                                                       \
  /* simd/pooling.h */                                                                                                 \
  X(void, pool, const PoolWindow& window, const float* x, float* y)                                                    \
  X(void, add_pool_gradient, const PoolWindow& window, const float* x, const float* dy, float* dx)                     \
                                                                                                                       \
  /* simd/normalisation.h */                                                                                           \
  /* Adds up x - origin into sums[0 ... channels), and its square into the next `channels`. */                         \
  X(void, add_moments, int64_t rows, int64_t channels, const float* x, const float* origin, float* sums)               \
  X(void, normalise, const ChannelAffine& affine, bool relu, const float* x, const float* residual, float* y)          \
  /* Likewise adds up g and g (x - mean), where g is dy behind the ReLU that made y, if any. */                        \
  X(void, add_normalise_sums, const ChannelAffine& affine, const float* x, const float* y, const float* dy,            \
    float* sums)                                                                                                       \
  /* dx = gain g - shift - slope (x - mean), and dresidual = g. */                                                     \
  X(void, normalise_gradient, const ChannelAffine& affine, const float* slope, const float* x, const float* y,         \
    const float* dy, float* dx, float* dresidual)                                                                      \
  X(void, layer_norm, const LayerNormalisation& norm, const float* x, float* y)                                        \
  /* Writes the gradient for x, and adds to those for the scale and shift. */                                          \
  X(void, add_layer_norm_gradient, const LayerNormalisation& norm, const float* x, const float* dy,                    \
    const NormalisationGradients& gradients)                                                                           \
  X(void, softmax, const Softmax& shape, const float* x, float* y)                                                     \
  /* In place, of `factor` times each row. */                                                                          \
  X(void, softmax_rows, int64_t rows, int64_t length, int64_t stride, float factor, float* values)                     \
  X(void, softmax_gradient, const Softmax& shape, const float* y, const float* dy, float* dx)                          \
                                                                                                                       \
  /* simd/histogram.h */                                                                                               \
  X(void, soft_bins, const SoftBins& bins, const float* x, float* y)                                                   \
  /* Writes the gradient for x, and adds to those for the centres and widths. `scratch` holds one row of y. */         \
  X(void, add_soft_bins_gradient, const SoftBins& bins, const float* x, const float* dy,                               \
    const SoftBinsGradients& gradients, float* scratch)                                                                \
                                                                                                                       \
  /* simd/affinities.h */                                                                                              \
  /* In place. Returns the mean of what is left, in which infinity counts as 0. */                                     \
  X(float, subtract_least, int64_t count, float* values)                                                               \
  X(GaussianSums, gaussian_weights, int64_t count, float beta, const float* distances, float* weights)                 \
  /* For point i among `coordinates` (dim x count): writes its attraction (dim), its repulsion (dim) and the */        \
  /* sum of its Student-t weights to `forces`. `scratch` holds 2 count floats. */                                      \
  X(void, student_t_forces, const StudentTKl& shape, int64_t i, const float* p_row, const float* coordinates,          \
    float* forces, float* scratch)

/// One build of the kernels.
struct Kernels {
  const char* name;
  int64_t lanes;       ///< Floats in a vector.
  int64_t wide_panel;  ///< Columns in a full tile of a product.
  bool int16_pays;     ///< Whether int16 products outrun float ones.

#define DREN_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
  DREN_KERNELS(DREN_POINTER)
#undef DREN_POINTER

  bool crossing_pays = false;  ///< Whether crossed pairs outrun plain ones.
};

}  // namespace dren::host
