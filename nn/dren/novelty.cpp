#include <dren/engine/ops.h>
#include <dren/nn/dren/novelty.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t most_axes = 128;
constexpr int64_t most_known = 8192;
constexpr int64_t neighbours = 3;
constexpr float lift = 6;
constexpr float confidence_weight = 0.25F;
/// How far a sample at the threshold is moved, in widths of its class.
constexpr float move_at_threshold = 2;
constexpr float usual_likeness = 0.8F;
constexpr float no_threshold = -1;

Tensor lengths(const Tensor& x, const Tensor& lift) {
  return sqrt(at_least(sum(x * x, 1, ReducedAxis::keep) + lift * lift, 1e-12F));
}

/// The value that a new one like `values` exceeds with a chance of about `share`.
float exceeded_by(double share, std::vector<float> values) {
  const auto rank = std::min<size_t>(std::ceil((1 - share) * (values.size() + 1)), values.size()) - 1;
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

}  // namespace

Novelty::Novelty(const Scope& scope, const FeatureShape& shape, int64_t references)
    : tensors_(scope),
      standardise_(scope / "standardise", shape.pooled, shape.scaling),
      axes_(scope.buffer("axes", {shape.pooled, std::min(most_axes, shape.pooled)}, all_equal_to(0))),
      whitening_(scope.buffer("whitening", {axes_.size(1), axes_.size(1)}, all_equal_to(0))),
      references_(scope.buffer("known", {references, axes_.size(1)}, all_equal_to(0))),
      lift_(scope.buffer("lift", {}, all_equal_to(lift))),
      exponent_(scope.buffer("exponent", {}, all_equal_to(1))),
      confidence_weight_(scope.buffer("confidence_weight", {}, all_equal_to(0))),
      median_(scope.buffer("median", {}, all_equal_to(0))),
      threshold_(scope.buffer("threshold", {}, all_equal_to(1))) {}

Novelty::Novelty(const NamedTensors& state, const FeatureShape& shape, Backend& backend)
    : Novelty(Scope::saved(state, backend), shape, find_matrix(state, "known").size(0)) {}

void Novelty::upgrade_version_1(NamedTensors& state) {
  for (const auto& [name, value] : {std::pair{"lift", 0.0F},
                                    {"exponent", 1},
                                    {"confidence_weight", 0.5F},
                                    {"median", 0},
                                    {"threshold", no_threshold}}) {
    state[name] = Tensor::full({}, value);
  }
  state["whitening"] = Tensor::identity(find_matrix(state, "known").size(1));
}

Novelty Novelty::of_known(const FeatureSet& features, const Examples& known, const NamedTensors& standardiser,
                          uint64_t seed, Backend& backend) {
  const Novelty novelty(Scope::random(seed, backend), features.shape(), known.size());
  novelty.standardise_.load(standardiser);
  const OfRows x = [&](Rows rows) { return novelty.standardise_(features.pooled(rows).to(backend)); };
  novelty.axes_.assign(principal_axes(x(known.sample(rows_for_statistics, seed).rows), novelty.axes_.size(1), seed));
  const Tensor along_axes = stack_batches(known.rows, [&](Rows rows) { return matmul(x(rows), novelty.axes_); });
  novelty.whitening_.assign(whitening_within_classes(along_axes, known.labels));
  const Tensor points = matmul(along_axes, novelty.whitening_);
  const Tensor means = neighbourhood_means(points, points, features.samples_per_reference());
  novelty.references_.assign(means / lengths(means, novelty.lift_));
  return novelty;
}

Novelty::Fitted Novelty::fit(const FeatureSet& features, const Training& training, uint64_t seed, Backend& backend,
                             const Progress& progress) {
  const Examples& examples = training.examples;
  const bool has_labels = examples.with_labels().size() > 0;
  std::vector<int32_t> known =
      rows_where(examples.size(), [&](int32_t i) { return !has_labels || examples.labels[i] != unlabelled; });
  const OfRows pooled = [&](Rows rows) { return features.pooled(rows).to(backend); };
  const Standardiser standardise(Scope::random(seed, backend), features.shape().pooled, features.shape().scaling);
  standardise.fit(pooled, items_at(examples.rows, known));
  known = items_at(known, balanced_sample(items_at(examples.labels, known), most_known, seed));
  const Novelty novelty = of_known(features, examples.at(known), standardise.state(), seed, backend);

  const bool has_large_groups = examples.at(known).has_large_groups();
  const int64_t total = examples.size() + (has_large_groups ? std::ssize(known) : 0);
  int64_t done = 0;
  const auto measure = [&](const Novelty& judge, Rows positions, std::vector<float>& likeness) {
    for_each_batch(positions, 256, [&](Rows batch) {
      const std::vector<float> values = judge.likeness(pooled(items_at(examples.rows, batch))).values();
      for (size_t i = 0; i < batch.size(); ++i) likeness[batch[i]] = values[i];
      progress.step("Measuring novelty", done += std::ssize(batch), total);
    });
  };
  // Leaving out a sample's own reference would not do, since the axes and the whitening have seen it too.
  const auto measure_held_out = [&](const Examples& grouped) {
    std::vector<float> likeness(examples.size());
    // Among few columns, fewer references mean longer distances and so too high a threshold; but folds are cheap there.
    const Folds folds =
        deal_folds(grouped, seed, features.shape().pooled <= most_axes && grouped.size() <= 2000 ? 10 : 4);
    for (int32_t fold = 0; fold < folds.count; ++fold) {
      const auto others =
          rows_where(grouped.size(), [&](int32_t i) { return folds.of[i] != fold || folds.count == 1; });
      const auto own = rows_where(grouped.size(), [&](int32_t i) { return folds.of[i] == fold; });
      measure(of_known(features, grouped.at(others), standardise.state(), seed, backend), items_at(known, own),
              likeness);
    }
    return likeness;
  };
  const std::vector<float> by_group = measure_held_out(examples.at(known));
  std::vector<float> by_sample = has_large_groups ? measure_held_out(examples.at(known).ungrouped()) : by_group;
  measure(novelty, rows_where(examples.size(), [&](int32_t i) { return !std::ranges::binary_search(known, i); }),
          by_sample);

  const auto scores_of = [&](const std::vector<float>& likeness, const std::vector<float>& confidence) {
    const auto tensor = [&](const std::vector<float>& values) {
      return values.empty() ? Tensor() : Tensor::from(values, {examples.size()}, backend);
    };
    return novelty.score(tensor(likeness), tensor(confidence)).values();
  };
  if (known.back() >= training.first_unseen) std::erase_if(known, [&](int32_t i) { return i < training.first_unseen; });
  const float median_likeness = std::clamp(exceeded_by(0.5, items_at(by_group, known)), 0.01F, 0.9999F);
  novelty.exponent_.assign(Tensor::full({}, std::max(std::log(usual_likeness) / std::log(median_likeness), 1.0F)));
  novelty.confidence_weight_.assign(Tensor::full({}, training.confidence.empty() ? 0 : confidence_weight));
  const std::vector<float> ordinary = items_at(scores_of(by_group, training.confidence_without_group), known);
  novelty.median_.assign(Tensor::full({}, exceeded_by(0.5, ordinary)));
  novelty.threshold_.assign(Tensor::full({}, exceeded_by(unknown_share, ordinary)));
  return {novelty, scores_of(by_sample, training.confidence)};
}

Tensor Novelty::likeness(const Tensor& pooled) const {
  // Whatever lies off the axes counts as unlike.
  const Tensor x = standardise_(pooled);
  const Tensor length = lengths(x, lift_);
  const Tensor lifts = sqrt(relu(1 - sum(references_ * references_, 1, ReducedAxis::keep)));
  const Tensor along_axes = matmul(x, axes_);
  const Tensor whitened = matmul(along_axes, whitening_);
  const Tensor scale = lengths(along_axes, lift_) / length / lengths(whitened, lift_);
  const Tensor queries = concatenate({whitened * scale, lift_ * scale}, 1);
  const Tensor cosines = matmul(queries, concatenate({references_, lifts}, 1), Transposed::b);
  // A cosine cannot tell a sample from a thousand times itself, so likeness fades beyond three usual lengths.
  const Tensor excess = at_least(reshape(length / (3 * sqrt(x.size(1) + lift_ * lift_)), {-1}), 1);
  return relu(mean(pick(cosines, top_k(cosines, std::min(neighbours, references_.size(0)))), 1)) / excess;
}

Tensor Novelty::score(const Tensor& likeness, const Tensor& confidence) const {
  const Tensor sharpened = exp(exponent_ * log(at_least(likeness, 1e-20F)));
  return relu(1 - (confidence.defined() ? sharpened * (1 - confidence_weight_ * (1 - confidence)) : sharpened));
}

Tensor Novelty::operator()(const Tensor& pooled, const Tensor& probabilities) const {
  return score(likeness(pooled), probabilities.defined() ? max(probabilities, 1) : Tensor());
}

std::optional<float> Novelty::threshold() const {
  const float value = threshold_.item();
  return value == no_threshold ? std::nullopt : std::optional(value);
}

Tensor Novelty::moved_out(const Placement& placed, const Tensor& scores) const {
  if (!placed.outward.defined()) return placed.z;
  // 0 up to the median, 1 at the threshold, and never more than 2.
  const Tensor excess = 2 - relu(2 - relu(scores - median_) / at_least(threshold_ - median_, 1e-6F));
  return placed.z + move_at_threshold * reshape(excess, {-1, 1}) * placed.outward;
}

}  // namespace dren
