// Trains a small convolutional network from scratch to tell which way noisy stripes run.

#include <dren/engine/ops.h>
#include <dren/nn/layers.h>
#include <dren/nn/losses.h>
#include <dren/nn/optimisers.h>

#include <cmath>
#include <iostream>
#include <numbers>

using namespace dren;

constexpr int64_t side = 16;
constexpr int64_t directions = 4;

struct Network : Module {
  explicit Network(const Scope& scope)
      : Module(scope),
        first(scope / "first", 1, 8, {.size = 3, .padding = 1}),
        second(scope / "second", 8, 16, {.size = 3, .padding = 1}, Bias::none),
        norm(scope / "norm", 16),
        classifier(scope / "classifier", 16, directions) {}

  Tensor operator()(const Tensor& images) const {
    const Tensor edges = max_pool(relu(first(images)), {.size = 2, .stride = 2});
    return classifier(global_average(relu(norm(second(edges)))));
  }

  Convolution first, second;
  BatchNorm norm;
  Linear classifier;
};

struct Batch {
  Tensor images, labels;
};

Batch stripes(int64_t count, Random& random) {
  std::vector<float> pixels;
  std::vector<int32_t> labels(count);
  for (int32_t& label : labels) {
    label = static_cast<int32_t>(random.below(directions));
    const double angle = std::numbers::pi * label / directions;
    const double phase = random.uniform(0, 2 * std::numbers::pi);
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        pixels.push_back(std::sin(x * std::cos(angle) + y * std::sin(angle) + phase) + random.normal());
      }
    }
  }
  return {Tensor::from(pixels, {count, side, side, 1}), Tensor::from_indices(labels, {count})};
}

int main() {
  Random random({1});
  const Network network(Scope::random(1));
  Adam adam(network.parameters(), 0.01F);
  for (int step = 0; step < 100; ++step) {
    const auto [images, labels] = stripes(32, random);
    const Tensor loss = cross_entropy(network(images), labels);
    loss.backward();
    adam.step();
    if (step % 20 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  network.set_training(false);
  const auto [images, labels] = stripes(500, random);
  const float score = accuracy(network(images), labels).item();
  std::cout << "accuracy on new images: " << score << '\n';
  return score > 0.95 ? 0 : 1;
}
