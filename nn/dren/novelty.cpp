#include <dren/engine/ops.h>
#include <dren/nn/dren/novelty.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t most_axes = 128;
constexpr int64_t most_known = 8192;
constexpr int64_t neighbours = 3;

Tensor lengths(const Tensor& x) { return sqrt(at_least(sum(x * x, 1, ReducedAxis::keep), 1e-12F)); }

int64_t known_count(const NamedTensors& state) {
  const auto found = state.find("known");
  require(found != state.end() && found->second.rank() == 2 && found->second.size(0) > 0,
          "novelty.known: the tensor is missing, empty or not a matrix");
  return found->second.size(0);
}

}  // namespace

Novelty::Novelty(const Scope& scope, const FeatureShape& shape, int64_t known)
    : tensors_(scope),
      standardise_(scope / "standardise", shape.pooled, shape.scaling),
      axes_(scope.buffer("axes", {shape.pooled, std::min(most_axes, shape.pooled)}, all_equal_to(0))),
      known_(scope.buffer("known", {known, axes_.size(1)}, all_equal_to(0))) {}

Novelty::Novelty(const NamedTensors& state, const FeatureShape& shape, Backend& backend)
    : Novelty(Scope::saved(state, backend), shape, known_count(state)) {}

Novelty Novelty::fit(const FeatureSet& features, const Examples& examples, uint64_t seed, Backend& backend) {
  const Examples known = examples.sample(most_known, seed);
  const Novelty novelty(Scope::random(seed, backend), features.shape(), known.size());

  const Tensor typical = features.pooled(known.sample(rows_for_statistics, seed).rows).to(backend);
  novelty.standardise_.fit([&](Rows rows) { return features.pooled(rows).to(backend); }, examples.rows);
  novelty.axes_.assign(principal_axes(novelty.standardise_(typical), novelty.axes_.size(1), seed));
  novelty.known_.assign(stack_batches(known.rows, [&](Rows rows) {
    const Tensor along_axes = matmul(novelty.standardise_(features.pooled(rows).to(backend)), novelty.axes_);
    return along_axes / lengths(along_axes);
  }));
  return novelty;
}

Tensor Novelty::operator()(const Tensor& pooled, const Tensor& probabilities) const {
  // Dividing by the whole length makes whatever lies off the axes count as unlike.
  const Tensor x = standardise_(pooled);
  const Tensor length = lengths(x);
  const Tensor cosines = matmul(matmul(x, axes_) / length, known_, Transposed::b);
  // A cosine cannot tell a sample from a thousand times itself, so likeness fades beyond three usual lengths.
  const Tensor excess = at_least(reshape(length, {-1}) / (3 * std::sqrt(x.size(1))), 1);
  const Tensor likeness = relu(mean(pick(cosines, top_k(cosines, std::min(neighbours, known_.size(0)))), 1)) / excess;
  return relu(1 - (probabilities.defined() ? likeness * (1 + max(probabilities, 1)) / 2 : likeness));
}

}  // namespace dren
