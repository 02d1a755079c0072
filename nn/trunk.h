#pragma once

#include <dren/engine/plan.h>
#include <dren/nn/module.h>
#include <dren/nn/statistics/scaling.h>

#include <array>
#include <optional>

namespace dren {

/// What to take from a trunk besides its embedding.
struct FeatureRequest {
  bool earlier_blocks = false;  ///< Pooled features from the blocks before the last.
  int map_stage = 0;            ///< The stage whose whole map is wanted, from 1 to 4, or 0 for none.
};

/// A trunk's outputs for a batch.
struct Features {
  /// N x width: pooled features side by side, from shallow to deep. The last of them are the embedding: the trunk's own
  /// summary of an image, which maps are judged against.
  Tensor pooled;
  Tensor map;  ///< N x H x W x C, or absent.

  Features to(Backend& backend) const { return {pooled.to(backend), map.defined() ? map.to(backend) : Tensor()}; }
};

/// What one sample's features are like.
struct FeatureShape {
  int64_t pooled = 0;
  int64_t embedding = 0;  ///< How many of the pooled features, at their end, are the embedding.
  Shape map;              ///< H x W x C, or empty.
  Scaling scaling = Scaling::any;

  int64_t map_values() const { return map.empty() ? 0 : map.count(); }
  int64_t values() const { return map_values() + pooled; }
};

/// What is taken out of each colour, on a scale of 0 to 1, before a trunk sees it. The defaults are ImageNet's.
struct PixelStatistics {
  std::array<float, 3> mean = {0.485F, 0.456F, 0.406F};
  std::array<float, 3> deviation = {0.229F, 0.224F, 0.225F};
};

/// A network that turns images into features.
class Trunk : public Module {
 public:
  using Module::Module;
  virtual ~Trunk() = default;

  /// Of N x size x size x 3 images, through autograd.
  virtual Features features(const Tensor& images, const FeatureRequest& request) const = 0;
  virtual FeatureShape feature_shape(int64_t size, const FeatureRequest& request) const = 0;
  virtual PixelStatistics pixel_statistics() const { return {}; }

  /// The same in evaluation mode, for a back end to prepare. Its outputs, laid end to end, are the map and then the
  /// pooled features. A trunk that has no frozen form runs as ordinary operations.
  virtual std::optional<FrozenNetwork> frozen(int64_t /*size*/, const FeatureRequest& /*request*/) const { return {}; }
};

}  // namespace dren
