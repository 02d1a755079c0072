#pragma once

#include <dren/engine/frozen.h>
#include <dren/nn/layers.h>
#include <dren/nn/trunk.h>

#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace dren {

/// What tells one ResNet from another. Stages count from 1, as torchvision's "layer1" ... "layer4" do.
struct ResNetLayout {
  static constexpr int stages = 4;

  std::array<int, stages> blocks = {1, 1, 1, 1};  ///< In each stage.
  bool bottleneck = false;                        ///< Blocks of 1x1, 3x3 and 1x1 convolutions, instead of two 3x3.
  int64_t width = 64;                             ///< Of the first stage. Each later one doubles it.

  static ResNetLayout resnet18() { return named("resnet18"); }
  static ResNetLayout resnet50() { return named("resnet50"); }
  /// "resnet" and a depth of 18, 34, 50, 101 or 152; any other name is an InputError.
  static ResNetLayout named(std::string_view name);

  int64_t channels(int stage = stages) const { return (width << (stage - 1)) * (bottleneck ? 4 : 1); }
  /// Height x width x channels of a stage's map, for square images of `size` pixels.
  Shape map_shape(int64_t size, int stage = stages) const;
};

/// What to take from a ResNet: first the maps (N x H x W x C), then the global averages (N x C), each from shallow to
/// deep.
struct ResNetOutputs {
  enum class Averages { none, last_block, every_block };

  std::vector<int> maps_of_stages = {ResNetLayout::stages};
  Averages averages = Averages::none;
};

/// The trunk of a residual network (He et al., 2016), without its classifier and under torchvision's names:
///
///     const ResNet trunk(Scope::saved(from_pytorch(weights)), ResNetLayout::resnet18());
///     const PreparedNetwork fast(trunk.freeze(224, 224), cpu(), Precision::fast);
class ResNet : public Trunk {
 public:
  ResNet(const Scope& scope, const ResNetLayout& layout);

  const ResNetLayout& layout() const { return layout_; }

  /// The last map of N x H x W x 3 images, through autograd.
  Tensor operator()(const Tensor& images) const { return (*this)(images, {}).front(); }
  std::vector<Tensor> operator()(const Tensor& images, const ResNetOutputs& outputs) const;

  /// What evaluation mode computes, as plain data that any back end can prepare.
  FrozenNetwork freeze(int64_t height, int64_t width, const ResNetOutputs& outputs = {}) const;

  /// The embedding is the global average of the last map, and each earlier block gives its own.
  Features features(const Tensor& images, const FeatureRequest& request) const override;
  FeatureShape feature_shape(int64_t size, const FeatureRequest& request) const override;
  std::optional<FrozenNetwork> frozen(int64_t size, const FeatureRequest& request) const override;

 private:
  /// The piece that the whole network is made of.
  struct Unit {
    Unit(const Scope& convolution, const Scope& norm, int64_t channels, int64_t out_channels, int64_t size,
         int64_t stride, bool relu);

    Convolution convolution;
    BatchNorm norm;
    bool relu;
  };

  /// relu(path(x) + shortcut(x)).
  struct Block {
    Block(const Scope& scope, int64_t channels, int64_t out_channels, int64_t stride, bool bottleneck);

    std::vector<Unit> path;
    std::optional<Unit> shortcut;  ///< Absent where x has the right shape as it is.
  };

  struct Computing;
  struct Freezing;

  template <class Walker, class Value>
  std::vector<Value> walk(Walker& walker, Value x, const ResNetOutputs& outputs) const;

  ResNetLayout layout_;
  Unit stem_;
  std::array<std::vector<Block>, ResNetLayout::stages> stages_;
};

}  // namespace dren
