#include <dren/engine/ops.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <limits>

namespace dren {
namespace {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

/// For the points begin ... end - 1, the sum of how far beyond rank k in `features` their neighbours on the map are.
double intrusion(const Tensor& features, const Neighbours& on_map, int64_t begin, int64_t end) {
  const int64_t rows = end - begin;
  const int64_t k = on_map.k;
  std::vector<int32_t> neighbours(rows * k);
  for (int64_t i = 0; i < rows * k; ++i) neighbours[i] = on_map.all[begin * k + i].index;

  const Tensor to_all = squared_distances(slice(features, 0, begin, end), features);
  const Tensor to_neighbours = pick(to_all, Tensor::from_indices(neighbours, {rows, k}, features.backend()));
  // The point itself is among those that are nearer, which makes ranks count from 1.
  const Tensor ranks = sum(greater(reshape(to_neighbours, {rows, k, 1}), reshape(to_all, {rows, 1, -1})), 2);
  return sum(relu(ranks - static_cast<double>(k))).item();
}

}  // namespace

double accuracy(std::span<const int32_t> predicted, std::span<const int32_t> labels) {
  require(predicted.size() == labels.size(), "accuracy: ", predicted.size(), " predictions have ", labels.size(),
          " labels");
  double labelled = 0;
  double right = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] < 0) continue;
    ++labelled;
    if (predicted[i] == labels[i]) ++right;
  }
  return labelled > 0 ? right / labelled : undefined;
}

double auroc(std::span<const float> higher, std::vector<float> lower) {
  if (higher.empty() || lower.empty()) return undefined;
  std::ranges::sort(lower);
  double wins = 0;
  for (const float value : higher) {
    const auto ties = std::ranges::equal_range(lower, value);
    wins += static_cast<double>(ties.begin() - lower.begin()) + static_cast<double>(ties.size()) / 2;
  }
  return wins / static_cast<double>(higher.size() * lower.size());
}

Trustworthiness trustworthiness(const Tensor& features, const Tensor& z, int64_t k, uint64_t seed) {
  require(features.rank() == 2 && z.rank() == 2 && features.size(0) == z.size(0), "trustworthiness: the features ",
          features.shape(), " and the map ", z.shape(), " are not matrices with a row for each point");
  const std::vector<int32_t> sample = sample_indices(z.size(0), quadratic_limit, seed);
  const int64_t count = std::ssize(sample);
  if (count < 3) return {undefined, count};

  const NoGrad no_grad;
  const Tensor original = rows_of(features, sample);
  const Neighbours on_map = nearest_others(rows_of(z, sample), std::min(k, (count - 1) / 2));
  constexpr int64_t chunk = 32;
  double total = 0;
  for (int64_t first = 0; first < count; first += chunk) {
    total += intrusion(original, on_map, first, std::min(first + chunk, count));
  }
  const double worst = static_cast<double>(count * on_map.k * (2 * count - 3 * on_map.k - 1)) / 2;
  return {1 - total / worst, count};
}

}  // namespace dren
