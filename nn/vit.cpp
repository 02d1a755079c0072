#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/vit.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t colours = 3;
constexpr int64_t stages = 4;
constexpr float epsilon = 1e-6F;
/// A saved network has a tensor of this name if its positions are resampled without antialiasing.
constexpr const char* no_antialias = "no_antialias";

/// The to x from matrix of PyTorch's bicubic interpolation along one side. With antialiasing it is Pillow's, whose
/// kernel widens as it shrinks and stops at the edges. Without, the kernel is sharper and the edges repeat.
Tensor bicubic_matrix(int64_t from, int64_t to, bool antialias) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double spread = antialias ? std::max(step, 1.0) : 1;
  const double a = antialias ? -0.5 : -0.75;
  std::vector<float> weights(to * from);
  for (int64_t row = 0; row < to; ++row) {
    for (int64_t i = -2; i < from + 2; ++i) {
      const double x = std::abs(i + 0.5 - (row + 0.5) * step) / spread;
      if (x >= 2 || (antialias && (i < 0 || i >= from))) continue;
      const double weight = x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
      weights[row * from + std::clamp<int64_t>(i, 0, from - 1)] += static_cast<float>(weight);
    }
  }
  const Tensor matrix = Tensor::from(weights, {to, from});
  return matrix / sum(matrix, 1, ReducedAxis::keep);
}

}  // namespace

VitLayout VitLayout::of(const NamedTensors& saved) {
  const auto extent = [&](const std::string& name, int axis) {
    require(saved.contains(name) && saved.at(name).rank() >= 3, "the tensor ", name, " is missing or has too few axes");
    return saved.at(name).size(axis);
  };
  const int64_t positions = extent("pos_embed", 1);
  VitLayout layout = {.width = extent("cls_token", 2),
                      .depth = 0,
                      .patch = extent("patch_embed.proj.weight", 0),
                      .registers = saved.contains("reg_token") ? extent("reg_token", 1) : 0,
                      .grid = static_cast<int64_t>(std::sqrt(positions)),
                      .antialias = !saved.contains(no_antialias)};
  layout.class_position = positions > layout.grid * layout.grid;
  while (saved.contains(text("blocks.", layout.depth, ".norm1.weight"))) ++layout.depth;
  return layout;
}

VisionTransformer::VisionTransformer(const Scope& scope, const VitLayout& layout)
    : Trunk(scope),
      layout_(layout),
      patch_embed_(scope / "patch_embed" / "proj", colours, layout.width, {layout.patch, layout.patch, 0}),
      norm_(scope / "norm", layout.width, epsilon) {
  require(std::min({layout.width, layout.depth, layout.patch, layout.grid}) > 0 &&
              layout.width % VitLayout::head_width == 0,
          "vision transformer: it needs blocks, patches, positions and a width that is a multiple of 64");
  const auto tokens = [&](const char* name, int64_t count) {
    return scope.parameter(name, {1, count, layout.width}, uniform_within(0.03F));
  };
  class_token_ = tokens("cls_token", 1);
  if (layout.registers > 0) register_tokens_ = tokens("reg_token", layout.registers);
  position_table_ = tokens("pos_embed", layout.grid * layout.grid + (layout.class_position ? 1 : 0));
  if (!layout.antialias) scope.buffer(no_antialias, {1}, all_equal_to(1));
  while (std::ssize(blocks_) < layout.depth) {
    blocks_.emplace_back(scope / "blocks" / blocks_.size(), layout.width, layout.width / VitLayout::head_width,
                         TransformerOptions{.layer_scale = 1, .epsilon = epsilon});
  }
}

int64_t VisionTransformer::patches_across(int64_t size) const {
  require(size >= layout_.patch, "--size: ", size, " is less than one patch of ", layout_.patch, " pixels");
  return size / layout_.patch;
}

/// The class token and the registers, which stand before the patches.
Tensor VisionTransformer::leading_tokens() const {
  const Tensor first = layout_.class_position ? class_token_ + slice(position_table_, 1, 0, 1) : class_token_;
  return layout_.registers > 0 ? concatenate({first, register_tokens_}, 1) : first;
}

/// The table of positions, resampled to side x side patches.
Tensor VisionTransformer::positions(int64_t side, Backend& backend) const {
  const int64_t grid = layout_.grid;
  const std::scoped_lock lock(resamplers_mutex_);
  Tensor& matrix = resamplers_[{side, &backend}];
  if (!matrix.defined()) matrix = bicubic_matrix(grid, side, layout_.antialias).to(backend);
  const Tensor table = &backend == &position_table_.backend() ? position_table_ : position_table_.to(backend);
  Tensor x = reshape(slice(table, 1, table.size(1) - grid * grid, table.size(1)), {grid, grid, -1});
  for (const int64_t other_side : {grid, side}) {
    x = permute(reshape(matmul(matrix, reshape(x, {grid, -1})), {side, other_side, -1}), {1, 0, 2});
  }
  return reshape(x, {1, side * side, -1});
}

/// The network's one definition: the map if it is asked for, and then the pooled features. What a value is, and what it
/// means to apply a layer to one, is up to the walker.
template <class Walker, class Value>
std::vector<Value> VisionTransformer::walk(Walker& walker, const Value& images, const FeatureRequest& request) const {
  require(request.map_stage >= 0 && request.map_stage <= stages, "vision transformer: stages go from 1 to 4");
  std::vector<Value> outputs;
  Value x = walker.tokens(walker.apply(patch_embed_, images));
  for (int64_t done = 1; const TransformerBlock& block : blocks_) {
    x = walker.apply(block, x);
    const auto patches = [&] { return walker.apply(norm_, walker.patches(x)); };
    if (done == ceil_div(request.map_stage * layout_.depth, stages)) outputs.insert(outputs.begin(), patches());
    if (request.earlier_blocks && done % 2 == 0) outputs.push_back(walker.average(patches()));
    ++done;
  }
  outputs.push_back(walker.average(walker.apply(norm_, walker.class_token(x))));
  return outputs;
}

/// Walks with tensors, computing as it goes.
struct VisionTransformer::Computing {
  const VisionTransformer& vit;
  int64_t batch, side;

  static Tensor apply(const auto& layer, const Tensor& x) { return layer(x); }
  static Tensor average(const Tensor& map) { return global_average(map); }
  Tensor tokens(const Tensor& map) const {
    const Tensor leading = vit.leading_tokens() + Tensor::zeros({batch, 1, 1}, map.backend());
    return concatenate({leading, reshape(map, {batch, side * side, -1}) + vit.positions(side, map.backend())}, 1);
  }
  Tensor class_token(const Tensor& x) const { return reshape(slice(x, 1, 0, 1), {batch, 1, 1, -1}); }
  Tensor patches(const Tensor& x) const {
    return reshape(slice(x, 1, 1 + vit.layout_.registers, x.size(1)), {batch, side, side, -1});
  }
};

/// Walks with the numbers of a plan's values, writing down the steps.
struct VisionTransformer::Freezing {
  const VisionTransformer& vit;
  int64_t side;
  FrozenNetwork network;

  static frozen::Convolution product(const auto& layer, const Tensor& gamma = {},
                                     Activation activation = Activation::none) {
    const Tensor scale = gamma.defined() ? gamma.to(cpu()) : Tensor::full(layer.bias.shape(), 1);
    return {{}, layer.weight.to(cpu()), scale, layer.bias.to(cpu()) * scale, activation};
  }

  int apply(const Convolution& layer, int x) {
    frozen::Convolution step = product(layer);
    step.window = layer.window;
    return network.add(step, x);
  }
  int apply(const LayerNorm& norm, int x) {
    return network.add(frozen::LayerNorm{norm.weight.to(cpu()), norm.bias.to(cpu()), norm.epsilon}, x);
  }
  int apply(const TransformerBlock& block, int x) {
    const int qkv = network.add(product(block.attn.qkv), apply(block.norm1, x));
    x = network.add(product(block.attn.proj, block.ls1.gamma), network.add(frozen::Attention{block.attn.heads}, qkv),
                    x);
    const int hidden = network.add(product(block.mlp.fc1, {}, Activation::gelu), apply(block.norm2, x));
    return network.add(product(block.mlp.fc2, block.ls2.gamma), hidden, x);
  }
  int average(int map) { return network.add(frozen::GlobalAverage{}, map); }
  int tokens(int map) {
    const Tensor table = concatenate({vit.leading_tokens().to(cpu()), vit.positions(side, cpu())}, 1);
    return network.add(frozen::Slice{-1 - vit.layout_.registers, 1, table.size(1), table}, map);
  }
  int class_token(int x) { return network.add(frozen::Slice{0, 1, 1}, x); }
  int patches(int x) { return network.add(frozen::Slice{1 + vit.layout_.registers, side, side}, x); }
};

Features VisionTransformer::features(const Tensor& images, const FeatureRequest& request) const {
  require(images.rank() == 4 && images.size(1) == images.size(2), "vision transformer: shape ", images.shape(),
          " is not of square N x H x W x 3 images");
  const Computing computing = {*this, images.size(0), patches_across(images.size(1))};
  const std::vector<Tensor> outputs = walk(computing, images, request);
  if (request.map_stage == 0) return {concatenate(outputs, 1)};
  return {concatenate({outputs.begin() + 1, outputs.end()}, 1), outputs.front()};
}

FeatureShape VisionTransformer::feature_shape(int64_t size, const FeatureRequest& request) const {
  const int64_t side = patches_across(size);
  return {.pooled = layout_.width * (1 + (request.earlier_blocks ? layout_.depth / 2 : 0)),
          .embedding = layout_.width,
          .map = request.map_stage > 0 ? Shape{side, side, layout_.width} : Shape(),
          .scaling = Scaling::any};
}

std::optional<FrozenNetwork> VisionTransformer::frozen(int64_t size, const FeatureRequest& request) const {
  const NoGrad no_grad;
  Freezing freezing = {*this, patches_across(size), {.height = size, .width = size, .channels = colours}};
  // With few tokens, rounding moves some images' features by several percent.
  freezing.network.needs_exact = freezing.side < 8;
  freezing.network.outputs = walk(freezing, 0, request);
  return std::move(freezing.network);
}

}  // namespace dren
