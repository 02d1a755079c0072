#include <dren/engine/ops.h>
#include <dren/nn/dren/sweep/outcome.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/neighbours/tsne.h>

namespace dren {
namespace {

constexpr int64_t voters = 3;
/// Enough to show a map's shape, and few enough for six maps in one light figure.
constexpr int64_t drawn_points = 1500;

struct LabelledMap {
  Tensor z;
  std::vector<int32_t> labels;
};

double knn_accuracy(const LabelledMap& known, const LabelledMap& queries) {
  return accuracy(knn_classify(known.z, known.labels, queries.z, voters), queries.labels);
}

void add_points(const LabelledMap& map, bool test, std::vector<MapPoint>& points) {
  const std::vector<float> z = map.z.values();
  const int64_t dim = map.z.size(1);
  for (const int32_t row : sample_indices(map.z.size(0), drawn_points, 0)) {
    points.push_back({z[row * dim], z[row * dim + 1], map.labels[row], test});
  }
}

/// The part of the scoring that is the same for every method.
Outcome outcome_of(const Trial& trial, const LabelledMap& known, const Tensor& test_z, const Fold& fold,
                   uint64_t seed) {
  const LabelledMap test = {test_z, fold.test.labels};
  const Tensor features = fold.training.features.embeddings(fold.test.rows);
  Outcome outcome{.trial = trial};
  outcome.scores.knn_accuracy = knn_accuracy(known, test);
  outcome.scores.trustworthiness = trustworthiness(features, test_z, 10, seed).value;
  if (trial.dim == 2 || trial.dim == 3) {
    add_points(known, false, outcome.points);
    add_points(test, true, outcome.points);
  }
  return outcome;
}

Outcome run_tsne(const Trial& trial, uint64_t seed, const Fold& fold, Backend& backend) {
  const FeatureSet& features = fold.training.features;
  const Examples known = fold.training.train + fold.training.validation;
  const TsneBaseline baseline =
      tsne_baseline(features.embeddings(known.rows).to(backend), known.labels, features.embeddings(fold.test.rows),
                    voters, {.dim = trial.dim, .seed = seed});
  return outcome_of(trial, {baseline.map.z, baseline.labels}, baseline.placed, fold, seed);
}

Outcome run_head(const Trial& trial, const Settings& settings, const Fold& fold, Backend& backend) {
  const auto& [features, train, validation, classes, checkpoint] = fold.training;
  const Recipe& recipe = recipe_of(settings);
  // A validation set that has been learned from could not choose lambda.
  const TrainingSet data = {features, train, recipe.learns_from_validation ? Examples{} : validation, classes};
  const TrainedHead trained = recipe.train(data, settings, backend, {});

  const Examples known = train + validation;
  const Tensor known_z = place(*trained.head, features, known.rows, backend).z;
  const Placement test = place(*trained.head, features, fold.test.rows, backend);
  Outcome outcome = outcome_of(trial, {known_z, known.labels}, test.z, fold, settings.seed);
  outcome.scores.validation_knn_accuracy =
      knn_accuracy({slice(known_z, 0, 0, train.size()), train.labels},
                   {slice(known_z, 0, train.size(), known.size()), validation.labels});
  if (test.probabilities.defined()) {
    outcome.scores.accuracy = accuracy(most_likely(test.probabilities), fold.test.labels);
  }
  return outcome;
}

}  // namespace

Outcome run_trial(const Trial& trial, const Settings& common, const Fold& fold, Backend& backend) {
  return trial.method == "tsne" ? run_tsne(trial, common.seed, fold, backend)
                                : run_head(trial, trial.settings(common), fold, backend);
}

}  // namespace dren
