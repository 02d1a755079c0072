#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/gate.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t most_axes = 64;
constexpr int64_t random_feature_count = 1024;

Tensor standard_normal(const Shape& shape, Random& random) { return Tensor::normal(shape, 1, random); }

}  // namespace

Gate::Gate(const Scope& scope, const FeatureShape& shape, int64_t classes)
    : Module(scope),
      standardise_(scope / "standardise", shape.pooled, shape.scaling),
      axes_(scope.buffer("axes", {shape.pooled, std::min(most_axes, shape.pooled)}, all_equal_to(0))),
      directions_(scope.buffer("directions", {axes_.size(1), random_feature_count}, standard_normal)),
      standardise_random_(scope / "standardise_bends", random_feature_count, Scaling::any),
      classify_(scope / "classify", shape.pooled + random_feature_count, classes) {}

Tensor Gate::random_features(const Tensor& x) const { return abs(matmul(matmul(x, axes_), directions_)); }

Tensor Gate::with_random_features(const Tensor& pooled) const {
  const Tensor x = standardise_(pooled);
  // Together the random features vary as much as the others do, however many those are.
  const double balance = std::sqrt(static_cast<double>(x.size(1)) / random_feature_count);
  return concatenate({x, balance * standardise_random_(random_features(x))}, 1);
}

void Gate::fit_inputs(const FeatureSet& features, const Examples& examples, uint64_t seed) const {
  const OfRows pooled = [&](Rows rows) { return features.pooled(rows).to(backend()); };
  standardise_.fit(pooled, examples.rows);
  const Tensor x = standardise_(pooled(examples.sample(rows_for_statistics, seed).rows));
  axes_.assign(principal_axes(x, axes_.size(1), seed));
  standardise_random_.fit([&](Rows rows) { return random_features(rows_of(x, rows)); }, first_rows(x.size(0)));
}

Gate::HeldOutResults Gate::fit(const FeatureSet& features, const Examples& labelled, uint64_t seed,
                               const Progress& progress) const {
  const int64_t classes = classify_.bias.count();
  const Examples examples = labelled.sample(rows_to_fit(classify_.weight.size(0) * features.views()), seed);
  fit_inputs(features, examples, seed);

  // A row for each example, view after view. Positions rise within a batch, so its views come in order.
  const auto pooled = [&](Rows positions) {
    std::map<int64_t, std::vector<int32_t>> rows_by_view;
    for (const int32_t at : positions)
      rows_by_view[at / examples.size()].push_back(examples.rows[at % examples.size()]);
    std::vector<Tensor> parts;
    parts.reserve(rows_by_view.size());
    for (const auto& [view, rows] : rows_by_view) parts.push_back(features.pooled(rows, view));
    return (parts.size() == 1 ? parts.front() : concatenate(parts, 0)).to(backend());
  };
  const auto validated = [&](const Examples& grouped) {
    return cross_validate({.inputs = {[&](Rows at) { return standardise_(pooled(at)); },
                                      [&](Rows at) { return with_random_features(pooled(at)); }},
                           .shrinkages = {0.15F, 0.6F, 2.5F, 10},
                           .views = features.views(),
                           .labels = grouped.labels,
                           .groups = held_out_units(grouped),
                           .folds = deal_folds(grouped, seed),
                           .class_sizes = labelled.class_sizes(classes)},
                          seed, progress);
  };
  const CrossValidation by_group = validated(examples);
  classify_.weight.assign(transpose(reshape(by_group.classifiers.back().weights, {classes, -1})));
  classify_.bias.assign(reshape(by_group.classifiers.back().biases, {classes}));

  const OfRows input = [*this, features](Rows rows) {
    return with_random_features(features.pooled(rows).to(backend()));
  };
  const OfRows logits = held_out_logits(by_group, examples, input);
  HeldOutResults results = {
      [logits, gain = by_group.gain](Rows rows) { return gain * logits(rows); }, {}, by_group.accuracy, by_group.skill};
  results.by_sample =
      examples.has_large_groups() ? held_out_logits(validated(examples.ungrouped()), examples, input) : logits;
  return results;
}

}  // namespace dren
