#include <dren/nn/transformer.h>

namespace dren {

Attention::Attention(const Scope& scope, int64_t width, int64_t heads)
    : Module(scope), heads(heads), qkv(scope / "qkv", width, 3 * width), proj(scope / "proj", width, width) {
  require(heads > 0 && width % heads == 0, "Attention: ", heads, " heads cannot share a width of ", width);
}

Tensor Attention::operator()(const Tensor& tokens) const { return proj(self_attention(qkv(tokens), heads)); }

Mlp::Mlp(const Scope& scope, int64_t width, int64_t hidden)
    : Module(scope), fc1(scope / "fc1", width, hidden), fc2(scope / "fc2", hidden, width) {}

Tensor Mlp::operator()(const Tensor& x) const { return fc2(gelu(fc1(x))); }

LayerScale::LayerScale(const Scope& scope, int64_t width, std::optional<float> first_value) : Module(scope) {
  if (first_value) gamma = scope.parameter("gamma", {width}, all_equal_to(*first_value));
}

Tensor LayerScale::operator()(const Tensor& x) const { return gamma.defined() ? x * gamma : x; }

TransformerBlock::TransformerBlock(const Scope& scope, int64_t width, int64_t heads, const TransformerOptions& options)
    : Module(scope),
      norm1(scope / "norm1", width, options.epsilon),
      attn(scope / "attn", width, heads),
      ls1(scope / "ls1", width, options.layer_scale),
      norm2(scope / "norm2", width, options.epsilon),
      mlp(scope / "mlp", width, options.mlp_ratio * width),
      ls2(scope / "ls2", width, options.layer_scale),
      drop(scope / "drop", options.dropout) {}

Tensor TransformerBlock::operator()(Tensor tokens) const {
  tokens = tokens + drop(ls1(attn(norm1(tokens))));
  return tokens + drop(ls2(mlp(norm2(tokens))));
}

}  // namespace dren
