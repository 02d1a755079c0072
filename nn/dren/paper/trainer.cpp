#include <dren/engine/ops.h>
#include <dren/nn/dren/paper/trainer.h>
#include <dren/nn/dren/trunk.h>
#include <dren/nn/neighbours/scores.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr uint64_t shuffling = 0x5f;  // Sets this stream apart from others with the same seed.

std::vector<ParameterGroup> parameter_groups(const PaperNetwork& network, const Settings& settings,
                                             const std::optional<PaperTrainer::Finetuned>& finetuned) {
  std::vector<ParameterGroup> groups = {{with_prefix("head", network.parameters()), static_cast<float>(settings.rate)}};
  if (finetuned) {
    groups.push_back({with_prefix("trunk", finetuned->trunk.parameters()), static_cast<float>(settings.trunk_rate)});
  }
  return groups;
}

Tensor room_for(const Tensor& tensor, Backend& backend) {
  return tensor.defined() ? Tensor::empty(tensor.shape(), backend, tensor.element()) : Tensor();
}

}  // namespace

PaperTrainer::PaperTrainer(PaperNetwork network, const TrainingSet& data, Settings settings,
                           std::optional<Finetuned> finetuned)
    : network_(std::move(network)),
      data_(data),
      settings_(std::move(settings)),
      finetuned_(std::move(finetuned)),
      adam_(parameter_groups(network_, settings_, finetuned_)),
      cross_entropy_sum_(Tensor::zeros({}, network_.backend())),
      divergence_sum_(Tensor::zeros({}, network_.backend())) {
  if (settings_.epochs == 0) settings_.epochs = Settings::paper().epochs;
}

/// One step of the method.
void PaperTrainer::learn(const Features& inputs, const Tensor& labels) {
  const double lambda = settings_.lambda;
  const Divergence divergence = divergence_of(settings_);

  const auto [features, z, logits] = model(inputs);
  const Tensor p = gaussian_affinities(features.detach(), settings_.perplexity);
  const Tensor classification = cross_entropy(logits, labels);
  const Tensor regulation = divergence(p, student_t_affinities(z, settings_.nu));
  const Tensor loss = (1 - lambda) * classification + lambda * regulation;
  loss.backward();
  adam_.step();

  cross_entropy_sum_.assign(cross_entropy_sum_ + classification.detach() * labels.size(0));
  divergence_sum_.assign(divergence_sum_ + regulation.detach() * labels.size(0));
}

/// In a fine-tune the only input is the images, which stand in the place of the map.
Features PaperTrainer::inputs(std::span<const int32_t> rows, std::optional<int64_t> epoch, const Features& room) const {
  if (finetuned_) return {.map = finetuned_->images(rows, epoch)};
  return epoch ? data_.features.training_view(rows, *epoch, room) : data_.features.test_view(rows);
}

PaperNetwork::Outputs PaperTrainer::model(const Features& inputs) const {
  if (!finetuned_) return network_(inputs);
  const std::vector<Tensor> outputs = finetuned_->trunk(inputs.map, trunk_outputs(paper_recipe().request(settings_)));
  return network_({outputs.back(), settings_.histogram ? outputs.front() : Tensor()});
}

/// A replayed step reads the same tensors every time, so each batch is copied into them.
void PaperTrainer::step(const Features& inputs, const Tensor& labels) {
  Step& step = steps_[labels.size(0)];
  if (!step.run) {
    Backend& backend = network_.backend();
    step.on_host = {room_for(inputs.averages, cpu()), room_for(inputs.map, cpu())};
    step.inputs = step.on_host.to(backend);
    step.labels = room_for(labels, backend);
    step.run = backend.replayable([this, &step] { learn(step.inputs, step.labels); });
  }
  if (inputs.averages.defined()) step.inputs.averages.assign(inputs.averages);
  if (inputs.map.defined()) step.inputs.map.assign(inputs.map);
  step.labels.assign(labels);
  step.run();
  samples_summed_ += labels.size(0);
}

Epoch PaperTrainer::take_losses() {
  const float count = std::exchange(samples_summed_, 0);
  Epoch means = {.cross_entropy = cross_entropy_sum_.item() / count, .divergence = divergence_sum_.item() / count};
  means.loss = (1 - settings_.lambda) * means.cross_entropy + settings_.lambda * means.divergence;
  cross_entropy_sum_.assign(Tensor::zeros({}));
  divergence_sum_.assign(Tensor::zeros({}));
  return means;
}

Epoch PaperTrainer::run_epoch(const Progress& progress) {
  const int64_t epoch = std::ssize(history_);
  const int64_t count = data_.train.size();
  std::vector<int32_t> order = first_rows(count);
  Random({shuffling, static_cast<uint64_t>(settings_.seed), static_cast<uint64_t>(epoch)}).shuffle(order);

  set_training(true);
  int64_t done = epoch * count;
  for_each_batch(order, settings_.batch, [&](std::span<const int32_t> batch) {
    progress.step("Training", done, settings_.epochs * count);
    std::vector<int32_t> rows;
    std::vector<int32_t> labels;
    for (const int32_t example : batch) {
      rows.push_back(data_.train.rows[example]);
      labels.push_back(data_.train.labels[example]);
    }
    step(inputs(rows, epoch, steps_[std::ssize(batch)].on_host), Tensor::from_indices(labels, {std::ssize(batch)}));
    done += std::ssize(batch);
  });
  set_training(false);

  Epoch result = take_losses();
  if (!std::isfinite(result.loss)) throw Diverged::in_epoch(epoch + 1);
  if (settings_.lambda < 1 && data_.classes > 0) result.validation_accuracy = validation_accuracy();
  return result;
}

float PaperTrainer::validation_accuracy() const {
  const NoGrad no_grad;
  std::vector<int32_t> predicted;
  for_each_batch(data_.validation.rows, settings_.batch, [&](std::span<const int32_t> rows) {
    const std::vector<int32_t> batch = most_likely(model(inputs(rows, {}).to(network_.backend())).logits);
    predicted.insert(predicted.end(), batch.begin(), batch.end());
  });
  return accuracy(predicted, data_.validation.labels);
}

void PaperTrainer::train(const Progress& progress, const std::function<void()>& after_epoch) {
  note_lowered_perplexity(settings_, data_.train.size(), progress);
  while (std::ssize(history_) < settings_.epochs) {
    const Epoch latest = run_epoch(progress);
    // The later of two equals wins, and so does the last epoch when there is no accuracy to compare (NaN).
    const auto is_better = [&](const Epoch& other) { return other.validation_accuracy > latest.validation_accuracy; };
    if (std::ranges::none_of(history_, is_better)) best_ = copy_of(weights());
    history_.push_back(latest);
    if (after_epoch) after_epoch();
  }
  assign_all(weights(), best_);
  set_training(false);
}

void PaperTrainer::set_training(bool training) const {
  network_.set_training(training);
  if (finetuned_) finetuned_->trunk.set_training(training);
}

NamedTensors PaperTrainer::weights() const {
  NamedTensors all = with_prefix("head", network_.state());
  if (finetuned_) all.merge(with_prefix("trunk", finetuned_->trunk.state()));
  return all;
}

NamedTensors PaperTrainer::checkpoint() const {
  std::vector<float> history;
  for (const Epoch& epoch : history_) {
    history.insert(history.end(), {epoch.loss, epoch.cross_entropy, epoch.divergence, epoch.validation_accuracy});
  }
  NamedTensors all = {{"history", Tensor::from(history, {std::ssize(history_), 4})}};
  all.merge(with_prefix("latest", weights()));
  all.merge(with_prefix("best", best_));
  all.merge(with_prefix("adam", adam_.state()));
  return all;
}

void PaperTrainer::resume(const NamedTensors& checkpoint) {
  require(checkpoint.contains("history"), "it has no history");
  assign_all(weights(), without_prefix("latest", checkpoint));
  adam_.load(without_prefix("adam", checkpoint));
  best_ = without_prefix("best", checkpoint);
  const std::vector<float> history = checkpoint.at("history").values();
  history_.clear();
  for (size_t i = 0; i + 3 < history.size(); i += 4) {
    history_.push_back({history[i], history[i + 1], history[i + 2], history[i + 3]});
  }
}

}  // namespace dren
