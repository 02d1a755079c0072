#include <dren/nn/dren/run/scores.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/tsne.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace dren {
namespace {

struct Tally {
  double right = 0, count = 0;
};

/// The labelled samples' results, by `keys`.
std::map<int32_t, Tally> tally(std::span<const int32_t> predicted, std::span<const int32_t> labels,
                               std::span<const int32_t> keys) {
  std::map<int32_t, Tally> tallies;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == unlabelled) continue;
    tallies[keys[i]].right += predicted[i] == labels[i] ? 1 : 0;
    tallies[keys[i]].count += 1;
  }
  return tallies;
}

std::vector<Confusion> confusions(std::span<const int32_t> predicted, std::span<const int32_t> labels,
                                  const std::map<int32_t, Tally>& classes) {
  std::map<std::pair<int32_t, int32_t>, int64_t> counts;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] != unlabelled && predicted[i] != labels[i]) ++counts[{labels[i], predicted[i]}];
  }
  std::vector<Confusion> result;
  result.reserve(counts.size());
  for (const auto& [pair, count] : counts) {
    result.push_back({pair.first, pair.second, count, static_cast<int64_t>(classes.at(pair.first).count)});
  }
  std::ranges::stable_sort(result, std::greater(), &Confusion::count);
  return result;
}

/// The expected gap between confidence and accuracy, over 15 bins of confidence (Guo et al., 2017).
double calibration_error(std::span<const float> confidence, std::span<const int32_t> predicted,
                         std::span<const int32_t> labels) {
  constexpr int bins = 15;
  std::array<double, bins> gaps = {};
  int64_t count = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == unlabelled) continue;
    gaps[static_cast<size_t>(std::fmin(confidence[i] * bins, bins - 1))] +=
        confidence[i] - (predicted[i] == labels[i] ? 1 : 0);
    ++count;
  }
  double total = 0;
  for (const double gap : gaps) total += std::abs(gap);
  return total / count;
}

}  // namespace

double knn_accuracy(const Model& model, const HeldOut& samples, int64_t k) {
  return accuracy(knn_classify(model.training().z, model.training().labels, samples.z, k), samples.labels);
}

BaselineScore tsne_knn_accuracy(const Model& model, const HeldOut& samples, int64_t k, const Progress& progress,
                                Backend& backend) {
  const TrainingMap& training = model.training();
  require(
      training.sample_features.defined(),
      "--baseline tsne: it needs the training rows, which a table's model leaves in its run folder; name that folder");
  const TsneOptions options = {.dim = model.settings().dim, .seed = static_cast<uint64_t>(model.settings().seed)};
  const auto baseline = tsne_baseline(training.sample_features.to(backend), training.sample_labels, samples.features, k,
                                      options, progress);
  return {accuracy(baseline.predicted, samples.labels), baseline.map.divergence, std::ssize(baseline.map.rows)};
}

Interval accuracy_interval(std::span<const int32_t> predicted, const Examples& truth) {
  // A group that spans classes, as a sample letter of KTH-TIPS-2b does, is another object in each.
  std::map<std::pair<int32_t, int32_t>, int32_t> numbers;
  std::vector<int32_t> objects(truth.size());
  for (int64_t i = 0; i < truth.size(); ++i)
    objects[i] = numbers.try_emplace({truth.groups[i], truth.labels[i]}, numbers.size()).first->second;
  const std::map<int32_t, Tally> groups = tally(predicted, truth.labels, objects);
  if (groups.empty()) return {};
  const double p = accuracy(predicted, truth.labels);
  double count = 0;
  double spread = 0;
  for (const auto& [group, result] : groups) {
    count += result.count;
    spread += std::pow(result.right - p * result.count, 2);
  }
  const auto fewest = static_cast<double>(groups.size());
  const double n = spread > 0 ? std::clamp(p * (1 - p) * count * count / spread, fewest, count) : fewest;
  constexpr double z = 1.96;
  const double centre = (p + z * z / (2 * n)) / (1 + z * z / n);
  const double radius = z * std::sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n);
  return {std::clamp(centre - radius, 0.0, p), std::clamp(centre + radius, p, 1.0)};
}

Scores score(const Predictions& predictions, const Fold& fold) {
  const Examples& test = fold.test;
  Scores scores = {.samples = test.size(), .labelled = test.with_labels().size()};
  const Examples seen = fold.training.train + fold.training.validation;
  std::vector<int32_t> judged = test.rows;
  if (!fold.classes.empty() || judged.empty()) append(judged, seen.without_labels().rows);
  judged = sample_of(judged, quadratic_limit, fold.seed);
  if (!judged.empty())
    scores.trustworthiness = trustworthiness(predictions.inputs.embeddings(judged), rows_of(predictions.z, judged));

  std::vector<int32_t> ordinary;
  std::ranges::set_difference(test.rows, fold.unseen, std::back_inserter(ordinary));
  if (!predictions.unknown.empty() && !ordinary.empty()) {
    scores.unknown =
        static_cast<double>(std::ranges::count(items_at(predictions.unknown, ordinary), 1)) / ordinary.size();
  }
  scores.novelty_auroc =
      auroc(items_at(predictions.novelty, fold.unseen), items_at(predictions.novelty, test.with_labels().rows));
  if (scores.labelled == 0 || fold.classes.size() < 2) return scores;  // With one class, no answer could be wrong.

  const std::vector<int32_t> predicted = items_at(predictions.labels, test.rows);
  const std::vector<float> confidence = items_at(predictions.confidence, test.rows);
  const std::map<int32_t, Tally> classes = tally(predicted, test.labels, test.labels);
  scores.accuracy = accuracy(predicted, test.labels);
  scores.interval = accuracy_interval(predicted, test);
  scores.balanced_accuracy = 0;
  scores.classes.resize(fold.classes.size());
  for (const auto& [label, result] : classes) {
    scores.classes[label] = {.samples = static_cast<int64_t>(result.count), .recall = result.right / result.count};
    scores.balanced_accuracy += scores.classes[label].recall / classes.size();
    scores.chance = std::fmax(scores.chance, result.count / scores.labelled);
  }
  for (const auto& [label, result] : tally(predicted, test.labels, predicted))
    scores.classes[label].precision = result.right / result.count;
  scores.knn_accuracy = accuracy(
      knn_classify(rows_of(predictions.z, seen.rows), seen.labels, rows_of(predictions.z, test.rows)), test.labels);
  scores.calibration_error = calibration_error(confidence, predicted, test.labels);
  scores.confusions = confusions(predicted, test.labels, classes);
  return scores;
}

}  // namespace dren
