#pragma once

// The three pieces of work that nearly all of dren's time goes to, on random weights and inputs, ready to be timed.

#include <dren/nn/resnet.h>

#include <functional>

namespace dren {

/// Does one batch's work each time that it is called.
using BenchmarkStep = std::function<void()>;

/// The frozen trunk, from `batch` square images of `size` pixels to their last maps and embeddings.
BenchmarkStep backbone_step(const Trunk& trunk, int64_t batch, int64_t size, Backend& backend, Precision precision);

/// Forward, backward and Adam over every weight of the trunk and of a classifier for 47 classes, on the trunk's back
/// end.
BenchmarkStep finetune_step(const std::shared_ptr<const Trunk>& trunk, int64_t batch, int64_t size);

// The same for a new ResNet.
BenchmarkStep backbone_step(const ResNetLayout& layout, int64_t batch, int64_t size, Backend& backend,
                            Precision precision);
BenchmarkStep finetune_step(const ResNetLayout& layout, int64_t batch, int64_t size, Backend& backend);

/// P from `batch` rows of `width` features, Q from a 2-D map, their KL divergence and its gradient.
BenchmarkStep loss_step(int64_t batch, int64_t width, Backend& backend);

/// The median time of a step, replayed as in training. After a warm-up it runs for `seconds`, and at least three times.
double median_seconds(const BenchmarkStep& step, Backend& backend, double seconds);

}  // namespace dren
