#include <dren/engine/ops.h>
#include <dren/nn/resnet.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t colours = 3;
constexpr Window stem_pool = {.size = 3, .stride = 2, .padding = 1};

ResNetOutputs outputs_for(const FeatureRequest& request) {
  using Averages = ResNetOutputs::Averages;
  return {request.map_stage > 0 ? std::vector{request.map_stage} : std::vector<int>{},
          request.earlier_blocks ? Averages::every_block : Averages::last_block};
}

}  // namespace

ResNetLayout ResNetLayout::named(std::string_view name) {
  static const std::map<std::string_view, ResNetLayout> layouts = {{"resnet18", {{2, 2, 2, 2}, false}},
                                                                   {"resnet34", {{3, 4, 6, 3}, false}},
                                                                   {"resnet50", {{3, 4, 6, 3}, true}},
                                                                   {"resnet101", {{3, 4, 23, 3}, true}},
                                                                   {"resnet152", {{3, 8, 36, 3}, true}}};
  require(layouts.contains(name), "backbone: '", name, "' is not resnet18, 34, 50, 101 or 152");
  return layouts.at(name);
}

Shape ResNetLayout::map_shape(int64_t size, int stage) const {
  // The stem halves the side twice, and each stage after the first once more, always rounding up.
  for (int halvings = 0; halvings <= stage; ++halvings) size = (size + 1) / 2;
  return {size, size, channels(stage)};
}

ResNet::Unit::Unit(const Scope& convolution, const Scope& norm, int64_t channels, int64_t out_channels, int64_t size,
                   int64_t stride, bool relu)
    : convolution(convolution, channels, out_channels, {size, stride, size / 2}, Bias::none),
      norm(norm, out_channels),
      relu(relu) {}

ResNet::Block::Block(const Scope& scope, int64_t channels, int64_t out_channels, int64_t stride, bool bottleneck) {
  const auto add = [&](int64_t from, int64_t to, int64_t size, int64_t step) {
    const size_t number = path.size() + 1;
    path.emplace_back(scope / text("conv", number), scope / text("bn", number), from, to, size, step, true);
  };
  if (bottleneck) {
    const int64_t narrow = out_channels / 4;
    add(channels, narrow, 1, 1);
    add(narrow, narrow, 3, stride);
    add(narrow, out_channels, 1, 1);
  } else {
    add(channels, out_channels, 3, stride);
    add(out_channels, out_channels, 3, 1);
  }
  if (stride != 1 || channels != out_channels) {
    shortcut.emplace(scope / "downsample" / "0", scope / "downsample" / "1", channels, out_channels, 1, stride, false);
  }
}

ResNet::ResNet(const Scope& scope, const ResNetLayout& layout)
    : Trunk(scope), layout_(layout), stem_(scope / "conv1", scope / "bn1", colours, layout.width, 7, 2, true) {
  int64_t channels = layout.width;
  for (int stage = 1; stage <= ResNetLayout::stages; ++stage) {
    require(layout.blocks[stage - 1] >= 1, "resnet: stage ", stage, " has no blocks");
    std::vector<Block>& blocks = stages_[stage - 1];
    for (int block = 0; block < layout.blocks[stage - 1]; ++block) {
      const int64_t stride = stage > 1 && block == 0 ? 2 : 1;
      blocks.emplace_back(scope / text("layer", stage) / blocks.size(), channels, layout.channels(stage), stride,
                          layout.bottleneck);
      channels = layout.channels(stage);
    }
  }
}

/// The network's one definition. What a value is, and what it means to apply a layer to one, is up to the walker.
template <class Walker, class Value>
std::vector<Value> ResNet::walk(Walker& walker, Value x, const ResNetOutputs& outputs) const {
  using enum ResNetOutputs::Averages;
  std::vector<Value> maps;
  std::vector<Value> averages;
  x = walker.max_pool(walker.apply(stem_, x));
  for (int stage = 1; stage <= ResNetLayout::stages; ++stage) {
    for (const Block& block : stages_[stage - 1]) {
      const Value residual = block.shortcut ? walker.apply(*block.shortcut, x) : x;
      for (size_t i = 0; i + 1 < block.path.size(); ++i) x = walker.apply(block.path[i], x);
      x = walker.apply(block.path.back(), x, residual);
      if (outputs.averages == every_block) averages.push_back(walker.average(x));
    }
    if (std::ranges::count(outputs.maps_of_stages, stage) > 0) maps.push_back(x);
  }
  require(maps.size() == outputs.maps_of_stages.size(), "resnet: stages go from 1 to 4, and each is named only once");
  if (outputs.averages == last_block) averages.push_back(walker.average(x));
  maps.insert(maps.end(), averages.begin(), averages.end());
  return maps;
}

/// Walks with tensors, computing as it goes.
struct ResNet::Computing {
  static Tensor apply(const Unit& unit, const Tensor& x, const Tensor& residual = {}) {
    return unit.norm(unit.convolution(x), residual, unit.relu);
  }
  static Tensor max_pool(const Tensor& x) { return dren::max_pool(x, stem_pool); }
  static Tensor average(const Tensor& x) { return global_average(x); }
};

/// Walks with the numbers of a plan's values, writing down the steps.
struct ResNet::Freezing {
  FrozenNetwork network;

  int apply(const Unit& unit, int x, int residual = PlanStep::none) {
    // With fixed statistics, batch norm is one multiplication and one addition.
    const auto& [gain, shift, mean, variance] = unit.norm.tensors;
    const Tensor scale = gain / sqrt(variance + BatchNormState::epsilon);
    return network.add(
        frozen::Convolution{unit.convolution.window, unit.convolution.weight.to(cpu()), scale.to(cpu()),
                            (shift - mean * scale).to(cpu()), unit.relu ? Activation::relu : Activation::none},
        x, residual);
  }
  int max_pool(int x) { return network.add(frozen::MaxPool{stem_pool}, x); }
  int average(int x) { return network.add(frozen::GlobalAverage{}, x); }
};

std::vector<Tensor> ResNet::operator()(const Tensor& images, const ResNetOutputs& outputs) const {
  Computing computing;
  return walk(computing, images, outputs);
}

FrozenNetwork ResNet::freeze(int64_t height, int64_t width, const ResNetOutputs& outputs) const {
  const NoGrad no_grad;
  Freezing freezing{.network = {.height = height, .width = width, .channels = colours}};
  freezing.network.outputs = walk(freezing, 0, outputs);
  return std::move(freezing.network);
}

Features ResNet::features(const Tensor& images, const FeatureRequest& request) const {
  const std::vector<Tensor> outputs = (*this)(images, outputs_for(request));
  if (request.map_stage == 0) return {concatenate(outputs, 1)};
  return {concatenate({outputs.begin() + 1, outputs.end()}, 1), outputs.front()};
}

FeatureShape ResNet::feature_shape(int64_t size, const FeatureRequest& request) const {
  int64_t of_every_block = 0;
  for (int stage = 1; stage <= ResNetLayout::stages; ++stage) {
    of_every_block += layout_.blocks[stage - 1] * layout_.channels(stage);
  }
  return {.pooled = request.earlier_blocks ? of_every_block : layout_.channels(),
          .embedding = layout_.channels(),
          .map = request.map_stage > 0 ? layout_.map_shape(size, request.map_stage) : Shape(),
          .scaling = Scaling::activations};
}

std::optional<FrozenNetwork> ResNet::frozen(int64_t size, const FeatureRequest& request) const {
  return freeze(size, size, outputs_for(request));
}

}  // namespace dren
