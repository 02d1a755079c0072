#include <dren/engine/ops.h>
#include <dren/nn/dren/backbones.h>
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

TrainingMap training_map(const Dataset& data, const FeatureSet& features, const Examples& seen, const Head& head,
                         uint64_t seed, Backend& backend) {
  TrainingMap map = {place(head, features, seen.rows, backend).z, seen.labels};
  if (!std::isfinite(sum(map.z).item())) throw Error("the map is not finite, so nothing was saved; try a lower --rate");
  for (const int32_t row : seen.rows) map.contents.push_back(data.items[row].summary.content);
  const Examples sample = seen.at(sample_indices(seen.size(), quadratic_limit, seed));
  map.sample_features = features.embeddings(sample.rows);
  map.sample_labels = sample.labels;
  return map;
}

}  // namespace

Model fit(const Workload& workload, const Fold& fold, const Settings& settings, const Resources& resources) {
  Backend& backend = *resources.backend;
  const Settings kept = resolved(settings, workload);
  TrainingSet data = fold.training;
  data.checkpoint = resources.checkpoint;
  const TrainedHead trained = recipe_of(kept).train(data, kept, backend, resources.progress);

  const FeatureSet& features = trained.trunk ? trained.features : workload.features;
  const Examples seen = data.train + data.validation;
  return {{.settings = kept,
           .classes = fold.classes,
           .input = {workload.data.columns, workload.data.headings},
           .trunk = trained.trunk ? trained.trunk : workload.trunk,
           .range = workload.preprocessing.range,
           .least_span = workload.least_span,
           .head = trained.head,
           .novelty = std::make_shared<Novelty>(Novelty::fit(features, seen, fold.seed, backend)),
           .training = training_map(workload.data, features, seen, *trained.head, fold.seed, backend),
           .history = trained.history,
           .validation_accuracy = trained.validation_accuracy},
          backend,
          resources.precision};
}

}  // namespace dren
