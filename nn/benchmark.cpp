#include <dren/engine/ops.h>
#include <dren/nn/benchmark.h>
#include <dren/nn/losses.h>
#include <dren/nn/optimisers.h>

#include <algorithm>
#include <chrono>

namespace dren {
namespace {

Tensor noise(const Shape& shape, Backend& backend) {
  Random random({0});
  return Tensor::uniform(shape, -2, 2, random, backend);
}

}  // namespace

BenchmarkStep backbone_step(const Trunk& trunk, int64_t batch, int64_t size, Backend& backend, Precision precision) {
  const std::optional<FrozenNetwork> network = trunk.frozen(size, {.map_stage = 4});
  if (!network) throw InputError("bench: the trunk has no frozen form");
  return [plan = PreparedNetwork(*network, backend, precision), images = noise({batch, size, size, 3}, backend)] {
    plan(images);
  };
}

BenchmarkStep finetune_step(const std::shared_ptr<const Trunk>& trunk, int64_t batch, int64_t size) {
  constexpr int32_t classes = 47;
  Backend& backend = trunk->backend();
  const Linear classifier(Scope::random(0, backend), trunk->feature_shape(size, {}).pooled, classes);
  NamedTensors parameters = trunk->parameters();
  parameters.merge(with_prefix("classifier", classifier.parameters()));
  const auto adam = std::make_shared<Adam>(parameters, 1e-4F);

  const Tensor images = noise({batch, size, size, 3}, backend);
  std::vector<int32_t> numbers(batch);
  for (int32_t i = 0; i < batch; ++i) numbers[i] = i % classes;
  const Tensor labels = Tensor::from_indices(numbers, {batch}, backend);
  return [trunk, classifier, adam, images, labels] {
    cross_entropy(classifier(trunk->features(images, {}).pooled), labels).backward();
    adam->step();
  };
}

BenchmarkStep backbone_step(const ResNetLayout& layout, int64_t batch, int64_t size, Backend& backend,
                            Precision precision) {
  return backbone_step(ResNet(Scope::random(0), layout), batch, size, backend, precision);
}

BenchmarkStep finetune_step(const ResNetLayout& layout, int64_t batch, int64_t size, Backend& backend) {
  return finetune_step(std::make_shared<ResNet>(Scope::random(0, backend), layout), batch, size);
}

BenchmarkStep loss_step(int64_t batch, int64_t width, Backend& backend) {
  return [features = noise({batch, width}, backend), z = noise({batch, 2}, backend).as_parameter()] {
    kl_divergence(gaussian_affinities(features), student_t_affinities(z)).backward();
    z.clear_grad();
  };
}

double median_seconds(const BenchmarkStep& step, Backend& backend, double seconds) {
  const BenchmarkStep replayed = backend.replayable(step);
  const auto seconds_for = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) replayed();
    backend.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_for(1);
  // Short steps are timed ten at a time, so that waiting for a GPU's queue is not what gets measured.
  const int calls = seconds_for(1) < 0.05 ? 10 : 1;
  std::vector<double> rounds;
  double spent = 0;
  while (rounds.size() < 3 || spent < seconds) spent += rounds.emplace_back(seconds_for(calls));
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2] / calls;
}

}  // namespace dren
