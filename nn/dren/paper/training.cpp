#include <dren/engine/ops.h>
#include <dren/nn/dren/extraction.h>
#include <dren/nn/dren/paper/training.h>
#include <dren/nn/neighbours/scores.h>

namespace dren {

Loss paper_loss(const PaperNetwork::Outputs& outputs, const Tensor& labels, const Settings& settings) {
  const double lambda = settings.lambda;
  const Divergence divergence = divergence_of(settings);

  const auto& [features, z, logits] = outputs;
  const Tensor p = gaussian_affinities(features.detach(), settings.perplexity);
  const Tensor classification = cross_entropy(logits, labels);
  const Tensor regulation = divergence(p, student_t_affinities(z, settings.nu));
  return {(1 - lambda) * classification + lambda * regulation, classification, regulation};
}

std::vector<Epoch> train_network(const PaperNetwork& network, const Trunk* trunk, const TrainingSet& data,
                                 const Settings& settings, const Progress& progress) {
  const FeatureSet& features = data.features;
  const FeatureRequest request = paper_recipe().input(settings).request;

  // A batch is the labels, and then either the images or their pooled features and maps. Without an epoch it holds test
  // views.
  const auto read = [&](const Examples& examples, std::optional<int64_t> epoch) -> Batch {
    const Tensor labels = index_tensor(examples.labels);
    if (trunk != nullptr) return {labels, features.source()->input(examples.rows, epoch, network.backend())};
    const int64_t view = epoch.value_or(0) % features.views();
    const auto [pooled, map] = epoch && features.source() != nullptr
                                   ? features.source()->features(examples.rows, *epoch)
                               : settings.histogram ? features.read(examples.rows, view)
                                                    : Features{features.pooled(examples.rows, view)};
    return {labels, pooled, map};
  };
  const auto model = [&](const Batch& batch) {
    Backend& backend = network.backend();
    return network(trunk != nullptr ? trunk->features(batch[1].to(backend), request)
                                    : Features{batch[1], batch[2]}.to(backend));
  };

  ShuffledBatches batches(data.train.size(), settings.batch, settings.seed);
  Training training = {
      .modules = {{"head", network}},
      .epochs = settings.epochs > 0 ? settings.epochs : Settings::paper().epochs,
      .steps = batches.steps(),
      .batch = [&](int64_t epoch, int64_t step) { return read(data.train.at(batches.rows(epoch, step)), epoch); },
      .loss = [&](const Batch& batch) { return paper_loss(model(batch), batch[0], settings); },
      .progress = progress};
  if (settings.lambda < 1 && data.classes > 0) {
    training.validate = [&] {
      std::vector<int32_t> predicted;
      for_each_batch(first_rows(data.validation.size()), settings.batch, [&](Rows positions) {
        append(predicted, most_likely(model(read(data.validation.at(positions), {})).logits));
      });
      return static_cast<float>(accuracy(predicted, data.validation.labels));
    };
  }
  std::vector<ParameterGroup> groups = {{with_prefix("head", network.parameters()), static_cast<float>(settings.rate)}};
  if (trunk != nullptr) {
    training.modules.emplace("trunk", *trunk);
    training.checkpoint = data.checkpoint;
    groups.push_back({with_prefix("trunk", trunk->parameters()), static_cast<float>(settings.trunk_rate)});
  }
  note_lowered_perplexity(settings, data.train.size(), progress);
  Adam adam(groups);
  return run_training(training, adam);
}

int64_t finetune_memory(const Trunk& trunk, int64_t size, int64_t batch) {
  // Each weight has a gradient, two moments, the best epoch's copy and, for a moment, a transformed one.
  constexpr int64_t copies_of_weights = 8;
  // The backward pass needs each step's output before and after its normalisation, and their gradients.
  constexpr int64_t copies_of_maps = 3;
  int64_t weights = 0;
  int64_t maps = size * size * 3;
  for (const auto& [name, tensor] : trunk.parameters()) weights += tensor.count();
  if (const std::optional<FrozenNetwork> frozen = trunk.frozen(size, {})) {
    for (const PlanValue& value : frozen->values()) maps += value.count();
  }
  return (copies_of_weights * weights + copies_of_maps * maps * batch) * static_cast<int64_t>(sizeof(float));
}

void require_finetune_fits(const Trunk& trunk, int64_t size, int64_t batch, int64_t free) {
  const int64_t needed = finetune_memory(trunk, size, batch);
  if (needed <= free) return;
  const int64_t fixed = finetune_memory(trunk, size, 0);
  // A tenth is held back, so that the advice still holds when the next run finds a little less.
  const int64_t fitting = (free - free / 10 - fixed) / ((needed - fixed) / batch);
  throw InputError(text("--batch: fine-tuning on ", batch, " images at a time needs about ", needed >> 20,
                        " MB of memory, and ", free >> 20, " MB are free; ",
                        fitting >= 2 ? text("--batch ", fitting, " fits") : "no batch fits, so leave out --finetune"));
}

}  // namespace dren
