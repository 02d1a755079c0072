#pragma once

// The block of a vision transformer (Dosovitskiy et al., 2021), on N x tokens x width. Its tensors have timm's names.

#include <dren/nn/layers.h>

#include <optional>

namespace dren {

/// Multi-head self-attention.
struct Attention : Module {
  Attention(const Scope& scope, int64_t width, int64_t heads);
  Tensor operator()(const Tensor& tokens) const;

  int64_t heads;
  Linear qkv, proj;
};

/// Two linear layers with a GELU between them.
struct Mlp : Module {
  Mlp(const Scope& scope, int64_t width, int64_t hidden);
  Tensor operator()(const Tensor& x) const;

  Linear fc1, fc2;
};

/// A learned factor for each channel (Touvron et al., 2021). With no first value it has no tensor, and does nothing.
struct LayerScale : Module {
  LayerScale(const Scope& scope, int64_t width, std::optional<float> first_value);
  Tensor operator()(const Tensor& x) const;

  Tensor gamma;
};

struct TransformerOptions {
  int64_t mlp_ratio = 4;
  std::optional<float> layer_scale;  ///< Its first value, if there is to be one.
  float epsilon = 1e-6F;             ///< Of the layer norms.
  float dropout = 0;                 ///< Of what attention and the MLP add to the tokens.
};

/// x += attention(norm(x)), and then x += mlp(norm(x)).
struct TransformerBlock : Module {
  TransformerBlock(const Scope& scope, int64_t width, int64_t heads, const TransformerOptions& options = {});
  Tensor operator()(Tensor tokens) const;

  LayerNorm norm1;
  Attention attn;
  LayerScale ls1;
  LayerNorm norm2;
  Mlp mlp;
  LayerScale ls2;
  Dropout drop;
};

}  // namespace dren
