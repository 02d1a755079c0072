#include <dren/engine/autograd.h>
#include <dren/engine/ops.h>
#include <dren/nn/training.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t epoch_values = 4;  ///< The members of an Epoch.

class Trainer {
 public:
  Trainer(const Training& training, Optimiser& optimiser)
      : training_(training),
        optimiser_(optimiser),
        backend_(training.modules.begin()->second.backend()),
        sums_(Tensor::zeros({3}, backend_)) {
    for (const auto& [name, module] : training.modules) weights_.merge(with_prefix(name, module.state()));
  }

  std::vector<Epoch> run() {
    if (training_.checkpoint.load) resume(training_.checkpoint.load());
    using Clock = std::chrono::steady_clock;
    Clock::time_point next_save = Clock::now();
    while (std::ssize(history_) < training_.epochs) {
      Epoch latest = run_epoch(std::ssize(history_));
      if (training_.validate) {
        const NoGrad no_grad;
        latest.validation_accuracy = training_.validate();
        // No epoch is better than one whose accuracy is NaN, so with nothing to validate on the last one wins.
        const auto is_better = [&](const Epoch& epoch) {
          return epoch.validation_accuracy > latest.validation_accuracy;
        };
        if (std::ranges::none_of(history_, is_better)) best_ = copy_of(weights_);
      }
      history_.push_back(latest);
      if (training_.checkpoint.save && Clock::now() >= next_save) {
        training_.checkpoint.save(checkpoint());
        next_save = Clock::now() + training_.checkpoint.interval;
      }
    }
    if (!best_.empty()) assign_all(weights_, best_);
    set_training(false);
    return history_;
  }

 private:
  /// A recording of the step for batches of one size, with the tensors that it reads.
  struct Replay {
    Batch inputs;
    std::function<void()> run;
  };

  void learn(const Batch& batch) {
    const Loss loss = training_.loss(batch);
    loss.total.backward();
    optimiser_.step();
    // The sums stay on the back end, so that no step waits for the host.
    const auto term = [&](const Tensor& value) {
      return value.defined() ? value.viewed_as({1}) : Tensor::zeros({1}, backend_);
    };
    const Tensor terms = concatenate({term(loss.total), term(loss.cross_entropy), term(loss.divergence)}, 0);
    sums_.assign(sums_ + terms * batch.front().size(0));
  }

  void step(const Batch& batch) {
    if (&backend_ == &cpu()) return learn(batch);  // It gains nothing from a replay, and saves copying the batch.
    Replay& replay = replays_[batch.front().size(0)];
    if (!replay.run) {
      for (const Tensor& part : batch) {
        replay.inputs.push_back(part.defined() ? Tensor::empty(part.shape(), backend_, part.element()) : Tensor());
      }
      replay.run = backend_.replayable([this, &replay] { learn(replay.inputs); });
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      if (batch[i].defined()) replay.inputs[i].assign(batch[i]);
    }
    replay.run();
  }

  Epoch run_epoch(int64_t epoch) {
    const int64_t total = training_.epochs * training_.steps;
    int64_t samples = 0;
    sums_.assign(Tensor::zeros({3}));
    set_training(true);
    for (int64_t i = 0; i < training_.steps; ++i) {
      const int64_t done = epoch * training_.steps + i;
      training_.progress.step(training_.stage, done, total);
      if (training_.schedule) optimiser_.set_rate_factor(training_.schedule((done + 0.5F) / total));
      const Batch batch = training_.batch(epoch, i);
      step(batch);
      samples += batch.front().size(0);
    }
    set_training(false);
    const std::vector<float> means = (sums_ / samples).values();
    if (!std::isfinite(means[0])) {
      throw Diverged(text("the loss stopped being finite in epoch ", epoch + 1, "; try a lower --rate"));
    }
    return {means[0], means[1], means[2]};
  }

  void set_training(bool training) const {
    for (const auto& [name, module] : training_.modules) module.set_training(training);
  }

  NamedTensors checkpoint() const {
    std::vector<float> history;
    for (const Epoch& epoch : history_) {
      history.insert(history.end(), {epoch.loss, epoch.cross_entropy, epoch.divergence, epoch.validation_accuracy});
    }
    NamedTensors all = {{"history", Tensor::from(history, {std::ssize(history_), epoch_values})}};
    all.merge(with_prefix("latest", weights_));
    all.merge(with_prefix("best", best_));
    all.merge(with_prefix("adam", optimiser_.state()));
    return all;
  }

  void resume(const NamedTensors& checkpoint) {
    if (checkpoint.empty()) return;
    require(checkpoint.contains("history"), "checkpoint: it has no history");
    assign_all(weights_, without_prefix("latest", checkpoint));
    optimiser_.load(without_prefix("adam", checkpoint));
    best_ = without_prefix("best", checkpoint);
    const std::vector<float> history = checkpoint.at("history").values();
    for (size_t i = 0; i + epoch_values <= history.size(); i += epoch_values) {
      history_.push_back({history[i], history[i + 1], history[i + 2], history[i + 3]});
    }
    training_.progress.note("Resuming after epoch ", history_.size(), ".");
  }

  const Training& training_;
  Optimiser& optimiser_;
  Backend& backend_;
  NamedTensors weights_, best_;
  Tensor sums_;
  std::map<int64_t, Replay> replays_;
  std::vector<Epoch> history_;
};

}  // namespace

std::vector<Epoch> run_training(const Training& training, Optimiser& optimiser) {
  require(!training.modules.empty() && training.steps > 0, "run_training: it needs a module, and a step in each epoch");
  return Trainer(training, optimiser).run();
}

Rows ShuffledBatches::rows(int64_t epoch, int64_t step) {
  constexpr uint64_t shuffling = 0x5f;  // Sets this stream apart from others with the same seed.
  if (epoch != epoch_) {
    order_ = first_rows(count_);
    Random({shuffling, seed_, static_cast<uint64_t>(epoch)}).shuffle(order_);
    epoch_ = epoch;
  }
  return Rows(order_).subspan(step * size_, std::min(size_, count_ - step * size_));
}

}  // namespace dren
