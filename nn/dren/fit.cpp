#include <dren/engine/ops.h>
#include <dren/nn/dren/backbones.h>
#include <dren/nn/dren/extraction.h>
#include <dren/nn/dren/model.h>
#include <dren/nn/neighbours/scores.h>

#include <cmath>

namespace dren {
namespace {

/// The settings as a model keeps them. Models get passed on, so they name a weight file but not where it was.
Settings resolved(Settings settings, const Workload& workload) {
  settings.backbone = workload.backbone;
  const std::filesystem::path weights = weights_source(settings);
  const std::filesystem::path name = (weights.has_filename() ? weights : weights.parent_path()).filename();
  settings.weights = std::filesystem::exists(weights) ? name : weights;
  return settings;
}

/// Where a head puts the samples that it learned from: as if they were new, if the recipe can say that.
struct TrainingPlaces {
  Placement placed;  ///< Without the probabilities, which may be too many to hold.
  std::vector<float> confidence, confidence_without_group;  ///< Empty unless they are held-out.
};

TrainingPlaces training_places(const TrainedHead& trained, const FeatureSet& features, Rows rows, Backend& backend,
                               const Progress& progress) {
  TrainingPlaces result;
  std::vector<Tensor> outward;
  int64_t done = 0;
  result.placed.z = stack_batches(rows, [&](Rows batch) {
    progress.step("Placing the training set", done += std::ssize(batch), std::ssize(rows));
    if (!trained.place_held_out) return (*trained.head)(features.read(batch).to(backend)).z;
    const Placement placed = trained.place_held_out(batch);
    if (placed.probabilities.defined()) {
      append(result.confidence, max(placed.probabilities, 1).values());
      append(result.confidence_without_group, max(softmax(trained.logits_without_group(batch)), 1).values());
    }
    if (placed.outward.defined()) outward.push_back(placed.outward);
    return placed.z;
  });
  if (!outward.empty()) result.placed.outward = concatenate(outward, 0);
  return result;
}

/// A head alone is too small for an accelerator. One that is trained there with its trunk comes back afterwards.
TrainedHead train_head(const TrainingSet& data, const Settings& settings, const Resources& resources) {
  const Recipe& recipe = recipe_of(settings);
  const ImageSource* images = settings.finetune ? data.features.source() : nullptr;
  constexpr int passes = 3;  // Forward, and back for the inputs and for the weights.
  TrainedHead trained;
  resources.run(
      images != nullptr ? passes * images->extractor->flops() * images->draws_in_all : 0, [&](Backend& backend) {
        trained = recipe.train(data, settings, backend, resources.progress);
        if (&backend == resources.backend) return;
        trained.head =
            recipe.load(trained.head->state(), data.features.shape(), data.classes, settings, *resources.backend);
      });
  return trained;
}

}  // namespace

Model fit(const Workload& workload, const Fold& fold, const Settings& settings, const Resources& resources) {
  Backend& backend = *resources.backend;
  const Settings kept = resolved(settings, workload);
  TrainingSet data = fold.training;
  data.checkpoint = resources.checkpoint;
  const TrainedHead trained = train_head(data, kept, resources);

  const FeatureSet& features = trained.trunk ? trained.features : workload.features;
  const Examples seen = data.train + data.validation;
  const auto [placed, confidence, confidence_without_group] =
      training_places(trained, features, seen.rows, backend, resources.progress);
  const auto [novelty, scores] =
      Novelty::fit(features, {seen, confidence, confidence_without_group, trained.trunk ? data.train.size() : 0},
                   fold.seed, backend, resources.progress);

  TrainingMap map = {novelty.moved_out(placed, Tensor::from(scores, {seen.size()}, backend)).to(cpu()), scores,
                     seen.labels};
  if (!std::isfinite(sum(map.z).item())) throw Error("the map is not finite, so nothing was saved; try a lower --rate");
  for (const int32_t row : seen.rows) map.contents.push_back(workload.data.items[row].summary.content);
  const Examples sample = seen.at(sample_indices(seen.size(), quadratic_limit, fold.seed));
  map.sample_features = features.embeddings(sample.rows);
  map.sample_labels = sample.labels;

  return {{.settings = kept,
           .classes = fold.classes,
           .input = {workload.data.columns, workload.data.headings},
           .trunk = trained.trunk ? trained.trunk : workload.trunk,
           .range = workload.preprocessing.range,
           .least_span = workload.least_span,
           .head = trained.head,
           .novelty = std::make_shared<Novelty>(novelty),
           .training = std::move(map),
           .history = trained.history,
           .validation_accuracy = trained.validation_accuracy},
          resources};
}

}  // namespace dren
