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

// ---- Indexing: ops/indexing.cpp

// An index out of range, such as -1 for "no label", selects zeros.

/// y[k] = x[indices[k]], for x of any rank.
Tensor take_rows(const Tensor& x, const Tensor& indices);

/// y[r][k] = x[r][indices[r][k]] for a matrix of indices, or y[r] = x[r][indices[r]] for a vector. Any further axes of
/// x come along.
Tensor pick(const Tensor& x, const Tensor& indices);

/// The indices of the k largest or smallest values in each row of a matrix, the most extreme first. Ties are in order
/// of index, and NaN comes last. Not differentiable.
Tensor top_k(const Tensor& x, int64_t k, Extreme extreme = Extreme::largest);

// ---- Matrices: ops/matrix.cpp

/// Which operands of a product are used transposed, at no cost.
enum class Transposed { neither, a, b, both };

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = Transposed::neither);

/// y[i][j] = |a[i] - b[j]|^2. It is never negative, and exactly 0 for equal rows.
Tensor squared_distances(const Tensor& a, const Tensor& b);

// ---- Softmax: ops/softmax.cpp

// All along the last axis.

/// log(sum(exp(x))), which stays finite however large or small x is. The axis is kept, with extent 1.
Tensor log_sum_exp(const Tensor& x);
Tensor log_softmax(const Tensor& x);
Tensor softmax(const Tensor& x);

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
