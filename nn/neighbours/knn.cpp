#include <dren/engine/ops.h>
#include <dren/nn/losses.h>
#include <dren/nn/neighbours/kd_tree.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

/// The most distances held at once.
constexpr int64_t distance_budget = 1 << 21;

/// `votes` go from the nearest neighbour's to the farthest's, so the first of the commonest labels wins a tie.
int32_t commonest(const std::vector<int32_t>& votes) {
  return std::ranges::max(votes, {}, [&](int32_t label) { return std::ranges::count(votes, label); });
}

/// Each column doubles the boxes that a search must visit, and building the tree costs as much as a thousand queries
/// that measure every distance.
bool tree_is_quicker(const Tensor& points, const Tensor& queries) {
  const int64_t width = points.size(1);
  return width > 0 && width < 16 && points.size(0) >= (256 << width) && queries.size(0) >= 1000;
}

}  // namespace

Neighbours nearest_neighbours(const Tensor& points, const Tensor& queries, int64_t k) {
  require(points.rank() == 2 && queries.rank() == 2 && points.size(1) == queries.size(1),
          "nearest_neighbours: the points ", points.shape(), " and the queries ", queries.shape(),
          " are not matrices of one width");
  require(k >= 1, "nearest_neighbours: k must be at least 1, not ", k);
  Neighbours found{.k = std::min(k, points.size(0))};
  if (found.k == 0) return found;

  const NoGrad no_grad;
  if (tree_is_quicker(points, queries) && std::isfinite(sum(points).item() + sum(queries).item())) {
    return nearest_in_tree(points, queries, found.k);
  }
  const int64_t chunk = std::max<int64_t>(distance_budget / points.size(0), 8);
  found.all.reserve(queries.size(0) * found.k);
  for (int64_t first = 0; first < queries.size(0); first += chunk) {
    const Tensor some = slice(queries, 0, first, std::min(first + chunk, queries.size(0))).to(points.backend());
    const Tensor distances = squared_distances(some, points);
    const Tensor nearest = top_k(distances, found.k, Extreme::smallest);
    const std::vector<int32_t> indices = nearest.indices();
    const std::vector<float> values = pick(distances, nearest).values();
    for (size_t i = 0; i < indices.size(); ++i) found.all.push_back({values[i], indices[i]});
  }
  return found;
}

Neighbours nearest_others(const Tensor& points, int64_t k) {
  require(k >= 1, "nearest_others: k must be at least 1, not ", k);
  const Neighbours with_itself = nearest_neighbours(points, points, k + 1);
  Neighbours others{.k = std::max<int64_t>(with_itself.k - 1, 0)};
  for (int64_t point = 0; point < points.size(0); ++point) {
    // Among its own copies a point need not come first, or be found at all.
    for (const Neighbour& neighbour : with_itself.of(point)) {
      if (neighbour.index != point) others.all.push_back(neighbour);
    }
    others.all.resize((point + 1) * others.k);
  }
  return others;
}

std::vector<int32_t> knn_classify(const Tensor& points, std::span<const int32_t> labels, const Tensor& queries,
                                  int64_t k) {
  require(points.size(0) == std::ssize(labels), "knn_classify: ", points.size(0), " points have ", labels.size(),
          " labels");
  std::vector<int32_t> voters;
  for (int32_t point = 0; point < points.size(0); ++point) {
    if (labels[point] >= 0) voters.push_back(point);
  }
  std::vector<int32_t> predicted(queries.size(0), unlabelled);
  if (voters.empty()) return predicted;

  const Neighbours neighbours = nearest_neighbours(rows_of(points, voters), queries, k);
  std::vector<int32_t> votes;
  for (int64_t query = 0; query < queries.size(0); ++query) {
    votes.clear();
    for (const Neighbour& neighbour : neighbours.of(query)) votes.push_back(labels[voters[neighbour.index]]);
    predicted[query] = commonest(votes);
  }
  return predicted;
}

std::vector<int32_t> Neighbours::indices() const {
  std::vector<int32_t> rows(all.size());
  std::ranges::transform(all, rows.begin(), &Neighbour::index);
  return rows;
}

Tensor neighbourhood_means(const Tensor& values, const Tensor& points, int64_t count) {
  if (count == 1) return values;
  const Neighbours near = nearest_neighbours(points, points, count);
  return mean(reshape(rows_of(values, near.indices()), {values.size(0), near.k, -1}), 1);
}

}  // namespace dren
