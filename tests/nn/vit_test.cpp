#include <dren/engine/frozen.h>
#include <dren/nn/vit.h>

#include "nn/support.h"
#include "support/errors.h"

namespace dren::testing {
namespace {

constexpr VitLayout with_registers = {.width = 128, .depth = 4, .patch = 4, .registers = 2, .grid = 5};
constexpr VitLayout without = {
    .width = 64, .depth = 2, .patch = 6, .registers = 0, .grid = 3, .class_position = true, .antialias = false};

TEST(VisionTransformer, FreezesToWhatItComputes) {
  for (const VitLayout& layout : {with_registers, without}) {
    const VisionTransformer trunk(Scope::random(0), layout);
    Random random({2});
    for (const auto& [name, tensor] : trunk.parameters()) {  // Norms, scales and positions then matter.
      if (tensor.rank() % 2 == 1) tensor.assign(tensor + Tensor::normal(tensor.shape(), 0.3F, random));
    }
    for (const FeatureRequest& request : {FeatureRequest{}, {true, 0}, {true, 2}, {false, 4}}) {
      const Tensor images = noise({2, 27, 27, 3});
      const Features expected = trunk.features(images, request);
      const FeatureShape shape = trunk.feature_shape(27, request);
      EXPECT_EQ(expected.pooled.shape(), (Shape{2, shape.pooled}));

      std::vector<Tensor> outputs =
          PreparedNetwork(trunk.frozen(27, request).value_or(FrozenNetwork()), cpu(), Precision::exact)(images);
      if (request.map_stage > 0) {
        EXPECT_EQ(expected.map.shape(), (Shape{2, shape.map[0], shape.map[1], shape.map[2]}));
        EXPECT_LT(relative_error(outputs.front(), expected.map), 1e-5);
        outputs.erase(outputs.begin());
      }
      EXPECT_LT(relative_error(concatenate(outputs, 1), expected.pooled), 1e-5);
    }
  }
}

TEST(VisionTransformer, IsRebuiltFromItsTensorsAlone) {
  for (const VitLayout& layout : {with_registers, without}) {
    const VisionTransformer trunk(Scope::random(0), layout);
    const VisionTransformer again(Scope::saved(trunk.state()), VitLayout::of(trunk.state()));
    EXPECT_EQ(again.features(noise({2, 13, 13, 3}), {}).pooled.values(),
              trunk.features(noise({2, 13, 13, 3}), {}).pooled.values());
  }
  EXPECT_REFUSED(VitLayout::of({}), "pos_embed is missing");
}

TEST(VisionTransformer, RoundsItsProductsOnlyWithEnoughTokens) {
  const VisionTransformer trunk(Scope::random(0), without);
  const FrozenNetwork few = trunk.frozen(47, {}).value_or(FrozenNetwork());
  const Tensor images = noise({1, 47, 47, 3});
  EXPECT_EQ(PreparedNetwork(few, cpu(), Precision::fast)(images)[0].values(),
            PreparedNetwork(few, cpu(), Precision::exact)(images)[0].values());
  EXPECT_FALSE(trunk.frozen(48, {}).value_or(few).needs_exact);
}

TEST(VisionTransformer, RefusesImagesSmallerThanAPatch) {
  EXPECT_REFUSED(VisionTransformer(Scope::random(0), without).feature_shape(5, {}), "less than one patch");
}

}  // namespace
}  // namespace dren::testing
