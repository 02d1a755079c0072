#pragma once

// Every operation. Each is differentiable unless its comment says otherwise, needs its tensors on one back end, and
// throws an InputError that begins with its name when shapes do not fit.

#include <dren/engine/autograd.h>
#include <dren/engine/ops/arithmetic.h>
#include <dren/engine/ops/reductions.h>

namespace dren {

// ---- Layout: ops/layout.cpp

/// Shares x's array. One extent may be -1, for whatever is left.
Tensor reshape(const Tensor& x, Shape shape);

/// Axis i of the result is axis `order[i]` of x.
Tensor permute(const Tensor& x, const std::vector<int>& order);

/// Of a matrix.
Tensor transpose(const Tensor& x);

/// Positions begin ... end - 1 along an axis.
Tensor slice(const Tensor& x, int axis, int64_t begin, int64_t end);

Tensor concatenate(const std::vector<Tensor>& parts, int axis);

Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Repeats each pixel of NHWC images over a square of `factor` x `factor`: nearest-neighbour upsampling.
Tensor upsample(const Tensor& images, int64_t factor);

// ---- Indexing: ops/indexing.cpp

// An index out of range, such as -1 for "no label", selects zeros.

/// y[k] = x[indices[k]], for x of any rank.
Tensor take_rows(const Tensor& x, const Tensor& indices);

/// y[r][k] = x[r][indices[r][k]] for a matrix of indices, or y[r] = x[r][indices[r]] for a vector. Any further axes of
/// x come along.
Tensor pick(const Tensor& x, const Tensor& indices);

/// For where zeros would hide a mistake: throws InputError in the name of `operation`, a literal, unless each index is
/// from 0 to length - 1, or -1. A GPU is not waited for, and throws when any tensor is next read.
void check_indices(const char* operation, const Tensor& indices, int64_t length);

/// The indices of the k largest or smallest values in each row of a matrix, the most extreme first. Ties are in order
/// of index, and NaN comes last. Not differentiable.
Tensor top_k(const Tensor& x, int64_t k, Extreme extreme = Extreme::largest);

/// The first of top_k along an axis, which is dropped. Not differentiable.
Tensor argmax(const Tensor& x, int axis = -1);

// ---- Matrices: ops/matrix.cpp

/// Which operands of a product are used transposed, at no cost.
enum class Transposed { neither, a, b, both };

/// Multiplies the matrices in the last two axes. The axes before those broadcast.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = Transposed::neither);

/// x weight + bias along x's last axis, with the bias added as the product is made. `weight` is inputs x outputs.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

/// y[i][j] = |a[i] - b[j]|^2. It is never negative, and exactly 0 for equal rows.
Tensor squared_distances(const Tensor& a, const Tensor& b);

// ---- Softmax: ops/softmax.cpp

// All along the last axis.

/// log(sum(exp(x))), which stays finite however large or small x is. The axis is kept, with extent 1.
Tensor log_sum_exp(const Tensor& x);
Tensor log_softmax(const Tensor& x);
Tensor softmax(const Tensor& x);

// ---- Attention: ops/attention.cpp

/// softmax(queries keys^T / sqrt(width)) values (Vaswani et al., 2017). Each is ... x tokens x width.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values);

/// The same among one set of tokens, for several heads: N x tokens x 3 width -> N x tokens x width. A token holds its
/// query, key and value in turn, each cut evenly among the heads. They are read where they lie, and no tokens x tokens
/// matrix is kept for backward().
Tensor self_attention(const Tensor& qkv, int64_t heads);

// ---- Convolution: ops/convolution.cpp

/// `images` is N x H x W x C and `weights` is size x size x C x out_channels. `bias` may be absent.
Tensor convolve(const Tensor& images, const Tensor& weights, const Tensor& bias = {}, int64_t stride = 1,
                int64_t padding = 0);

// ---- Pooling: ops/pooling.cpp

/// Over NHWC images. The padding is at most half the window.
Tensor max_pool(const Tensor& images, const Window& window);

/// Padding counts as zeros.
Tensor average_pool(const Tensor& images, const Window& window);

/// N x H x W x C -> N x C.
Tensor global_average(const Tensor& images);

// ---- Normalisation: ops/normalisation.cpp

/// One number for each channel in each tensor.
struct BatchNormState {
  static constexpr float epsilon = 1e-5F;
  static constexpr float momentum = 0.1F;
  Tensor scale, shift, running_mean, running_variance;
};

struct BatchNormOptions {
  /// Normalises by the batch's own statistics, and moves the running ones toward them in place.
  bool training = false;
  /// These fuse relu(batch_norm(x) + residual) into one pass over memory, and one array kept for backward().
  Tensor residual;
  bool relu = false;
};

/// Normalises each channel (the last axis) over all the other axes.
Tensor batch_norm(const Tensor& x, const BatchNormState& state, const BatchNormOptions& options = {});

/// Normalises along the last axis, and then scales and shifts each of its channels.
Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, float epsilon = 1e-5F);

// ---- Noise: ops/noise.cpp

/// Random numbers that a back end draws for itself, so that a replayed step gets new ones. Each back end draws the
/// same. Copies share one stream.
class DeviceRandom {
 public:
  explicit DeviceRandom(uint64_t seed, Backend& backend = cpu()) : seed_(seed), draws_(Tensor::zeros({}, backend)) {}

  /// Uniform in [0, 1).
  Tensor uniform(const Shape& shape) const;

 private:
  uint64_t seed_;
  Tensor draws_;
};

/// Zeroes each value with probability `rate`, and divides the others by 1 - rate.
Tensor dropout(const Tensor& x, float rate, const DeviceRandom& random);

// ---- Histograms: ops/histogram.cpp

/// How much each value belongs to each of its channel's bins: exp(-(width (x - centre))^2), divided by (the sum over
/// the bins + 1e-5) if `normalise`. `centres` and `widths` are channels x bins, and x's last axis grows from channels
/// to channels * bins. Pooling the result gives local histograms.
Tensor soft_bins(const Tensor& x, const Tensor& centres, const Tensor& widths, bool normalise = true);

// ---- Affinities: ops/affinities.cpp

/// From N x N squared distances, the rows p(j|i) of t-SNE: Gaussians that leave out i itself, each as wide as gives it
/// `perplexity`. N is at least 2. Not differentiable.
Tensor conditional_affinities(const Tensor& distances, float perplexity);

/// The gradient for the points z (N x d) of KL(P, Q), with Q their Student-t affinities of `nu` degrees of freedom.
/// Autograd gives the same from the plain formula; this stores no N x N intermediate, which is what t-SNE needs.
/// `exaggeration` multiplies P's attraction. Not differentiable.
Tensor student_t_kl_gradient(const Tensor& p, const Tensor& z, float nu = 1, float exaggeration = 1);

}  // namespace dren
