#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/losses.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/neighbours/tsne.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

/// In the first quarter of the descent P pulls this much harder, so that clusters form while they can still pass
/// through each other.
constexpr float early_exaggeration = 12;

/// The weights w, not negative and summing to 1, that minimise w' gram w. Each round moves the best amount of weight
/// from the neighbour that costs most to the one that costs least, until they cost the same.
std::vector<double> convex_weights(const std::vector<double>& gram, int64_t k) {
  std::vector<double> weights(k);
  weights[0] = 1;
  std::vector<double> costs(gram.begin(), gram.begin() + k);  // gram w.
  for (int round = 0; round < 1000 * k; ++round) {
    const int64_t to = std::ranges::min_element(costs) - costs.begin();
    int64_t from = to;
    for (int64_t i = 0; i < k; ++i) {
      if (weights[i] > 0 && costs[i] > costs[from]) from = i;
    }
    const double gain = costs[from] - costs[to];
    const double curvature = gram[from * k + from] - 2 * gram[from * k + to] + gram[to * k + to];
    if (gain <= 1e-10 * gram[0] || curvature <= 0) break;
    const double moved = std::min(weights[from], gain / curvature);
    weights[from] -= moved;
    weights[to] += moved;
    for (int64_t i = 0; i < k; ++i) costs[i] += moved * (gram[to * k + i] - gram[from * k + i]);
  }
  return weights;
}

/// The products of the offsets from `query` to its neighbours. A mixture w of them misses it by w' gram w.
std::vector<double> gram_matrix(const float* query, std::span<const Neighbour> neighbours, const Tensor& features) {
  const int64_t width = features.size(1);
  std::vector<double> gram;
  for (const Neighbour& first : neighbours) {
    for (const Neighbour& second : neighbours) {
      const float* a = features.data() + first.index * width;
      const float* b = features.data() + second.index * width;
      double product = 0;
      for (int64_t i = 0; i < width; ++i) product += double{a[i] - query[i]} * (b[i] - query[i]);
      gram.push_back(product);
    }
  }
  return gram;
}

}  // namespace

TsneMap tsne(const Tensor& features, const TsneOptions& options, const Progress& progress) {
  require(features.rank() == 2 && features.size(0) > 0, "tsne: the features ", features.shape(), " hold no points");
  require(options.dim >= 1, "tsne: the map needs at least one dimension, not ", options.dim);
  const NoGrad no_grad;
  Backend& backend = features.backend();
  const std::vector<int32_t> rows = sample_indices(features.size(0), quadratic_limit, options.seed);
  const int64_t count = std::ssize(rows);
  const Tensor p = gaussian_affinities(rows_of(features, rows), options.perplexity);

  Random random({options.seed});
  const Tensor jitter = Tensor::normal({count, options.dim}, 1e-4F, random, backend);
  Tensor z = jitter;
  Tensor velocity = Tensor::zeros(z.shape(), backend);
  Tensor gains = Tensor::full(z.shape(), 1, backend);
  for (int64_t iteration = 0; count > 1 && iteration < options.iterations; ++iteration) {
    progress.step("t-SNE", iteration, options.iterations);
    const bool early = iteration < options.iterations / 4;
    // The early pull can bring points together to the last bit, and then no force would ever part them.
    if (iteration == options.iterations / 4) z = z + jitter;
    const float exaggeration = early ? early_exaggeration : 1;
    // The fastest rate that is stable under the attraction (Belkina et al., 2019).
    const double rate = std::max(static_cast<double>(count) / (4 * exaggeration), 1.0);
    const Tensor gradient = student_t_kl_gradient(p, z, 1, exaggeration);
    // Each coordinate speeds up while it keeps going downhill, and slows down once it overshoots.
    const Tensor downhill = greater(0, velocity * gradient);
    gains = at_least(downhill * (gains + 0.2) + (1 - downhill) * gains * 0.8, 0.01F);
    velocity = (early ? 0.5 : 0.8) * velocity - rate * gains * gradient;
    z = z + velocity;
  }
  progress.step("t-SNE", options.iterations, options.iterations);
  return {rows, z, kl_divergence(p, student_t_affinities(z)).item()};
}

double tsne_flops(int64_t rows) {
  constexpr double for_each_pair = 100;  // Far more than its arithmetic, since an iteration waits for memory.
  return for_each_pair * std::pow(std::min(rows, quadratic_limit), 2) * TsneOptions().iterations;
}

Tensor place_among(const Tensor& features, const Tensor& z, const Tensor& queries, int64_t k) {
  require(z.rank() == 2 && z.size(0) > 0 && z.size(0) == features.size(0), "place_among: the map ", z.shape(),
          " needs one point for each row of the features ", features.shape());
  const Neighbours neighbours = nearest_neighbours(features, queries, k);
  const Tensor known = features.to(cpu());
  const Tensor unknown = queries.to(cpu());
  const std::vector<float> points = z.values();
  const int64_t dim = z.size(1);
  std::vector<float> placed(queries.size(0) * dim);
  parallel_for(queries.size(0), [&](int64_t query) {
    const std::span<const Neighbour> near = neighbours.of(query);
    const std::vector<double> weights =
        convex_weights(gram_matrix(unknown.data() + query * unknown.size(1), near, known), neighbours.k);
    for (int64_t i = 0; i < neighbours.k; ++i) {
      for (int64_t axis = 0; axis < dim; ++axis) {
        placed[query * dim + axis] += static_cast<float>(weights[i] * points[near[i].index * dim + axis]);
      }
    }
  });
  return Tensor::from(placed, {queries.size(0), dim}, z.backend());
}

TsneBaseline tsne_baseline(const Tensor& features, std::span<const int32_t> labels, const Tensor& queries, int64_t k,
                           const TsneOptions& options, const Progress& progress) {
  require(features.size(0) == std::ssize(labels), "tsne_baseline: ", features.size(0), " rows have ", labels.size(),
          " labels");
  const TsneMap map = tsne(features, options, progress);
  const Tensor placed = place_among(rows_of(features, map.rows), map.z, queries);
  std::vector<int32_t> mapped_labels(map.rows.size());
  std::ranges::transform(map.rows, mapped_labels.begin(), [&](int32_t row) { return labels[row]; });
  return {map, mapped_labels, placed, knn_classify(map.z, mapped_labels, placed, k)};
}

}  // namespace dren
