#include <dren/engine/ops.h>
#include <dren/nn/dren/run/run.h>
#include <dren/nn/dren/trunk.h>

#include <cmath>

namespace dren {
namespace {

/// Models get passed on, so they name a weight file but not where it was.
Settings without_paths(Settings settings) {
  const std::filesystem::path weights = weights_source(settings);
  const std::filesystem::path name = (weights.has_filename() ? weights : weights.parent_path()).filename();
  settings.weights = std::filesystem::exists(weights) ? name : weights;
  return settings;
}

TrainingMap training_map(const Workload& workload, const Examples& seen, const Head& head, uint64_t seed,
                         Backend& backend) {
  TrainingMap map = {place(head, workload.features, seen.rows, backend).z, seen.labels};
  if (!std::isfinite(sum(map.z).item())) throw Error("the map is not finite, so nothing was saved; try a lower --rate");
  for (const int32_t row : seen.rows) map.contents.push_back(workload.data.items[row].summary.content);
  std::vector<int32_t> sample;
  for (const int32_t example : sample_indices(seen.size(), quadratic_limit, seed)) {
    sample.push_back(seen.rows[example]);
    map.sample_labels.push_back(seen.labels[example]);
  }
  map.sample_features = workload.features.last_block(sample);
  return map;
}

}  // namespace

std::vector<Split> Run::splits() const {
  std::vector<Split> sides(workload.data.size(), Split::none);
  // The anchored recipe cross-validates, and then learns from the validation set like the rest.
  const Split validation = model.settings().recipe == "paper" ? Split::validation : Split::train;
  for (const int64_t item : partition.train) sides[item] = Split::train;
  for (const int64_t item : partition.validation) sides[item] = validation;
  for (const int64_t item : partition.test) sides[item] = Split::test;
  return sides;
}

Run train(Dataset data, const Settings& settings, const Resources& resources) {
  return train(open_workload(std::move(data), settings, resources), settings, resources, {});
}

Run train(Workload workload, const Settings& settings, const Resources& resources, const Checkpoint& checkpoint) {
  Backend& backend = *resources.backend;
  const Progress& progress = resources.progress;
  make_fold(workload, settings);  // So that a split that cannot work costs no pass through the trunk.
  if (settings.finetune) {
    inspect_workload(workload, settings, resources);
  } else {
    extract_features(workload, settings, resources);
  }
  Fold fold = make_fold(workload, settings, progress);
  const TrainedHead trained = settings.finetune ? finetune(workload, fold.training, settings, resources, checkpoint)
                                                : recipe_of(settings).train(fold.training, settings, backend, progress);

  const FeatureSet features = workload.features;
  const Examples seen = fold.training.train + fold.training.validation;
  const Model model(
      {without_paths(settings), fold.partition.classes, features.shape(), workload.trunk, workload.preprocessing.range,
       trained.head, std::make_shared<Novelty>(Novelty::fit(features, seen, settings.seed, backend)),
       training_map(workload, seen, *trained.head, settings.seed, backend)},
      backend, resources.precision);
  Run run = {std::move(workload), std::move(fold.partition), model, trained.history,
             model.predict_all(features, {.progress = progress})};
  for (const Epoch& epoch : run.history)
    run.validation_accuracy = std::fmax(run.validation_accuracy, epoch.validation_accuracy);
  run.suspects = rank_suspects(features, seen, fold.training.classes, settings.seed, backend);
  if (fold.test.size() > 0) {
    run.held_out = {rows_of(run.predictions.z, fold.test.rows), features.last_block(fold.test.rows), fold.test.labels};
  }
  run.test = score(model, run.predictions, fold.test, run.held_out);
  return run;
}

}  // namespace dren
