#pragma once

#include <dren/engine/ops.h>
#include <dren/nn/module.h>

#include <vector>

namespace dren {

/// ... x inputs -> ... x outputs, as x weight + bias. Both start uniform in +-1 / sqrt(inputs).
struct Linear : Module {
  Linear(const Scope& scope, int64_t inputs, int64_t outputs);
  Tensor operator()(const Tensor& x) const;

  Tensor weight;  ///< inputs x outputs.
  Tensor bias;
};

enum class Bias { learned, none };

/// Over NHWC images. Weights and bias start uniform in +-1 / sqrt(the inputs under one window).
struct Convolution : Module {
  Convolution(const Scope& scope, int64_t channels, int64_t out_channels, const Window& window = {},
              Bias bias = Bias::learned);
  Tensor operator()(const Tensor& images) const;

  Window window;
  Tensor weight;  ///< size x size x channels x out_channels.
  Tensor bias;
};

/// Normalises the last axis: by the batch's statistics in training mode, else by the running ones. A single row has no
/// spread to normalise by, so it always takes the running ones.
struct BatchNorm : Module {
  BatchNorm(const Scope& scope, int64_t channels);
  /// relu(normalised x + residual), the last two parts being optional, in one pass over memory.
  Tensor operator()(const Tensor& x, const Tensor& residual = {}, bool relu = false) const;

  BatchNormState tensors;
};

/// Normalises along the last axis, the same in either mode.
struct LayerNorm : Module {
  LayerNorm(const Scope& scope, int64_t channels, float epsilon = 1e-5F);
  Tensor operator()(const Tensor& x) const;

  Tensor weight, bias;
  float epsilon;
};

/// A learned vector for each of `count` indices, standard normal at first. The index -1 gives zeros, and any other that
/// is out of range is refused as check_indices does.
struct Embedding : Module {
  Embedding(const Scope& scope, int64_t count, int64_t width);
  /// Adds an axis of `width`.
  Tensor operator()(const Tensor& indices) const;

  Tensor weight;  ///< count x width.
};

/// Does nothing outside training mode. It has no state to save.
struct Dropout : Module {
  Dropout(const Scope& scope, float rate);
  Tensor operator()(const Tensor& x) const;

  float rate;
  DeviceRandom random;
};

/// Layers or functions, each applied to the result of the one before. Build the layers under `scope`, which makes their
/// tensors the sequence's:
///
///     Sequential(scope, {Linear(scope / 0, 8, 32), gelu, Linear(scope / 2, 32, 2)})
struct Sequential : Module {
  using Layer = std::function<Tensor(const Tensor&)>;

  explicit Sequential(const Scope& scope, std::vector<Layer> layers = {}) : Module(scope), layers(std::move(layers)) {}
  Tensor operator()(Tensor x) const;

  std::vector<Layer> layers;
};

/// Linear layers "0", "1", ... from `inputs` through the `hidden` widths to `outputs`, with a ReLU between each two.
/// The default widths are DREN's.
struct Encoder : Module {
  Encoder(const Scope& scope, int64_t inputs, int64_t outputs, const std::vector<int64_t>& hidden = {128, 64, 32});
  Tensor operator()(Tensor x) const;

  std::vector<Linear> layers;
};

}  // namespace dren
