#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

namespace dren {

Tensor convolve(const Tensor& images, const Tensor& weights, const Tensor& bias, int64_t stride, int64_t padding) {
  Backend& backend = backend_of("convolve", {images, weights, bias.defined() ? bias : weights});
  require(weights.rank() == 4 && weights.size(0) == weights.size(1) && weights.count() > 0,
          "convolve: weights of shape ", weights.shape(), " are not size x size x channels x out_channels");
  ConvolutionShape shape = window_over("convolve", images.shape(), {weights.size(0), stride, padding});
  shape.out_channels = weights.size(3);
  require(weights.size(2) == shape.channels, "convolve: images of shape ", images.shape(),
          " do not have the channels of weights of shape ", weights.shape());
  require(!bias.defined() || bias.shape() == Shape{shape.out_channels}, "convolve: a bias of shape ", bias.shape(),
          " does not match ", shape.out_channels, " channels");

  const Timed timed("convolve", backend, shape.convolution_flops());
  const Tensor y = Tensor::empty(output_shape(shape), backend);
  backend.convolve(shape, images.data(), weights.data(), bias.data(), y.data());

  const auto for_images = [shape, weights](const Tensor& dy) {
    const Timed timed("convolve input gradient", dy.backend(), shape.convolution_flops());
    Tensor dx = Tensor::empty(input_shape(shape), dy.backend());
    dy.backend().convolve_input_gradient(shape, dy.data(), weights.data(), dx.data());
    return dx;
  };
  const auto for_weights = [shape, images, weights_shape = weights.shape()](const Tensor& dy) {
    const Timed timed("convolve weight gradient", dy.backend(), shape.convolution_flops());
    Tensor dweights = Tensor::empty(weights_shape, dy.backend());
    dy.backend().convolve_weight_gradient(shape, images.data(), dy.data(), dweights.data());
    return dweights;
  };
  const auto for_bias = [shape](const Tensor& dy) { return sum_to(dy, {shape.out_channels}); };
  return record("convolve", y, {{images, for_images}, {weights, for_weights}, {bias, for_bias}});
}

}  // namespace dren
