#include <dren/nn/histogram.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/resnet.h>

#include "nn/support.h"
#include "support/errors.h"

namespace dren::testing {
namespace {

Tensor channels_last(const Tensor& x) { return permute(x, {0, 2, 3, 1}); }

TEST(Module, DrawsEachTensorFromTheSeedAndItsName) {
  const auto drawn = [](uint64_t seed, const std::string& name) {
    return Linear(Scope::random(seed) / name, 16, 4).weight;
  };
  EXPECT_EQ(drawn(1, "a").values(), drawn(1, "a").values());
  EXPECT_NE(drawn(1, "a").values(), drawn(2, "a").values());
  EXPECT_NE(drawn(1, "a").values(), drawn(1, "b").values());
  EXPECT_THAT(drawn(1, "a").values(), ::testing::Each(::testing::FloatNear(0, 0.25)));
}

TEST(Module, NamesItsParametersAndBuffers) {
  const Scope scope = Scope::random(0);
  const BatchNorm norm(scope / "norm", 3);
  using ::testing::ElementsAre, ::testing::Key;
  EXPECT_THAT(Module(scope).parameters(), ElementsAre(Key("norm.bias"), Key("norm.weight")));
  EXPECT_THAT(norm.state(), ElementsAre(Key("bias"), Key("running_mean"), Key("running_var"), Key("weight")));
  EXPECT_REFUSED(BatchNorm(scope / "norm", 3), "norm.weight: two tensors");
}

TEST(Module, SharesSavedTensorsAndNamesTheBadOnes) {
  const Encoder original(Scope::random(0), 5, 2, {4});
  NamedTensors state = original.state();
  const Encoder loaded(Scope::saved(state), 5, 2, {4});
  EXPECT_EQ(loaded.layers[0].weight.data(), original.layers[0].weight.data());
  EXPECT_FALSE(loaded.training());
  EXPECT_REFUSED(Encoder(Scope::saved(state), 5, 3, {4}), "1.weight: the tensor has shape [4, 2]");
  state.erase("0.bias");
  EXPECT_REFUSED(Encoder(Scope::saved(state), 5, 2, {4}), "0.bias: this tensor is missing");
}

TEST(Module, ReturnsToASnapshot) {
  const Linear layer(Scope::random(0), 2, 2);
  const std::vector<float> before = layer.weight.values();
  const NamedTensors snapshot = copy_of(layer.state());
  layer.weight.assign(Tensor::zeros({2, 2}));
  layer.load(snapshot);
  EXPECT_EQ(layer.weight.values(), before);
}

TEST(Module, TakesLinearWeightsAndEmbeddingsFromPyTorch) {
  const Tensor square = Tensor::from({1, 2, 3, 4}, {2, 2});
  const Scope scope =
      Scope::saved(from_pytorch({{"0.weight", square}, {"2.weight", square}, {"2.bias", Tensor::zeros({2})}}));
  const Sequential network(scope, {Embedding(scope / 0, 2, 2), relu, Linear(scope / 2, 2, 2)});
  EXPECT_THAT(network(Tensor::from_indices({1, -1}, {1, 2})).values(), ::testing::ElementsAre(11, 25, 0, 0));
  EXPECT_EQ(network.parameters().size(), 3);
}

TEST(BatchNorm, TracksStatisticsOnlyInTrainingAndNeverFromOneRow) {
  const Scope scope = Scope::random(0);
  const BatchNorm norm(scope / "norm", 1);
  EXPECT_NEAR(norm(Tensor::from({5}, {1, 1})).item(), 5, 1e-4);
  EXPECT_NEAR(norm(Tensor::from({1, 3}, {2, 1})).values()[0], -1, 1e-4);
  Module(scope).set_training(false);
  norm(Tensor::from({7, 9}, {2, 1}));
  EXPECT_FLOAT_EQ(norm.tensors.running_mean.item(), 0.2);
  EXPECT_FLOAT_EQ(norm.tensors.running_variance.item(), 1.1);
}

TEST(Histogram, MatchesTheReferenceWithItsGradients) {
  const NamedTensors reference = golden("histogram");
  const Histogram layer(Scope::saved({{"centres", reference.at("centers")}, {"widths", reference.at("widths")}}), 8);
  const Tensor map = channels_last(reference.at("input")).as_parameter();
  const Tensor histograms = layer(map);
  EXPECT_LT(relative_error(histograms, reshape(reference.at("output"), {3, -1})), 1e-5);
  sum(histograms * reshape(reference.at("grad_output"), {3, -1})).backward();
  EXPECT_LT(relative_error(map.grad(), channels_last(reference.at("grad_input"))), 1e-4);
  EXPECT_LT(relative_error(layer.centres.grad(), reference.at("grad_centers")), 1e-4);
  EXPECT_LT(relative_error(layer.widths.grad(), reference.at("grad_widths")), 1e-4);
}

TEST(Histogram, CountsRawVotesOverAPaddedWindow) {
  // Bins so narrow that each value votes 1 for its own and 0 for the other.
  const NamedTensors bins = {{"centres", Tensor::from({0, 1}, {1, 2})}, {"widths", Tensor::full({1, 2}, 100)}};
  const Histogram layer(Scope::saved(bins), 1,
                        {.bins = 2, .window = {2, 2, 1}, .normalise_bins = false, .sum_votes = true});
  const Tensor counts = layer(Tensor::from({0, 1, 1, 1, 0, 0, 0, 0, 1}, {1, 3, 3, 1}));
  EXPECT_LT(relative_error(counts, Tensor::from({1, 0, 1, 3, 0, 2, 1, 1}, {1, 8})), 1e-6);
}

TEST(HistRes, IsAsWideAsItSays) {
  const Tensor map = noise({2, 7, 7, 128});
  for (const auto& [average_channels, width] : {std::pair{128, 256}, {0, 128}}) {
    const HistRes features(Scope::random(0), {7, 7, 128}, average_channels);
    EXPECT_EQ(features.width(), width);
    EXPECT_EQ(features(map).shape(), Shape({2, width}));
  }
  EXPECT_REFUSED(HistRes(Scope::random(0), {3, 3, 128}, 128), "a window of 4 does not fit a map of 3 x 3");
}

TEST(ResNet, HasAsManyParametersAsTorchvisions) {
  for (const auto& [name, expected] : {std::pair{"resnet18", 11'176'512}, {"resnet50", 23'508'032}}) {
    int64_t count = 0;
    for (const auto& entry : ResNet(Scope::random(0), ResNetLayout::named(name)).parameters()) {
      count += entry.second.count();
    }
    EXPECT_EQ(count, expected);
  }
  EXPECT_REFUSED(ResNetLayout::named("vgg"), "vgg");
}

TEST(ResNet, FreezesToWhatEvaluationComputes) {
  for (const bool bottleneck : {false, true}) {
    const ResNetLayout layout = {.blocks = {2, 1, 2, 1}, .bottleneck = bottleneck, .width = 8};
    const ResNet trunk(Scope::random(0), layout);
    const Tensor images = noise({3, 70, 70, 3});
    trunk(images);  // Moves the running statistics, so that folding them matters.
    trunk.set_training(false);

    const ResNetOutputs outputs = {{2, 4}, ResNetOutputs::Averages::every_block};
    const std::vector<Tensor> expected = trunk(images, outputs);
    const std::vector<Tensor> frozen = PreparedNetwork(trunk.freeze(70, 70, outputs), cpu(), Precision::exact)(images);
    ASSERT_EQ(frozen.size(), 2 + 6);
    EXPECT_EQ(Shape(frozen[0].shape().begin() + 1, frozen[0].shape().end()), layout.map_shape(70, 2));
    for (size_t i = 0; i < frozen.size(); ++i) EXPECT_LT(relative_error(frozen[i], expected[i]), 1e-4) << i;
    EXPECT_REFUSED(trunk.freeze(70, 70, {{5}}), "stages go from 1 to 4");
  }
}

TEST(ResNet, FreezesToANetworkThatOutlivesIt) {
  const ResNetLayout layout = {.width = 8};
  const FrozenNetwork orphan = ResNet(Scope::random(0), layout).freeze(32, 32);
  const ResNet other(Scope::random(1), layout);  // Takes any memory that the first gave up.
  const ResNet same(Scope::random(0), layout);
  const Tensor images = noise({1, 32, 32, 3});
  EXPECT_EQ(PreparedNetwork(orphan, cpu(), Precision::exact)(images)[0].values(),
            PreparedNetwork(same.freeze(32, 32), cpu(), Precision::exact)(images)[0].values());
}

/// Takes steps on x^2 / 2, whose gradient is x.
float descend(Optimiser& optimiser, const Tensor& x, int steps) {
  for (int step = 0; step < steps; ++step) {
    sum(x * x / 2).backward();
    optimiser.step();
  }
  return x.item();
}

TEST(Sgd, AppliesMomentumDecayAndASchedule) {
  const Tensor x = Tensor::full({1}, 1).as_parameter();
  Sgd sgd({{.parameters = {{"x", x}}, .rate = 0.1, .weight_decay = 1}}, 0.5);
  EXPECT_FLOAT_EQ(descend(sgd, x, 1), 0.8);
  sgd.set_rate_factor(0.5);
  EXPECT_FLOAT_EQ(descend(sgd, x, 1), 0.8 - 0.05 * (0.5 * 2 + 1.6));
}

TEST(Adam, DecouplesDecayAndLeavesUnusedParametersAlone) {
  const Tensor x = Tensor::full({1}, 2).as_parameter();
  const Tensor unused = Tensor::full({1}, 2).as_parameter();
  Adam adam({{"x", x}, {"unused", unused}}, 0.1, 0.5);
  EXPECT_NEAR(descend(adam, x, 1), 2 * (1 - 0.1 * 0.5) - 0.1, 1e-5);
  EXPECT_EQ(unused.item(), 2);
  EXPECT_FALSE(x.grad().defined());
}

TEST(Adam, ResumesToTheSameBits) {
  const Tensor x = Tensor::full({1}, 2).as_parameter();
  Adam adam({{"x", x}}, 0.1);
  descend(adam, x, 3);
  const Tensor copy = x.clone().as_parameter();
  Adam resumed({{"x", copy}}, 0.1);
  resumed.load(adam.state());
  EXPECT_EQ(descend(resumed, copy, 3), descend(adam, x, 3));
}

TEST(Adam, ResumesFromOneCountOfStepsForAllParameters) {
  const Tensor x = Tensor::full({1}, 2).as_parameter();
  Adam adam({{"x", x}}, 0.1);
  descend(adam, x, 3);
  const NamedTensors state = adam.state();
  const Tensor copy = x.clone().as_parameter();
  Adam resumed({{"x", copy}}, 0.1);
  resumed.load({{"steps", Tensor::full({}, 3)}, *state.find("0.x.moment1"), *state.find("0.x.moment2")});
  EXPECT_EQ(descend(resumed, copy, 3), descend(adam, x, 3));
}

TEST(Schedules, WarmUpAndDecay) {
  const auto factors = [](const Schedule& schedule) {
    return std::vector{schedule(0), schedule(0.1F), schedule(0.2F), schedule(0.4F), schedule(1)};
  };
  const auto are = [](const std::vector<float>& values) {
    return ::testing::Pointwise(::testing::FloatNear(1e-6F), values);
  };
  EXPECT_THAT(factors(cosine_schedule(0.2F)), are({0, 0.5F, 1, 0.853553F, 0}));
  EXPECT_THAT(factors(linear_schedule()), are({1, 0.9F, 0.8F, 0.6F, 0}));
  EXPECT_THAT(factors(step_schedule({0.2F, 0.5F})), are({1, 1, 0.1F, 0.1F, 0.01F}));
  EXPECT_REFUSED(cosine_schedule(500), "the warm-up is a share");
}

}  // namespace
}  // namespace dren::testing
