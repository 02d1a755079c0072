#include <dren/engine/ops.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/resnet.h>
#include <dren/nn/vit.h>
#include <dren/weights/pretrained.h>

#include <algorithm>

namespace dren {
namespace {

auto reader_of(const std::string& name) {
  return [name](const std::filesystem::path& file) { return from_pytorch(read_trunk(file, name)); };
}

Backbone resnet(const std::string& name) {
  const auto build = [name](const Scope& scope, const NamedTensors& saved) {
    ResNetLayout layout = ResNetLayout::named(name);
    if (saved.contains("bn1.weight")) layout.width = std::max<int64_t>(saved.at("bn1.weight").count(), 1);
    return std::make_shared<ResNet>(scope, layout);
  };
  return {name, "timm/" + name + ".tv_in1k", build, reader_of(name)};
}

Backbone dinov2(const std::string& name, int64_t width, const std::string& weights) {
  const auto build = [width](const Scope& scope, const NamedTensors& saved) {
    return std::make_shared<VisionTransformer>(scope, saved.empty() ? VitLayout{.width = width} : VitLayout::of(saved));
  };
  return {name, weights, build, reader_of(name)};
}

/// An embedding has many columns, none of which is far wider than the usual one. Narrow ones say nothing: they may be
/// the last of some principal components, and scaling those up would drown the rest in noise.
bool share_a_unit(std::vector<float> deviations) {
  constexpr size_t many = 32;
  constexpr float far_wider = 10;
  std::erase(deviations, 0);
  std::ranges::sort(deviations);
  return deviations.size() >= many && deviations.back() <= far_wider * deviations[deviations.size() / 2];
}

}  // namespace

std::vector<Backbone>& backbones() {
  static std::vector<Backbone> table = {resnet("resnet18"),
                                        resnet("resnet34"),
                                        resnet("resnet50"),
                                        resnet("resnet101"),
                                        resnet("resnet152"),
                                        dinov2("dinov2-small", 384, "timm/vit_small_patch14_reg4_dinov2.lvd142m"),
                                        dinov2("dinov2-base", 768, "facebook/dinov2-base")};
  return table;
}

const Backbone& backbone_named(const std::string& name) {
  if (name == Settings::follows_weights) return backbones().front();
  const auto found = std::ranges::find(backbones(), name, &Backbone::name);
  require(found != backbones().end(), "--backbone: there is none called '", name, "'");
  return *found;
}

std::string weights_source(const Settings& settings) {
  return settings.weights.empty() ? backbone_named(settings.backbone).default_weights : settings.weights;
}

TableTrunk::TableTrunk(const Scope& scope, int64_t columns)
    : Trunk(scope), scales_(scope.buffer(scales_name, {columns}, all_equal_to(1))) {}

void TableTrunk::fit(const Tensor& table, Rows rows) const {
  const Tensor deviations = sqrt(column_moments([&](Rows batch) { return rows_of(table, batch); }, rows).variance);
  if (!share_a_unit(deviations.values())) scales_.assign(1 / (deviations + equal(deviations, 0)));
}

Features TableTrunk::features(const Tensor& rows, const FeatureRequest& /*request*/) const { return {rows * scales_}; }

FeatureShape TableTrunk::feature_shape(int64_t /*size*/, const FeatureRequest& /*request*/) const {
  return {.pooled = scales_.count(), .embedding = scales_.count()};
}

}  // namespace dren
