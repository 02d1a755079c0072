#pragma once

// Frozen networks with random weights, for every back end's tests.

#include <dren/engine/plan.h>

#include <cmath>

namespace dren::testing {

inline frozen::Convolution random_convolution(int64_t channels, int64_t out_channels, const Window& window,
                                              Activation activation, Random& random) {
  const float deviation = std::sqrt(2.0F / static_cast<float>(window.size * window.size * channels));
  return {window, Tensor::normal({window.size, window.size, channels, out_channels}, deviation, random),
          Tensor::uniform({out_channels}, -1, 1, random), Tensor::uniform({out_channels}, -0.1F, 0.3F, random),
          activation};
}

/// Two blocks over side x side patches and three more tokens. It returns the first token, the patches and their mean.
inline FrozenNetwork random_transformer(int64_t side, int64_t heads, int64_t head_width, Random& random) {
  const int64_t width = heads * head_width;
  const int64_t tokens = 3 + side * side;
  FrozenNetwork network = {4 * side + 1, 4 * side, 3};
  const auto norm = [&](int x) {
    return network.add(
        frozen::LayerNorm{Tensor::uniform({width}, 1, 3, random), Tensor::uniform({width}, -1, 1, random), 1e-6F}, x);
  };
  const auto linear = [&](int64_t from, int64_t to, Activation activation = Activation::none) {
    return random_convolution(from, to, {}, activation, random);
  };
  int x = network.add(random_convolution(3, width, {4, 4, 0}, Activation::none, random), 0);
  x = network.add(frozen::Slice{-3, 1, tokens, Tensor::normal({tokens, width}, 1, random)}, x);
  for (int block = 0; block < 2; ++block) {
    const int attended = network.add(frozen::Attention{heads}, network.add(linear(width, 3 * width), norm(x)));
    x = network.add(linear(width, width), attended, x);
    const int hidden = network.add(linear(width, 2 * width, Activation::gelu), norm(x));
    x = network.add(linear(2 * width, width), hidden, x);
  }
  const int patches = network.add(frozen::Slice{3, side, side}, x);
  network.outputs = {network.add(frozen::Slice{}, x), patches, network.add(frozen::GlobalAverage{}, patches)};
  return network;
}

}  // namespace dren::testing
