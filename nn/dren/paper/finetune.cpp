#include <dren/data/io/files.h>
#include <dren/nn/dren/paper/finetune.h>
#include <dren/nn/dren/paper/trainer.h>
#include <dren/nn/dren/trunk.h>
#include <dren/weights/safetensors.h>

#include <algorithm>

namespace dren {
namespace {

void resume(PaperTrainer& trainer, const Checkpoint& checkpoint, const Progress& progress) {
  if (!std::filesystem::exists(checkpoint.file)) return;
  if (read_safetensors_metadata(checkpoint.file) != checkpoint.identity) return;
  const NamedTensors saved = read_safetensors(checkpoint.file).tensors;
  naming_file(checkpoint.file, [&] { trainer.resume(saved); });
  progress.note("Resuming after epoch ", trainer.history().size(), ".");
}

}  // namespace

int64_t finetune_memory(const ResNet& trunk, int64_t size, int64_t batch) {
  // Each weight has a gradient, two moments, the best epoch's copy and, for a moment, a transformed one.
  constexpr int64_t copies_of_weights = 8;
  // The backward pass needs each step's output before and after batch norm, and room for gradients besides.
  constexpr int64_t copies_of_maps = 3;
  int64_t weights = 0;
  int64_t maps = 0;
  for (const auto& [name, tensor] : trunk.parameters()) weights += tensor.count();
  for (const PlanValue& value : trunk.freeze(size, size).values()) maps += value.count();
  return (copies_of_weights * weights + copies_of_maps * maps * batch) * static_cast<int64_t>(sizeof(float));
}

void require_finetune_fits(const ResNet& trunk, int64_t size, int64_t batch, int64_t free) {
  const int64_t needed = finetune_memory(trunk, size, batch);
  if (needed <= free) return;
  const int64_t fixed = finetune_memory(trunk, size, 0);
  // A tenth is held back, so that the advice still holds when the next run finds a little less.
  const int64_t fitting = (free - free / 10 - fixed) / ((needed - fixed) / batch);
  throw InputError(text("--batch: fine-tuning on ", batch, " images at a time needs about ", needed >> 20,
                        " MB of memory, and ", free >> 20, " MB are free; ",
                        fitting >= 2 ? text("--batch ", fitting, " fits") : "no batch fits, so leave out --finetune"));
}

TrainedHead finetune(Workload& workload, TrainingSet& training, const Settings& settings, const Resources& resources,
                     const Checkpoint& checkpoint) {
  Backend& backend = *resources.backend;
  require_finetune_fits(*workload.trunk, settings.size, std::min(settings.batch, training.train.size()),
                        backend.free_memory());

  const ResNet trunk = saved_trunk(workload.trunk->state(), settings.backbone, backend);
  const PaperNetwork network(Scope::random(settings.seed, backend), feature_shape(trunk.layout(), settings),
                             training.classes, settings);
  std::vector<Epoch> history;
  {
    const auto images = [&](std::span<const int32_t> rows, std::optional<int64_t> epoch) {
      return trunk_input(0, std::ssize(rows), settings.size,
                         [&](int64_t i) { return workload.view(rows[i], epoch, settings.seed); });
    };
    PaperTrainer trainer(network, training, settings, PaperTrainer::Finetuned{trunk, images});
    resume(trainer, checkpoint, resources.progress);
    trainer.train(resources.progress, [&] {
      if (!checkpoint.file.empty()) write_safetensors(checkpoint.file, trainer.checkpoint(), checkpoint.identity);
    });
    history = trainer.history();
  }

  workload.trunk = saved_trunk(trunk.state(), settings.backbone);
  workload.weights = digest_of(workload.trunk->state());
  Resources uncached = resources;  // No other run would have these weights.
  uncached.cache.clear();
  extract_features(workload, settings, uncached);
  training.features = workload.features;
  return {calibrated_head(network, training, settings), history};
}

}  // namespace dren
