// Whole networks, frozen and learning, against the CPU.

#include <dren/engine/ops.h>
#include <dren/nn/histogram.h>
#include <dren/nn/losses.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/resnet.h>
#include <dren/nn/transformer.h>
#include <dren/nn/vit.h>

#include "cuda/gpu.h"
#include "engine/frozen_networks.h"
#include "nn/any_backend.h"

namespace dren::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Gpu, AnyBackend, ::testing::Values([]() -> Backend* {
                           static cuda::CudaBackend gpu = gpu_backend();
                           return &gpu;
                         }));

class Networks : public GpuTest {
 protected:
  /// With batch norms that do something, and every kind of output.
  FrozenNetwork frozen(const ResNetLayout& layout, int64_t height, int64_t width) {
    const ResNet trunk(Scope::random(1), layout);
    for (const auto& [name, tensor] : trunk.state()) {
      if (tensor.rank() == 1) tensor.assign(tensor + noise(tensor.shape(), -0.3F, 0.3F));
    }
    return trunk.freeze(height, width, {{2, 4}, ResNetOutputs::Averages::every_block});
  }

  static void scale_stem(FrozenNetwork& network, float factor) {
    Tensor& scale = std::get<frozen::Convolution>(network.steps[0].operation).scale;
    scale = scale * factor;
  }

  /// Returns the worst error.
  static double compare_plans(const FrozenNetwork& network, const Tensor& images, Backend& backend,
                              Precision precision) {
    const std::vector<Tensor> expected = PreparedNetwork(network, cpu(), Precision::exact)(images);
    const std::vector<Tensor> actual = PreparedNetwork(network, backend, precision)(images);
    double worst = 0;
    for (size_t i = 0; i < expected.size(); ++i) worst = std::max(worst, relative_error(actual[i], expected[i]));
    return worst;
  }

  /// The losses of ten replayed steps of fine-tuning a small HistRes model, on a new batch each.
  static std::vector<float> train(Backend& backend) {
    constexpr int64_t batch = 6, side = 40, classes = 3;
    const ResNetLayout layout{.width = 4};
    const Scope scope = Scope::random(5, backend);
    const ResNet trunk(scope / "trunk", layout);
    const Scope head = scope / "head";
    const HistRes features(head / "features", layout.map_shape(side, 2), layout.channels(),
                           {.bins = 2, .window = {3, 1, 0}});
    const Encoder encoder(head / "encoder", features.width(), 2, {16, 8});
    const Linear classifier(head / "classifier", 2, classes);
    // At a higher rate for the trunk, noise of TF32's size moves some losses by 5% on the CPU too.
    Adam adam({{trunk.parameters(), 1e-4F}, {Module(head).parameters(), 1e-3F}});

    const Tensor images = Tensor::empty({batch, side, side, 3}, backend);
    const Tensor labels = Tensor::from_indices({0, 1, 2, 0, 1, unlabelled}, {batch}, backend);
    const Tensor loss = Tensor::empty({}, backend);
    int calls = 0;
    const auto step = backend.replayable([&] {
      ++calls;
      const std::vector<Tensor> maps = trunk(images, {{2}, ResNetOutputs::Averages::last_block});
      const Tensor x = features(maps[0], maps[1]);
      const Tensor z = encoder(x);
      const Tensor p = gaussian_affinities(x.detach(), 3);
      const Tensor q = student_t_affinities(z);
      const Tensor total = cross_entropy(classifier(z), labels) + kl_divergence(p, q) + renyi_divergence()(p, q) +
                           wasserstein_distance(p, q);
      total.backward();
      adam.step();
      loss.assign(total);
    });

    Random random({2});
    const Tensor patterns = Tensor::normal(images.shape(), 1, random);
    std::vector<float> losses;
    for (int i = 0; i < 10; ++i) {
      images.assign(patterns + Tensor::normal(images.shape(), 0.05F, random));
      step();
      losses.push_back(loss.item());
    }
    EXPECT_EQ(calls, &backend == &cpu() ? 10 : 2) << "the step was not replayed";
    return losses;
  }

  /// The same for a transformer that learns from sequences of symbols, with dropout, clipping and a schedule.
  static std::vector<float> train_transformer(Backend& backend) {
    constexpr int64_t batch = 4, tokens = 5, width = 12, symbols = 7;
    const Scope scope = Scope::random(6, backend);
    const TransformerOptions options = {.mlp_ratio = 2, .layer_scale = 1, .dropout = 0.1F};
    const Sequential network(scope,
                             {Embedding(scope / 0, symbols, width), TransformerBlock(scope / 1, width, 3, options),
                              TransformerBlock(scope / 2, width, 2, options), LayerNorm(scope / 3, width),
                              [](const Tensor& x) { return mean(x, 1); }, Linear(scope / 5, width, batch)});
    Adam adam(network.parameters(), 0.01F, 0.05F);
    adam.clip_gradients_to(1);

    Random random({2});
    std::vector<int32_t> drawn(batch * tokens);
    for (int32_t& symbol : drawn) symbol = static_cast<int32_t>(random.below(symbols));
    const Tensor sequences = Tensor::from_indices(drawn, {batch, tokens}, backend);
    const Tensor labels = Tensor::from_indices({0, 1, 2, 3}, {batch}, backend);
    const Tensor loss = Tensor::empty({}, backend);
    int calls = 0;
    const auto step = backend.replayable([&] {
      ++calls;
      const Tensor total = cross_entropy(network(sequences), labels);
      total.backward();
      adam.step();
      loss.assign(total);
    });
    std::vector<float> losses;
    for (int i = 0; i < 10; ++i) {
      adam.set_rate_factor(cosine_schedule(0.2F)((i + 0.5F) / 10));
      step();
      losses.push_back(loss.item());
    }
    EXPECT_EQ(calls, &backend == &cpu() ? 10 : 2) << "the step was not replayed";
    return losses;
  }
};

TEST_F(Networks, PlansMatchTheCpu) {
  // Widths of 6 and 5 leave channels that do not fill chunks.
  for (const ResNetLayout& layout : {ResNetLayout{{1, 2, 1, 1}, false, 6}, {{1, 1, 1, 1}, true, 5}}) {
    const FrozenNetwork network = frozen(layout, 45, 38);
    const Tensor images = noise({3, 45, 38, 3}, -2, 2);
    in_both_orders([&] {
      const double fast = compare_plans(network, images, gpu, Precision::fast);
      EXPECT_LT(fast, 2e-3);
      EXPECT_GT(fast, 2e-5) << "it did not use fp16";
      EXPECT_LT(compare_plans(network, images, gpu, Precision::exact), 1e-5);
    });
  }
}

TEST_F(Networks, TransformerPlansMatchTheCpu) {
  Random random({4});
  for (const auto& [side, heads, head_width] : {std::array{6, 1, 64}, {3, 3, 8}}) {
    const FrozenNetwork network = random_transformer(side, heads, head_width, random);
    const Tensor images = noise({2, network.height, network.width, 3}, -2, 2);
    const double fast = compare_plans(network, images, gpu, Precision::fast);
    EXPECT_LT(fast, 5e-3);
    EXPECT_GT(fast, 2e-5) << "it did not use fp16";
    EXPECT_LT(compare_plans(network, images, gpu, Precision::exact), 1e-5);
    const PreparedNetwork plan(network, gpu, Precision::fast);
    EXPECT_EQ(plan(slice(images, 0, 1, 2))[1].values(), slice(plan(images)[1], 0, 1, 2).values());
  }
}

TEST_F(Networks, AVisionTransformerIsReplayedAndFrozenFromTheGpu) {
  constexpr VitLayout layout = {.width = 64, .depth = 1, .patch = 4, .registers = 1, .grid = 3};
  const Tensor images = noise({1, 8, 8, 3});
  const Tensor expected = VisionTransformer(Scope::random(0), layout).features(images, {}).pooled.detach();
  const VisionTransformer trunk(Scope::random(0, gpu_in_fp32), layout);
  const Tensor result = Tensor::empty(expected.shape(), gpu_in_fp32);
  int calls = 0;
  const auto step = gpu_in_fp32.replayable([&, on_gpu = images.to(gpu_in_fp32)] {
    ++calls;
    result.assign(trunk.features(on_gpu, {}).pooled);
  });
  for (int i = 0; i < 4; ++i) step();
  EXPECT_EQ(calls, 3) << "only the first call should upload the matrix that resamples the positions";
  EXPECT_LT(relative_error(result, expected), 1e-5);
  const PreparedNetwork plan(trunk.frozen(8, {}).value_or(FrozenNetwork()), gpu, Precision::exact);
  EXPECT_LT(relative_error(plan(images)[0], expected), 1e-5);
}

TEST_F(Networks, PlansOfFullSizeMatchTheCpu) {
  if (emulated) GTEST_SKIP() << "too slow without a GPU";
  for (const ResNetLayout& layout : {ResNetLayout::resnet18(), ResNetLayout::resnet50()}) {
    const FrozenNetwork network = frozen(layout, 224, 224);
    const Tensor images = noise({33, 224, 224, 3}, -2, 2);
    EXPECT_LT(compare_plans(network, images, gpu, Precision::fast), 1e-2);
    EXPECT_LT(compare_plans(network, images, gpu, Precision::exact), 1e-4);
  }
}

TEST_F(Networks, AnImageHasTheSameBitsInAnyBatchAndTile) {
  const FrozenNetwork network = frozen({.width = 20}, 32, 32);
  const Tensor images = noise({3, 32, 32, 3});
  const auto expected = PreparedNetwork(network, gpu, Precision::fast)(slice(images, 0, 1, 2));
  for (const cuda::TileChoice tile : cuda::every_tile) {
    cuda::CudaBackend tiled({.tile = tile});
    const auto together = PreparedNetwork(network, tiled, Precision::fast)(images);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(slice(together[i], 0, 1, 2).values(), expected[i].values());
  }
}

TEST_F(Networks, OnlyImagesThatOverflowAreRedoneInExact) {
  FrozenNetwork network = frozen({.width = 8}, 32, 32);
  scale_stem(network, 100);
  // The second overflows on the way in, and the last inside the network.
  const Tensor images = noise({4, 32, 32, 3}) * Tensor::from({1, 1e5F, 1, 3e4F}, {4, 1, 1, 1});
  const PreparedNetwork fast(network, gpu, Precision::fast);
  const Tensor results = fast(images)[1];
  const Tensor exact = PreparedNetwork(network, gpu, Precision::exact)(images)[1];
  for (int i = 0; i < 4; ++i) {
    const std::vector<float> result = slice(results, 0, i, i + 1).values();
    EXPECT_EQ(result == slice(exact, 0, i, i + 1).values(), i % 2 == 1) << "image " << i;
    EXPECT_EQ(result, fast(slice(images, 0, i, i + 1))[1].values()) << "image " << i;
  }
}

TEST_F(Networks, WeightsPastTheRangeOfFp16AreRunInExact) {
  for (const float factor : {1e7F, 1e-7F}) {
    FrozenNetwork network = frozen({.width = 8}, 32, 32);
    scale_stem(network, factor);
    const Tensor images = noise({1, 32, 32, 3}) * std::min(1 / factor, 6e4F);
    EXPECT_LT(compare_plans(network, images, gpu, Precision::fast), 1e-5) << factor;
  }
}

TEST_F(Networks, TenStepsFollowTheCpusLosses) {
  cuda::set_pooling(true);
  const std::vector<float> expected = train(cpu());
  ASSERT_LT(expected.back(), 0.95 * expected.front());
  const std::vector<float> in_fp32 = train(gpu_in_fp32);
  const std::vector<float> in_tf32 = train(gpu);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(in_fp32[i], expected[i], 2e-5 * expected[i]) << "step " << i;
    EXPECT_NEAR(in_tf32[i], expected[i], 1e-2 * expected[i]) << "step " << i;
  }
}

TEST_F(Networks, ATransformerFollowsTheCpusLosses) {
  cuda::set_pooling(true);
  const std::vector<float> expected = train_transformer(cpu());
  ASSERT_LT(expected.back(), 0.6 * expected.front());
  const std::vector<float> actual = train_transformer(gpu);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 2e-5 * expected[i]) << "step " << i;
}

}  // namespace
}  // namespace dren::testing
