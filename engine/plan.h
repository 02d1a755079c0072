#pragma once

#include <dren/engine/tensor.h>

#include <vector>

namespace dren {

/// One step of a frozen network. Values are numbered: 0 is the input, and step i makes value i + 1.
struct PlanStep {
  enum class Kind { convolution, max_pool, global_average };
  static constexpr int none = -1;

  Kind kind = Kind::convolution;
  int input = 0;
  Window window;

  // A convolution makes relu(scale * convolve(input, weights) + bias + residual): batch norm is in scale and bias.
  int64_t out_channels = 0;
  Tensor weights;  ///< On the CPU, laid out as a convolution's.
  std::vector<float> scale, bias;
  int residual = none;
  bool relu = false;
};

/// A frozen network for NHWC images of one size, as plain data. It keeps its weights alive. They may be the very arrays
/// of the layers that they came from, so prepare it before those are trained any further.
struct FrozenNetwork {
  int64_t height = 0, width = 0, channels = 0;
  std::vector<PlanStep> steps;
  std::vector<int> outputs;  ///< The values to return, each at most once.

  /// Each step's shape for one image. A global average is described as a window of 1 on its input; it makes `channels`
  /// numbers. Throws InputError if the steps do not fit together.
  std::vector<ConvolutionShape> shapes() const;
};

}  // namespace dren
