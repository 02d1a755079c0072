#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/run/scores.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/tsne.h>
#include <dren/weights/safetensors.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <unordered_set>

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

/// Keeps the items that `keep` accepts, with their rows if it is a table.
void filter(Dataset& data, const std::function<bool(const Item&)>& keep) {
  int64_t kept = 0;
  for (int64_t i = 0; i < data.size(); ++i) {
    if (!keep(data.items[i])) continue;
    std::swap(data.items[kept], data.items[i]);
    if (kept < i)
      std::copy_n(data.features.begin() + i * data.columns, data.columns, data.features.begin() + kept * data.columns);
    ++kept;
  }
  data.items.resize(kept);
  data.features.resize(kept * data.columns);
}

}  // namespace

HeldOut HeldOut::load(const std::filesystem::path& run) {
  require(std::filesystem::is_directory(run), run.string(),
          ": a model file holds no test set, so name the DATA to score");
  const std::filesystem::path file = run / file_name;
  require(std::filesystem::exists(file), run.string(), ": this run has no test set, so name the DATA to score");
  NamedTensors saved = read_safetensors(file).tensors;
  require(saved.contains("z") && saved.contains("features"), file.string(), ": it is not a test set");
  return naming_file(file, [&] {
    return HeldOut{saved["z"], saved["features"],
                   find_tensor(saved, "labels", {saved["z"].size(0)}, Element::index).indices()};
  });
}

void HeldOut::save(const std::filesystem::path& file) const {
  write_safetensors(file,
                    {{"z", z}, {"features", features}, {"labels", Tensor::from_indices(labels, {std::ssize(labels)})}});
}

HeldOut hold_out(const Model& model, Dataset data, bool skip_bad, const Progress& progress) {
  std::map<std::string, int32_t> numbers;
  for (const std::string& name : model.classes()) numbers.emplace(name, numbers.size());
  std::map<std::string, int64_t> strangers;
  filter(data, [&](const Item& item) {
    if (!numbers.contains(item.label)) ++strangers[item.label];
    return numbers.contains(item.label);
  });
  for (const auto& [name, count] : strangers) {
    progress.note("Left out: ", count,
                  name.empty() ? " with no label." : " of '" + name + "', a class that the model has not seen.");
  }
  require(data.size() > 0, data.root.string(),
          ": nothing there has one of the model's classes, so there is nothing to score");

  const std::unordered_set<uint64_t> known(model.training().contents.begin(), model.training().contents.end());
  std::atomic<int64_t> trained_on = 0;
  const auto is_new = [&](const ImageSummary& summary) {
    if (known.contains(summary.content)) ++trained_on;
    return !known.contains(summary.content);
  };
  if (data.is_table()) filter(data, [&](const Item& item) { return is_new(item.summary); });
  const Predictions predictions =
      model.predict_all(data, {.features = true, .progress = progress, .skip_bad = skip_bad, .wanted = is_new});
  if (trained_on > 0) progress.note("Left out: ", with_commas(trained_on), " that the model was trained on.");
  require(predictions.size() > 0, data.root.string(),
          trained_on > 0 ? ": the model was trained on all of it" : ": none of its images can be read",
          ", so there is nothing to score");
  erase_at(data.items, predictions.skipped);

  HeldOut samples = {predictions.z, predictions.features};
  for (const Item& item : data.items) samples.labels.push_back(numbers.at(item.label));
  return samples;
}

double knn_accuracy(const Model& model, const HeldOut& samples, int64_t k) {
  return accuracy(knn_classify(model.training().z, model.training().labels, samples.z, k), samples.labels);
}

BaselineScore tsne_knn_accuracy(const Model& model, const HeldOut& samples, int64_t k, const Progress& progress) {
  const TrainingMap& training = model.training();
  const TsneOptions options = {.dim = model.settings().dim, .seed = static_cast<uint64_t>(model.settings().seed)};
  const auto baseline =
      tsne_baseline(training.sample_features, training.sample_labels, samples.features, k, options, progress);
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

Scores score(const Model& model, const Predictions& predictions, const Examples& test, const HeldOut& held_out) {
  Scores scores = {.samples = test.size(), .labelled = test.size() - std::ranges::count(test.labels, unlabelled)};
  if (scores.samples > 0)
    scores.trustworthiness = trustworthiness(held_out.features, held_out.z, 10, model.settings().seed);
  if (scores.labelled == 0) return scores;

  std::vector<int32_t> predicted;
  std::vector<float> confidence;
  for (const int32_t row : test.rows) {
    predicted.push_back(predictions.labels[row]);
    confidence.push_back(predictions.confidence[row]);
  }
  const std::map<int32_t, Tally> classes = tally(predicted, test.labels, test.labels);
  scores.accuracy = accuracy(predicted, test.labels);
  scores.interval = accuracy_interval(predicted, test);
  scores.balanced_accuracy = 0;
  for (const auto& [label, result] : classes) scores.balanced_accuracy += result.right / result.count / classes.size();
  scores.knn_accuracy = knn_accuracy(model, held_out);
  scores.calibration_error = calibration_error(confidence, predicted, test.labels);
  scores.confusions = confusions(predicted, test.labels, classes);
  return scores;
}

}  // namespace dren
