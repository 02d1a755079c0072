#include <dren/engine/ops.h>
#include <dren/nn/layers.h>

#include <cmath>

namespace dren {
namespace {

/// Keeps a layer's outputs about as large as its inputs, however many each one sums.
Initialiser scaled_for(int64_t inputs) { return uniform_within(1 / std::sqrt(static_cast<float>(inputs))); }

}  // namespace

Linear::Linear(const Scope& scope, int64_t inputs, int64_t outputs)
    : Module(scope),
      weight(scope.parameter("weight", {inputs, outputs}, scaled_for(inputs))),
      bias(scope.parameter("bias", {outputs}, scaled_for(inputs))) {}

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, bias); }

Convolution::Convolution(const Scope& scope, int64_t channels, int64_t out_channels, const Window& window, Bias bias)
    : Module(scope), window(window) {
  const Initialiser initialiser = scaled_for(window.size * window.size * channels);
  weight = scope.parameter("weight", {window.size, window.size, channels, out_channels}, initialiser);
  if (bias == Bias::learned) this->bias = scope.parameter("bias", {out_channels}, initialiser);
}

Tensor Convolution::operator()(const Tensor& images) const {
  return convolve(images, weight, bias, window.stride, window.padding);
}

BatchNorm::BatchNorm(const Scope& scope, int64_t channels)
    : Module(scope),
      tensors{.scale = scope.parameter("weight", {channels}, all_equal_to(1)),
              .shift = scope.parameter("bias", {channels}, all_equal_to(0)),
              .running_mean = scope.buffer("running_mean", {channels}, all_equal_to(0)),
              .running_variance = scope.buffer("running_var", {channels}, all_equal_to(1))} {}

Tensor BatchNorm::operator()(const Tensor& x, const Tensor& residual, bool relu) const {
  const bool several_rows = x.count() > x.size(-1);
  return batch_norm(x, tensors, {.training = training() && several_rows, .residual = residual, .relu = relu});
}

LayerNorm::LayerNorm(const Scope& scope, int64_t channels, float epsilon)
    : Module(scope),
      weight(scope.parameter("weight", {channels}, all_equal_to(1))),
      bias(scope.parameter("bias", {channels}, all_equal_to(0))),
      epsilon(epsilon) {}

Tensor LayerNorm::operator()(const Tensor& x) const { return layer_norm(x, weight, bias, epsilon); }

Embedding::Embedding(const Scope& scope, int64_t count, int64_t width)
    : Module(scope), weight(scope.parameter("weight", {count, width}, normal_with(1))) {}

Tensor Embedding::operator()(const Tensor& indices) const {
  check_indices("Embedding", indices, weight.size(0));
  return take_rows(weight, indices);
}

Dropout::Dropout(const Scope& scope, float rate) : Module(scope), rate(rate), random(scope.seed(), backend()) {}

Tensor Dropout::operator()(const Tensor& x) const { return training() ? dropout(x, rate, random) : x; }

Tensor Sequential::operator()(Tensor x) const {
  for (const Layer& layer : layers) x = layer(x);
  return x;
}

Encoder::Encoder(const Scope& scope, int64_t inputs, int64_t outputs, const std::vector<int64_t>& hidden)
    : Module(scope) {
  for (const int64_t width : hidden) {
    layers.emplace_back(scope / layers.size(), inputs, width);
    inputs = width;
  }
  layers.emplace_back(scope / layers.size(), inputs, outputs);
}

Tensor Encoder::operator()(Tensor x) const {
  for (size_t i = 0; i + 1 < layers.size(); ++i) x = relu(layers[i](x));
  return layers.back()(x);
}

}  // namespace dren
