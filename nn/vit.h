#pragma once

#include <dren/nn/transformer.h>
#include <dren/nn/trunk.h>

#include <map>
#include <mutex>

namespace dren {

/// What tells one vision transformer from another. The defaults are DINOv2-small's, with registers.
struct VitLayout {
  static constexpr int64_t head_width = 64;

  int64_t width = 384;
  int64_t depth = 12;           ///< In blocks.
  int64_t patch = 14;           ///< A patch's side, in pixels.
  int64_t registers = 4;        ///< Tokens that stand for no patch, and give the network space to work in.
  int64_t grid = 37;            ///< The side of the table of positions.
  bool class_position = false;  ///< Whether that table begins with a row for the class token.
  bool antialias = true;        ///< Whether it is resampled with antialiasing.

  /// From the shapes of a saved network's tensors.
  static VitLayout of(const NamedTensors& saved);
};

/// A vision transformer (Dosovitskiy et al., 2021) as DINOv2 has it (Oquab et al., 2024), under timm's names. It takes
/// square images of any size, and leaves out the pixels past the last whole patch.
///
/// The embedding is the class token. Earlier blocks give the mean of their patch tokens, at every second one. Stage s
/// is the grid of patch tokens after s quarters of the blocks. All of these pass through the final norm.
class VisionTransformer : public Trunk {
 public:
  VisionTransformer(const Scope& scope, const VitLayout& layout);

  Features features(const Tensor& images, const FeatureRequest& request) const override;
  FeatureShape feature_shape(int64_t size, const FeatureRequest& request) const override;
  std::optional<FrozenNetwork> frozen(int64_t size, const FeatureRequest& request) const override;

 private:
  struct Computing;
  struct Freezing;

  template <class Walker, class Value>
  std::vector<Value> walk(Walker& walker, const Value& images, const FeatureRequest& request) const;

  int64_t patches_across(int64_t size) const;
  Tensor leading_tokens() const;
  Tensor positions(int64_t side, Backend& backend) const;

  VitLayout layout_;
  Convolution patch_embed_;
  Tensor class_token_, register_tokens_, position_table_;
  std::vector<TransformerBlock> blocks_;
  LayerNorm norm_;

  /// The resampling matrix for each side so far. A training step that uploaded it could not be replayed on a GPU.
  mutable std::map<std::pair<int64_t, Backend*>, Tensor> resamplers_;
  mutable std::mutex resamplers_mutex_;
};

}  // namespace dren
