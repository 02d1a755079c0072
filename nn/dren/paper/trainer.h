#pragma once

#include <dren/nn/dren/paper/network.h>
#include <dren/nn/dren/recipe.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/resnet.h>

namespace dren {

/// The paper's protocol: Adam at a constant rate, keeping the epoch that does best on the validation set.
class PaperTrainer {
 public:
  /// A trunk that learns together with the head.
  struct Finetuned {
    ResNet trunk;
    /// The trunk's input for some samples: their random views in an epoch, or with no epoch their test views.
    std::function<Tensor(std::span<const int32_t> rows, std::optional<int64_t> epoch)> images;
  };

  /// Trains `network` in place, on its back end. `data` must outlive the trainer.
  PaperTrainer(PaperNetwork network, const TrainingSet& data, Settings settings,
               std::optional<Finetuned> finetuned = {});
  PaperTrainer(const PaperTrainer&) = delete;
  PaperTrainer& operator=(const PaperTrainer&) = delete;

  /// Runs the epochs that are left, calling `after_epoch` after each, and leaves the best epoch's weights in the
  /// network and the trunk. Throws Diverged if the loss stops being finite.
  void train(const Progress& progress = {}, const std::function<void()>& after_epoch = {});

  const std::vector<Epoch>& history() const { return history_; }

  /// One step of Adam on a batch that is on any back end.
  void step(const Features& inputs, const Tensor& labels);
  /// The mean losses of the samples stepped on since the last call.
  Epoch take_losses();

  /// All that another trainer needs in order to carry on from the last epoch, to the same bits.
  NamedTensors checkpoint() const;
  void resume(const NamedTensors& checkpoint);

 private:
  /// A training step for batches of one size, with the tensors that it reads.
  struct Step {
    Features on_host;  ///< The same arrays as `inputs` if the back end is the CPU, so that a batch needs no copy there.
    Features inputs;
    Tensor labels;
    std::function<void()> run;
  };

  Features inputs(std::span<const int32_t> rows, std::optional<int64_t> epoch, const Features& room = {}) const;
  PaperNetwork::Outputs model(const Features& inputs) const;
  void learn(const Features& inputs, const Tensor& labels);

  Epoch run_epoch(const Progress& progress);
  float validation_accuracy() const;
  void set_training(bool training) const;
  NamedTensors weights() const;

  PaperNetwork network_;
  const TrainingSet& data_;
  Settings settings_;
  std::optional<Finetuned> finetuned_;
  Adam adam_;
  std::map<int64_t, Step> steps_;
  Tensor cross_entropy_sum_, divergence_sum_;  ///< Kept on the back end, so that no step waits for the host.
  int64_t samples_summed_ = 0;
  std::vector<Epoch> history_;
  NamedTensors best_;
};

/// A trained network as a head, with its confidence calibrated on the validation set.
std::shared_ptr<const Head> calibrated_head(const PaperNetwork& network, const TrainingSet& data,
                                            const Settings& settings);

}  // namespace dren
