#include <dren/engine/ops.h>
#include <dren/nn/dren/queue.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <queue>

namespace dren {
namespace {

constexpr int64_t most_candidates = 2048;
constexpr int64_t most_labelled = 8192;
constexpr int64_t most_middles = 100;
/// A model is sure of itself on a class that it has never met, so no row counts for nothing.
constexpr float least_doubt = 0.1F;

/// How well one row stands for another, from the cosine between them.
float likeness(float cosine) { return cosine > 0 ? cosine * cosine : 0; }

/// Greedy facility location: each choice most raises the weighted sum of every row's `cover`, its likeness to the
/// nearest row that has a label or was chosen. Returns positions in the square matrix `cosines`.
std::vector<int32_t> choose_middles(const Tensor& cosines, const std::vector<float>& weights,
                                    std::vector<float> cover) {
  const int64_t count = cosines.size(0);
  const auto gain_of = [&](int32_t choice) {
    const float* row = cosines.data() + choice * count;
    float gain = 0;
    for (int64_t i = 0; i < count; ++i) gain += weights[i] * std::max(likeness(row[i]) - cover[i], 0.0F);
    return gain;
  };
  std::priority_queue<std::pair<float, int32_t>> gains;
  for (int32_t choice = 0; choice < count; ++choice) gains.emplace(gain_of(choice), choice);

  std::vector<int32_t> chosen;
  while (!gains.empty() && std::ssize(chosen) < most_middles) {
    const int32_t choice = gains.top().second;
    gains.pop();
    const float gain = gain_of(choice);
    if (gain < 1e-4F) continue;  // It is a copy of a row that is covered.
    // Gains only fall, so one that still beats the others' old gains is the best.
    if (!gains.empty() && gain < gains.top().first) {
      gains.emplace(gain, choice);
      continue;
    }
    chosen.push_back(choice);
    const float* row = cosines.data() + choice * count;
    for (int64_t i = 0; i < count; ++i) cover[i] = std::max(cover[i], likeness(row[i]));
  }
  return chosen;
}

}  // namespace

std::vector<int32_t> labelling_queue(const Predictions& predictions, Rows labelled, Rows unlabelled, uint64_t seed) {
  if (unlabelled.empty()) return {};
  const NoGrad no_grad;
  const FeatureSet& features = predictions.inputs;
  const OfRows embeddings = [&](Rows rows) { return features.embeddings(rows); };
  const Standardiser standardise(Scope::random(seed), features.shape().embedding, features.shape().scaling);
  standardise.fit(embeddings, sample_indices(features.size(), rows_for_statistics, seed));
  const auto directions = [&](Rows rows) {
    const Tensor x = standardise(embeddings(rows));
    return x / sqrt(reshape(sum(x * x, 1), {-1, 1}) + 1e-12);
  };
  const auto is_unknown = [&](int32_t row) { return !predictions.unknown.empty() && predictions.unknown[row] != 0; };
  const auto doubt = [&](int32_t row) {
    return predictions.labels[row] < 0 || is_unknown(row) ? 1 : 1 - predictions.confidence[row];
  };

  const std::vector<int32_t> candidates = sample_of(unlabelled, most_candidates, seed);
  const Tensor x = directions(candidates);
  std::vector<float> weights(candidates.size()), cover(candidates.size());
  for (size_t i = 0; i < candidates.size(); ++i) weights[i] = std::max(doubt(candidates[i]), least_doubt);
  if (!labelled.empty()) {
    const Neighbours nearest = nearest_neighbours(directions(sample_of(labelled, most_labelled, seed)), x, 1);
    for (size_t i = 0; i < candidates.size(); ++i) cover[i] = likeness(1 - nearest.all[i].squared_distance / 2);
  }
  std::vector<int32_t> queue = items_at(candidates, choose_middles(matmul(x, transpose(x)), weights, cover));

  std::vector<int32_t> rest(unlabelled.begin(), unlabelled.end());
  std::erase_if(rest, [&](int32_t row) { return std::ranges::count(queue, row) > 0; });
  std::ranges::stable_sort(rest, std::greater(),
                           [&](int32_t row) { return std::pair(doubt(row), predictions.novelty[row]); });
  append(queue, rest);
  return queue;
}

}  // namespace dren
