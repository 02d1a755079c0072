#pragma once

// A frozen network is a list of steps over numbered values: 0 is the input, and step i makes value i + 1. For each
// image a value is height x width x channels. A transformer's tokens are the pixels of a map that is one pixel high, so
// its linear layers are convolutions with a window of 1.

#include <dren/engine/tensor.h>

#include <variant>
#include <vector>

namespace dren {

enum class Activation { none, relu, gelu };

/// What a step can do. The tensors are on the CPU.
namespace frozen {

/// activation(scale * convolve(input, weights) + bias + residual). Batch norm and layer scale fold into scale and bias.
struct Convolution {
  Window window;
  Tensor weights;      ///< size x size x channels x out_channels; with a window of 1, also channels x out_channels.
  Tensor scale, bias;  ///< For each output channel.
  Activation activation = Activation::none;
};

struct MaxPool {
  Window window;
};

/// The mean of all pixels.
struct GlobalAverage {};

/// Over the channels of each pixel.
struct LayerNorm {
  Tensor scale, shift;
  float epsilon = 0;
};

/// softmax(Q K^T / sqrt(a head's channels)) V among an image's pixels. The input's channels are 3 x heads x a head's
/// channels: queries, keys and values.
struct Attention {
  int64_t heads = 1;
};

/// The input's pixels from number `first` on, as a map of another shape, plus `addend` if it is there. Pixels that the
/// input lacks are zeros, so a negative `first` puts rows of the addend in front.
struct Slice {
  int64_t first = 0, height = 1, width = 1;
  Tensor addend;  ///< Height x width rows of channels.
};

using Operation = std::variant<Convolution, MaxPool, GlobalAverage, LayerNorm, Attention, Slice>;

}  // namespace frozen

struct PlanStep {
  static constexpr int none = -1;

  frozen::Operation operation;
  int input = 0;
  int residual = none;  ///< Only for a convolution.
};

/// One image's part of a value.
struct PlanValue {
  int64_t height = 1, width = 1, channels = 0;
  int last_use = 0;  ///< The step after which it is no longer needed.

  int64_t pixels() const { return height * width; }
  int64_t count() const { return pixels() * channels; }
};

/// A frozen network for NHWC images of one size, as plain data. It keeps its weights alive. They may be the very arrays
/// of the layers that they came from, so prepare it before those are trained any further.
struct FrozenNetwork {
  int64_t height = 0, width = 0, channels = 0;
  std::vector<PlanStep> steps;
  std::vector<int> outputs;  ///< The values to return, each at most once.
  bool needs_exact = false;  ///< It magnifies rounding too much to stay within the bound of `fast`.

  /// Appends a step, and returns the number of the value that it makes.
  int add(frozen::Operation operation, int input, int residual = PlanStep::none);

  /// The input, and then what each step makes. Throws InputError if the steps do not fit together.
  std::vector<PlanValue> values() const;

  /// In the products for one image, counting a multiply-add as two.
  double flops() const;
};

}  // namespace dren
