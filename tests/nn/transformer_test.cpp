#include <dren/engine/gradcheck.h>
#include <dren/nn/transformer.h>

#include "nn/any_backend.h"
#include "nn/support.h"

namespace dren::testing {
namespace {

using ::testing::Key;

INSTANTIATE_TEST_SUITE_P(Cpu, AnyBackend, ::testing::Values([] { return &cpu(); }));

TEST(TransformerBlock, HasTimmsNames) {
  EXPECT_THAT(TransformerBlock(Scope::random(0), 8, 2, {.layer_scale = 1, .dropout = 0.1F}).state(),
              ElementsAre(Key("attn.proj.bias"), Key("attn.proj.weight"), Key("attn.qkv.bias"), Key("attn.qkv.weight"),
                          Key("ls1.gamma"), Key("ls2.gamma"), Key("mlp.fc1.bias"), Key("mlp.fc1.weight"),
                          Key("mlp.fc2.bias"), Key("mlp.fc2.weight"), Key("norm1.bias"), Key("norm1.weight"),
                          Key("norm2.bias"), Key("norm2.weight")));
  EXPECT_FALSE(TransformerBlock(Scope::random(0), 8, 2).state().contains("ls1.gamma"));
  EXPECT_REFUSED(TransformerBlock(Scope::random(0), 8, 3), "3 heads cannot share a width of 8");
}

TEST(TransformerBlock, HasTheGradientOfFiniteDifferences) {
  const TransformerBlock block(Scope::random(0), 8, 2, {.layer_scale = 0.5F});
  EXPECT_LT(gradcheck([&](const auto& inputs) { return block(inputs[0]); }, {noise({2, 3, 8}).as_parameter()}), 1e-2);
}

TEST(SelfAttention, MatchesItsPlainTwinOverSeveralBlocksOfAProduct) {
  constexpr int64_t batch = 2, tokens = 261, heads = 2, width = 64;
  const Tensor qkv = noise({batch, tokens, 3 * heads * width}).as_parameter();
  const Tensor weights = noise({batch, tokens, heads * width}, 1);
  const Tensor fused = self_attention(qkv, heads);
  sum(fused * weights).backward();

  const Tensor twin = qkv.detach().as_parameter();
  const Tensor parts = permute(reshape(twin, {batch, tokens, 3, heads, width}), {2, 0, 3, 1, 4});
  const Tensor mixed = attention(slice(parts, 0, 0, 1), slice(parts, 0, 1, 2), slice(parts, 0, 2, 3));
  const Tensor plain = reshape(permute(mixed, {0, 1, 3, 2, 4}), fused.shape());
  sum(plain * weights).backward();
  EXPECT_LT(relative_error(fused, plain), 1e-6);
  EXPECT_LT(relative_error(qkv.grad(), twin.grad()), 1e-6);
}

}  // namespace
}  // namespace dren::testing
