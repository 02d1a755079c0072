#include <dren/engine/frozen.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>

#include "engine/backends.h"
#include "support/errors.h"

#include <cmath>

namespace dren::testing {
namespace {

/// A network that meets every kind of step, both algorithms, odd depths, ragged panels and several stages.
class Plans : public ::testing::Test {
 protected:
  Plans() {
    const int stem = add_convolution(0, 3, 16, {7, 2, 3});
    network.steps.push_back({.kind = PlanStep::Kind::max_pool, .input = stem, .window = {3, 2, 1}});
    const int first = add_convolution(add_convolution(2, 16, 16, {3, 1, 1}), 16, 16, {3, 1, 1}, 2);
    const int shortcut = add_convolution(first, 16, 80, {1, 2, 0});
    const int narrow = add_convolution(add_convolution(first, 16, 141, {1, 1, 0}), 141, 32, {3, 2, 1});
    const int second = add_convolution(add_convolution(narrow, 32, 80, {3, 1, 1}), 80, 80, {1, 1, 0}, shortcut);
    const int last = add_convolution(add_convolution(second, 80, 601, {1, 1, 0}), 601, 7, {1, 1, 0});
    network.steps.push_back({.kind = PlanStep::Kind::global_average, .input = first});
    network.outputs = {second, last, last + 1};
  }

  int add_convolution(int input, int64_t channels, int64_t out_channels, Window window, int residual = PlanStep::none) {
    const float deviation = std::sqrt(2.0F / (window.size * window.size * channels));
    network.steps.push_back(
        {.input = input,
         .window = window,
         .out_channels = out_channels,
         .weights = Tensor::normal({window.size, window.size, channels, out_channels}, deviation, random),
         .scale = Tensor::uniform({out_channels}, -1, 1, random).values(),
         .bias = Tensor::uniform({out_channels}, -0.1F, 0.3F, random).values(),
         .residual = residual,
         .relu = window.stride == 1 || window.size > 1});
    return static_cast<int>(network.steps.size());
  }

  std::vector<Tensor> by_operations(const Tensor& images) {
    std::vector<Tensor> values = {images};
    for (const PlanStep& step : network.steps) {
      Tensor y = values[step.input];
      if (step.kind == PlanStep::Kind::convolution) {
        y = convolve(y, step.weights, {}, step.window.stride, step.window.padding);
        y = y * Tensor::from(step.scale, {step.out_channels}) + Tensor::from(step.bias, {step.out_channels});
        if (step.residual != PlanStep::none) y = y + values[step.residual];
        if (step.relu) y = relu(y);
      } else {
        y = step.kind == PlanStep::Kind::max_pool ? max_pool(y, step.window) : global_average(y);
      }
      values.push_back(y);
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

TEST_F(Plans, SurviveFlatAndExtremeImages) {
  for (const float level : {0.0F, 1e-25F, -3.0F, 1e12F}) {
    expect_near_operations(Tensor::full(noise(1).shape(), level), cpu(), Precision::fast, 3e-3);
  }
}

TEST_F(Plans, DoNotOverflowWhenImagesLineUpWithTheWeights) {
  for (PlanStep& step : network.steps) {
    if (step.weights.defined()) step.weights = Tensor::full(step.weights.shape(), 0.01F);
  }
  expect_near_operations(Tensor::full(noise(1).shape(), 1), cpu(), Precision::fast, 3e-3);
}

TEST_F(Plans, GiveAnImageTheSameBitsInAnyBatchOnAnyThreads) {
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

TEST_F(Plans, RefuseWhatDoesNotFit) {
  const PreparedNetwork plan(network, cpu(), Precision::fast);
  EXPECT_REFUSED(plan(Tensor::zeros({1, 8, 8, 3})), "plan: made for images of shape");
  network.steps[3].residual = 1;
  EXPECT_REFUSED(network.shapes(), "residual of another shape");
}

}  // namespace
}  // namespace dren::testing
