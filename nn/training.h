#pragma once

// The training loop:
//
//     ShuffledBatches batches(count, 32, seed);
//     run_training({.modules = {{"network", network}},
//                   .epochs = 10,
//                   .steps = batches.steps(),
//                   .batch = [&](int64_t epoch, int64_t step) { return read(batches.rows(epoch, step)); },
//                   .loss = [&](const Batch& batch) { return Loss{cross_entropy(network(batch[0]), batch[1])}; }},
//                  adam);

#include <dren/engine/progress.h>
#include <dren/nn/module.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/rows.h>

#include <chrono>
#include <limits>

namespace dren {

/// The inputs of one step, on any back end. The first has a row for each sample; later ones may be absent.
using Batch = std::vector<Tensor>;

struct Loss {
  Tensor total;                      ///< What is minimised.
  Tensor cross_entropy, divergence;  ///< Its terms, which are only recorded. They may be absent.
};

/// The means over one epoch's samples.
struct Epoch {
  float loss = 0, cross_entropy = 0, divergence = 0;
  float validation_accuracy = std::numeric_limits<float>::quiet_NaN();  ///< NaN where it is not measured.
};

/// Where training keeps all that it needs to carry on to the same bits. Both functions are optional.
struct Checkpoint {
  std::function<NamedTensors()> load;  ///< Gives no tensors if there is nothing to resume.
  std::function<void(const NamedTensors&)> save;
  /// It is saved after the first epoch, and then after each that ends at least so long after the last save.
  std::chrono::seconds interval{60};
};

struct Training {
  /// They are in training mode during steps, and in evaluation mode otherwise and afterwards.
  std::map<std::string, Module> modules;
  int64_t epochs = 1;
  int64_t steps = 1;  ///< In each epoch.
  std::function<Batch(int64_t epoch, int64_t step)> batch;
  /// A back end may replay it, so it must not upload or read a tensor's values: see Backend::replayable.
  std::function<Loss(const Batch& batch)> loss;

  // The rest are optional.
  /// The factor for the optimiser's rates, from the share of the training that is done.
  Schedule schedule;
  /// An accuracy, taken after each epoch. The modules end with the weights of the best epoch, or the last of equals.
  std::function<float()> validate;
  Checkpoint checkpoint;
  std::string stage = "Training";
  Progress progress;
};

/// The loss stopped being finite.
struct Diverged : Error {
  using Error::Error;
};

/// Returns the history of all epochs, those before a resumed checkpoint included.
std::vector<Epoch> run_training(const Training& training, Optimiser& optimiser);

/// Deals `count` samples into batches, in a new order for each epoch. The last batch may be smaller.
class ShuffledBatches {
 public:
  ShuffledBatches(int64_t count, int64_t size, uint64_t seed) : count_(count), size_(size), seed_(seed) {}

  int64_t steps() const { return (count_ + size_ - 1) / size_; }
  /// They stay valid until another epoch is asked for.
  Rows rows(int64_t epoch, int64_t step);

 private:
  int64_t count_, size_;
  uint64_t seed_;
  int64_t epoch_ = -1;
  std::vector<int32_t> order_;
};

}  // namespace dren
