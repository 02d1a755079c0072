// A convolution and its two gradients, each put as a product of patches.

#include <dren/engine/cuda/convolution.h>
#include <dren/engine/parallel.h>

#include <array>

namespace dren::cuda {
namespace {

/// An array of groups x rows x columns, which a kernel computes with more rows and columns than are wanted.
class PaddedResult {
 public:
  using Extents = std::array<int64_t, 3>;

  PaddedResult(float* wanted, const Extents& extents, const Extents& padded)
      : wanted_(wanted), extents_(extents), padded_(padded) {
    if (padded != extents) copy_ = Buffer<float>(padded[0] * padded[1] * padded[2]);
  }

  float* data() const { return copy_.data() != nullptr ? copy_.data() : wanted_; }

  void trim(Backend& backend) const {
    if (copy_.data() == nullptr) return;
    backend.map({.extents = {1, extents_[0], extents_[1], extents_[2]},
                 .operands = {{.data = copy_.data(), .strides = {0, padded_[1] * padded_[2], padded_[2], 1}}},
                 .out = wanted_,
                 .out_strides = {0, extents_[1] * extents_[2], extents_[2], 1}});
  }

 private:
  float* wanted_;
  Extents extents_, padded_;
  Buffer<float> copy_;
};

PaddedResult padded_pixels(float* wanted, int64_t pixels, int64_t channels) {
  return {wanted, {1, pixels, channels}, {1, pixels, padded_channels<float>(channels)}};
}

Input<float> pixels_of_gradient(const ConvolutionShape& shape, const float* dy) {
  return {pixels_of(shape.batch, shape.out_height(), shape.out_width(), shape.out_channels), dy};
}

/// Along one side, the inputs offset, offset + stride, ... all meet the same taps of the window: every stride-th one.
/// Their gradient is therefore a convolution of dy, at stride 1, with those taps in reverse.
struct Phase {
  Phase(const Window& window, int64_t side, int64_t offset) {
    const int64_t first_tap = (offset + window.padding) % window.stride;
    axis.side = window.out_side(side);
    axis.taps = ceil_div(window.size - first_tap, window.stride);
    axis.padding = axis.taps - 1 - (offset + window.padding) / window.stride;
    axis.out_side = ceil_div(side - offset, window.stride);
    last_tap = axis.taps > 0 ? first_tap + (axis.taps - 1) * window.stride : 0;
  }

  ConvolutionAxis axis;
  int64_t last_tap;
};

}  // namespace

ConvolutionAxis ConvolutionAxis::of(const Window& window, int64_t side) {
  ConvolutionAxis axis;
  axis.side = side;
  axis.taps = window.size;
  axis.stride = window.stride;
  axis.padding = window.padding;
  axis.out_side = window.out_side(side);
  return axis;
}

ConvolutionShape pixels_of(int64_t batch, int64_t height, int64_t width, int64_t channels) {
  return {.batch = batch, .height = height, .width = width, .channels = channels, .out_channels = channels};
}

WeightView WeightView::of(const ConvolutionShape& shape, const float* weights, bool unfolded) {
  const int64_t size = shape.window.size;
  return {.data = weights,
          .taps_y = size,
          .taps_x = unfolded ? 1 : size,
          .channels = unfolded ? size * shape.channels : shape.channels,
          .outputs = shape.out_channels,
          .y_stride = size * shape.channels * shape.out_channels,
          .x_stride = shape.channels * shape.out_channels,
          .channel_stride = shape.out_channels,
          .output_stride = 1};
}

void CudaBackend::convolve(const ConvolutionShape& shape, const float* x, const float* weights, const float* bias,
                           float* y) {
  const Input<float> input(shape, x);
  const Filter<float> filter(WeightView::of(shape, weights, unfolds<float>(shape.channels)), bias, options_.tf32);
  const PaddedResult result = padded_pixels(y, shape.out_pixels(), shape.out_channels);
  multiply(input.patches, filter,
           Output<float>::dense(result.data(), shape.out_height(), shape.out_width(), filter.outputs), options_);
  result.trim(*this);
}

void CudaBackend::convolve_input_gradient(const ConvolutionShape& shape, const float* dy, const float* weights,
                                          float* dx) {
  const Input<float> gradient = pixels_of_gradient(shape, dy);
  const PaddedResult result = padded_pixels(dx, shape.batch * shape.height * shape.width, shape.channels);
  const auto whole =
      Output<float>::dense(result.data(), shape.height, shape.width, padded_channels<float>(shape.channels));
  const WeightView forward = WeightView::of(shape, weights, false);
  const int64_t stride = shape.window.stride;

  for (int64_t row = 0; row < std::min(stride, shape.height); ++row) {
    for (int64_t column = 0; column < std::min(stride, shape.width); ++column) {
      const Phase y(shape.window, shape.height, row);
      const Phase x(shape.window, shape.width, column);
      const WeightView reversed{.data = weights + y.last_tap * forward.y_stride + x.last_tap * forward.x_stride,
                                .taps_y = y.axis.taps,
                                .taps_x = x.axis.taps,
                                .channels = forward.outputs,
                                .outputs = forward.channels,
                                .y_stride = -stride * forward.y_stride,
                                .x_stride = -stride * forward.x_stride,
                                .channel_stride = forward.output_stride,
                                .output_stride = forward.channel_stride};
      const Patches<float> patches{gradient.patches.images, shape.batch, y.axis, x.axis, gradient.patches.channels};
      const Output<float> every_stride{whole.data + row * whole.row_stride + column * whole.pixel_stride,
                                       whole.image_stride, stride * whole.row_stride, stride * whole.pixel_stride};
      multiply(patches, Filter<float>(reversed, nullptr, options_.tf32), every_stride, options_);
    }
  }
  result.trim(*this);
}

void CudaBackend::convolve_weight_gradient(const ConvolutionShape& shape, const float* x, const float* dy,
                                           float* dweights) {
  const Input<float> input(shape, x);
  const Input<float> gradient = pixels_of_gradient(shape, dy);
  const WeightView view = WeightView::of(shape, dweights, unfolds<float>(shape.channels));
  const int64_t taps = view.taps_y * view.taps_x;
  const PaddedResult result(dweights, {taps, view.channels, view.outputs},
                            {taps, input.patches.channels, gradient.patches.channels});
  multiply_transposed(input.patches, gradient.patches, result.data(), options_);
  result.trim(*this);
}

}  // namespace dren::cuda
