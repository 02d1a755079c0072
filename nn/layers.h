#pragma once

#include <dren/engine/ops.h>
#include <dren/nn/module.h>

#include <vector>

namespace dren {

/// N x inputs -> N x outputs, as x weight + bias. Both start uniform in +-1 / sqrt(inputs).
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

/// Linear layers "0", "1", ... from `inputs` through the `hidden` widths to `outputs`, with a ReLU between each two.
/// The default widths are DREN's.
struct Encoder : Module {
  Encoder(const Scope& scope, int64_t inputs, int64_t outputs, const std::vector<int64_t>& hidden = {128, 64, 32});
  Tensor operator()(Tensor x) const;

  std::vector<Linear> layers;
};

}  // namespace dren
