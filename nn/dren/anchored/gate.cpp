#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/blend.h>
#include <dren/nn/dren/anchored/gate.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t most_axes = 64;
constexpr int64_t bend_count = 1024;

Tensor standard_normal(const Shape& shape, Random& random) { return Tensor::normal(shape, 1, random); }

std::vector<int32_t> repeated(const std::vector<int32_t>& items, int64_t times) {
  std::vector<int32_t> all;
  for (int64_t time = 0; time < times; ++time) all.insert(all.end(), items.begin(), items.end());
  return all;
}

}  // namespace

Gate::Gate(const Scope& scope, const FeatureShape& shape, int64_t classes)
    : Module(scope),
      standardise_(scope / "standardise", shape.averages, scaling_of(shape)),
      axes_(scope.buffer("axes", {shape.averages, std::min(most_axes, shape.averages)}, all_equal_to(0))),
      directions_(scope.buffer("directions", {axes_.size(1), bend_count}, standard_normal)),
      standardise_bends_(scope / "standardise_bends", bend_count, Scaling::any),
      classify_(scope / "classify", shape.averages + bend_count, classes) {}

Tensor Gate::bends(const Tensor& x) const { return abs(matmul(matmul(x, axes_), directions_)); }

Tensor Gate::with_bends(const Tensor& averages) const {
  const Tensor x = standardise_(averages);
  // Together the bends vary as much as the features do, however many those are.
  const double balance = std::sqrt(static_cast<double>(x.size(1)) / bend_count);
  return concatenate({x, balance * standardise_bends_(bends(x))}, 1);
}

void Gate::fit_inputs(const Tensor& averages, uint64_t seed) const {
  standardise_.fit(averages);
  const Tensor x = standardise_(averages);
  axes_.assign(principal_axes(x, axes_.size(1), seed));
  standardise_bends_.fit(bends(x));
}

float Gate::fit(const FeatureSet& features, const Examples& labelled, uint64_t seed, const Progress& progress) const {
  const char* const stage = "Fitting the classifier";
  const int64_t views = features.views();
  const int64_t width = axes_.size(0);
  const int64_t classes = classify_.bias.count();
  const Examples examples = sample_of(labelled, rows_to_fit((width + bend_count) * views), seed);
  const Folds folds = deal_folds(examples, seed);

  progress.step(stage, 0, 3);
  fit_inputs(features.averages(sample_of(examples, rows_for_statistics, seed).rows).to(backend()), seed);

  // A row for each example, view after view.
  const std::vector<int32_t> rows = repeated(examples.rows, views);
  const auto averages = [&](std::span<const int32_t> positions) {
    std::vector<int32_t> view_of;
    for (const int32_t position : positions) view_of.push_back(position / examples.size());
    return features.averages(items_at(rows, positions), view_of).to(backend());
  };
  const OfRows straight_rows = [&](std::span<const int32_t> positions) { return standardise_(averages(positions)); };
  const OfRows bent_rows = [&](std::span<const int32_t> positions) { return with_bends(averages(positions)); };

  // One more fold, which is empty, gives the classifiers of all the examples.
  const auto candidates_on = [&](const OfRows& x) {
    return fit_discriminants(x, repeated(examples.labels, views), classes, repeated(folds.of, views), folds.count + 1,
                             {0.15F, 0.6F, 2.5F, 10});
  };
  progress.step(stage, 1, 3);
  const Discriminants straight = candidates_on(straight_rows);
  progress.step(stage, 2, 3);
  const Discriminants bent = candidates_on(bent_rows);

  const Blend blend = fit_blend({straight, bent}, bent_rows, examples, folds, classes, seed);
  const LinearScores blended = blend.of({straight.back(), bent.back()});
  classify_.weight.assign(transpose(reshape(blended.weights, {classes, -1})));
  classify_.bias.assign(reshape(blended.biases, {classes}));
  progress.step(stage, 3, 3);
  return blend.held_out_accuracy;
}

}  // namespace dren
