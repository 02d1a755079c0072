#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/landmarks.h>
#include <dren/nn/neighbours/knn.h>

#include <algorithm>

namespace dren {
namespace {

/// Far beyond any distance between components, the first of which has a deviation of 1.
constexpr float apart = 1e3F;
constexpr int64_t most_neighbours = 10;
constexpr float network_weight = 0.5F;  ///< The nearest landmark has 1.

Tensor as_column(const std::vector<int32_t>& values, Backend& backend) {
  return Tensor::from({values.begin(), values.end()}, {std::ssize(values), 1}, backend);
}

}  // namespace

Landmarks::Landmarks(const Scope& scope, const Shape& components, const Shape& places)
    : Module(scope),
      components_(scope.buffer("components", components, all_equal_to(0))),
      places_(scope.buffer("places", places, all_equal_to(0))),
      anchors_(scope.buffer("anchors", {places[0], 1}, all_equal_to(0))) {}

Landmarks::Landmarks(const NamedTensors& state, Backend& backend)
    : Landmarks(Scope::saved(state, backend), find_matrix(state, "components").shape(),
                find_matrix(state, "places").shape()) {}

Landmarks::Landmarks(const Tensor& components, const Tensor& places, const std::vector<int32_t>& anchors,
                     int64_t samples_each)
    : Landmarks(Scope::random(0, components.backend()), components.shape(), places.shape()) {
  anchors_.assign(as_column(anchors, backend()));
  components_.assign(neighbourhood_means(components, concatenate({components, apart * anchors_}, 1), samples_each));
  places_.assign(places);
}

Tensor Landmarks::operator()(const Tensor& components, const std::vector<int32_t>& anchor_of, const Tensor& z) const {
  const Tensor anchors = as_column(anchor_of, backend());
  const int64_t count = z.size(0);
  const int64_t k = std::min<int64_t>(most_neighbours, places_.size(0) / 10);
  const Tensor distances =
      squared_distances(concatenate({components, apart * anchors}, 1), concatenate({components_, apart * anchors_}, 1));
  const Tensor nearest = top_k(distances, k, Extreme::smallest);
  const auto of_nearest = [&](const Tensor& matrix) {
    return reshape(take_rows(matrix, nearest.viewed_as({count * k})), {count, k, -1});
  };

  // Weights fall with the distance beyond the nearest's, on the scale of those distances themselves.
  const Tensor same_anchor = equal(reshape(of_nearest(anchors_), {count, k}), anchors);
  const Tensor found = pick(distances, nearest);
  const Tensor beyond = (found - slice(found, 1, 0, 1)) * same_anchor;
  const Tensor closeness = same_anchor * exp(-beyond / at_least(0.5 * mean(beyond, 1, ReducedAxis::keep), 1e-20F));
  const Tensor weights =
      reshape(concatenate({closeness, Tensor::full({count, 1}, network_weight, backend())}, 1), {count, k + 1, 1});
  const Tensor places = concatenate({of_nearest(places_), reshape(z, {count, 1, -1})}, 1);

  // Mean shift under the map's own kernel, so that a few places in another cluster do not drag it into the gap.
  const auto centre_under = [&](const Tensor& pull) {
    return sum(pull * places, 1, ReducedAxis::keep) / sum(pull, 1, ReducedAxis::keep);
  };
  Tensor centre = centre_under(weights);
  for (int round = 0; round < 5; ++round) {
    const Tensor away = places - centre;
    centre = centre_under(weights / (1 + sum(away * away, 2, ReducedAxis::keep)));
  }
  return reshape(centre, z.shape());
}

}  // namespace dren
