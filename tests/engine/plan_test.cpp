#include <dren/engine/frozen.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>

#include "engine/backends.h"
#include "engine/frozen_networks.h"
#include "support/errors.h"

#include <cmath>

namespace dren::testing {
namespace {

// Each step in ordinary operations.

Tensor apply(const frozen::Convolution& step, const Tensor& x, const Tensor& residual) {
  Tensor y = convolve(x, step.weights, {}, step.window.stride, step.window.padding) * step.scale + step.bias + residual;
  if (step.activation != Activation::gelu) return step.activation == Activation::relu ? relu(y) : y;
  for (float& value : std::span(y.data(), y.count())) value *= 0.5F * std::erfc(-value / std::sqrt(2.0F));
  return y;
}

Tensor apply(const frozen::MaxPool& step, const Tensor& x, const Tensor& /*residual*/) {
  return max_pool(x, step.window);
}

Tensor apply(const frozen::GlobalAverage& /*step*/, const Tensor& x, const Tensor& /*residual*/) {
  return global_average(x);
}

Tensor apply(const frozen::LayerNorm& step, const Tensor& x, const Tensor& /*residual*/) {
  const auto average = [](const Tensor& y) { return reshape(mean(y, 3), y.shape().with(3, 1)); };
  const Tensor centred = x - average(x);
  return centred / sqrt(average(centred * centred) + step.epsilon) * step.scale + step.shift;
}

Tensor apply(const frozen::Attention& step, const Tensor& x, const Tensor& /*residual*/) {
  const int64_t width = x.size(3) / (3 * step.heads);
  std::vector<Tensor> images;
  for (int64_t image = 0; image < x.size(0); ++image) {
    const Tensor tokens = reshape(slice(x, 0, image, image + 1), {x.size(1) * x.size(2), x.size(3)});
    const auto part = [&](int64_t i) { return slice(tokens, 1, i * width, (i + 1) * width); };
    std::vector<Tensor> heads;
    for (int64_t head = 0; head < step.heads; ++head) {
      const Tensor scores =
          matmul(part(head), transpose(part(step.heads + head))) / std::sqrt(static_cast<float>(width));
      heads.push_back(matmul(softmax(scores), part(2 * step.heads + head)));
    }
    images.push_back(concatenate(heads, 1));
  }
  return reshape(concatenate(images, 0), x.shape().with(3, x.size(3) / 3));
}

Tensor apply(const frozen::Slice& step, const Tensor& x, const Tensor& /*residual*/) {
  constexpr int64_t margin = 8;
  const Tensor zeros = Tensor::zeros({x.size(0), margin, x.size(3)});
  const Tensor padded = concatenate({zeros, reshape(x, {x.size(0), x.size(1) * x.size(2), x.size(3)}), zeros}, 1);
  const Tensor y = slice(padded, 1, margin + step.first, margin + step.first + step.height * step.width);
  return reshape(step.addend.defined() ? y + step.addend : y, {x.size(0), step.height, step.width, x.size(3)});
}

/// A network that meets both algorithms of convolution, odd depths, ragged panels and several stages.
class Plans : public ::testing::Test {
 protected:
  Plans() {
    const int stem = add_convolution(0, 3, 16, {7, 2, 3});
    network.add(frozen::MaxPool{{3, 2, 1}}, stem);
    const int first = add_convolution(add_convolution(2, 16, 16, {3, 1, 1}), 16, 16, {3, 1, 1}, 2);
    const int shortcut = add_convolution(first, 16, 80, {1, 2, 0});
    const int narrow = add_convolution(add_convolution(first, 16, 141, {1, 1, 0}), 141, 32, {3, 2, 1});
    const int second = add_convolution(add_convolution(narrow, 32, 80, {3, 1, 1}), 80, 80, {1, 1, 0}, shortcut);
    const int last = add_convolution(add_convolution(second, 80, 601, {1, 1, 0}), 601, 7, {1, 1, 0});
    network.outputs = {second, last, network.add(frozen::GlobalAverage{}, first)};
  }

  int add_convolution(int input, int64_t channels, int64_t out_channels, Window window, int residual = PlanStep::none) {
    const bool relu = window.stride == 1 || window.size > 1;
    return network.add(
        random_convolution(channels, out_channels, window, relu ? Activation::relu : Activation::none, random), input,
        residual);
  }

  std::vector<Tensor> by_operations(const Tensor& images) {
    std::vector<Tensor> values = {images};
    for (const PlanStep& step : network.steps) {
      const Tensor residual = step.residual != PlanStep::none ? values[step.residual] : Tensor::zeros({});
      values.push_back(std::visit([&](const auto& operation) { return apply(operation, values[step.input], residual); },
                                  step.operation));
    }
    return {values[network.outputs[0]], values[network.outputs[1]], values[network.outputs[2]]};
  }

  void expect_near_operations(const Tensor& images, Backend& backend, Precision precision, double tolerance) {
    const std::vector<Tensor> expected = by_operations(images);
    const std::vector<Tensor> actual = PreparedNetwork(network, backend, precision)(images);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(actual[i].shape(), expected[i].shape());
      const Tensor error = actual[i].to(cpu()) - expected[i];
      EXPECT_LT(std::sqrt(sum(error * error).item() / sum(expected[i] * expected[i]).item()), tolerance)
          << "output " << i << " on " << backend.name();
    }
  }

  Tensor noise(int64_t batch) { return Tensor::normal({batch, network.height, network.width, 3}, 1, random); }

  Random random{3};
  FrozenNetwork network = {53, 41, 3};
};

TEST_F(Plans, MatchTheOperationsOnEveryInstructionSet) {
  for (Backend& backend : cpu_backends()) {
    expect_near_operations(noise(5), backend, Precision::exact, 1e-5);
    expect_near_operations(noise(5), backend, Precision::fast, 3e-3);
  }
}

TEST_F(Plans, OfTransformersMatchTheOperationsOnEveryInstructionSet) {
  // The counts of tokens end in a narrow panel, in a ragged one, and in several blocks of queries.
  for (const auto& [side, heads, head_width] : {std::array{8, 2, 64}, {5, 3, 7}, {14, 1, 24}}) {
    network = random_transformer(side, heads, head_width, random);
    for (Backend& backend : cpu_backends()) {
      expect_near_operations(noise(2), backend, Precision::exact, 1e-5);
      expect_near_operations(noise(2), backend, Precision::fast, 3e-3);
    }
  }
}

TEST_F(Plans, KeepGeluAndAttentionRightFarFromZero) {
  const Tensor x = Tensor::from({-1e6F, -30, -6, -2, -1e-3F, 0, 0.5F, 4, 1e6F}, {1, 1, 3, 3});
  const Tensor identity = reshape(Tensor::identity(3), {1, 1, 3, 3});
  network = {1, 3, 3};
  network.outputs = {
      network.add(frozen::Convolution{{}, identity, Tensor::full({3}, 1), Tensor::zeros({3}), Activation::gelu}, 0),
      network.add(frozen::Attention{1}, 0), network.add(frozen::GlobalAverage{}, 0)};
  const std::vector<Tensor> actual = PreparedNetwork(network, cpu(), Precision::exact)(x);
  const std::vector<Tensor> expected = by_operations(x);
  EXPECT_LT(sum(abs(actual[0] - expected[0])).item(), 3e-6);
  EXPECT_LT(sum(abs(actual[1] / expected[1] - 1)).item(), 1e-5);
}

TEST_F(Plans, SurviveFlatAndExtremeImages) {
  for (const float level : {0.0F, 1e-25F, -3.0F, 1e12F}) {
    expect_near_operations(Tensor::full(noise(1).shape(), level), cpu(), Precision::fast, 3e-3);
  }
}

TEST_F(Plans, DoNotOverflowWhenImagesLineUpWithTheWeights) {
  for (PlanStep& step : network.steps) {
    if (auto* convolution = std::get_if<frozen::Convolution>(&step.operation)) {
      convolution->weights = Tensor::full(convolution->weights.shape(), 0.01F);
    }
  }
  expect_near_operations(Tensor::full(noise(1).shape(), 1), cpu(), Precision::fast, 3e-3);
}

TEST_F(Plans, DoNotOverflowWhenOneChannelIsAllOfAPixelAndAllOfAColumn) {
  // The depths leave every remainder of a crossed step, and the last takes two strips.
  for (const int64_t channels : {6, 9, 40, 1201}) {
    const Tensor identity = reshape(Tensor::identity(channels), {1, 1, channels, channels});
    const Tensor ones = Tensor::full({channels}, 1);
    const Tensor pixels = slice(identity, 2, 0, 6);
    network = {1, 6, channels};
    for (const Tensor& weights : {identity, -identity, identity * 0 + 1}) {
      network.outputs.push_back(network.add(frozen::Convolution{{}, weights, ones, ones}, 0));
    }
    for (Backend& backend : cpu_backends()) {
      expect_near_operations(concatenate({pixels, pixels * 0 - 1}, 0), backend, Precision::fast, 1e-3);
    }
  }
}

TEST_F(Plans, GiveAnImageTheSameBitsInAnyBatchOnAnyThreads) {
  for (const FrozenNetwork& each : {network, random_transformer(6, 2, 16, random)}) {
    network = each;
    const Tensor images = noise(37) * Tensor::uniform({37, 1, 1, 1}, 0.01F, 10, random);
    for (const Precision precision : {Precision::fast, Precision::exact}) {
      const PreparedNetwork plan(network, cpu(), precision);
      const Tensor together = plan(images)[1];
      for (const int threads : {1, 2, 3, 7}) {
        set_thread_count(threads);
        EXPECT_EQ(plan(slice(images, 0, 20, 20 + threads % 5))[1].values(),
                  slice(together, 0, 20, 20 + threads % 5).values());
      }
      set_thread_count(0);
    }
  }
}

TEST_F(Plans, RefuseWhatDoesNotFit) {
  const PreparedNetwork plan(network, cpu(), Precision::fast);
  EXPECT_REFUSED(plan(Tensor::zeros({1, 8, 8, 3})), "plan: made for images of shape");
  network.steps[3].residual = 1;
  EXPECT_REFUSED(network.values(), "residual of another shape");
}

}  // namespace
}  // namespace dren::testing
