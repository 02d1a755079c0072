#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/cores.h>
#include <dren/nn/neighbours/knn.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

/// The divergence packs classes side by side. This much more distance leaves room between them for what is doubtful or
/// unfamiliar.
constexpr float most_spread = 5;
/// For a sample that is wholly torn between two classes, as a share of the way to the nearest other core.
constexpr float longest_step = 0.1F;

Tensor lengths(const Tensor& x) { return sqrt(at_least(sum(x * x, 1, ReducedAxis::keep), 1e-12F)); }

}  // namespace

Cores::Cores(const Scope& scope, int64_t classes, int64_t dim)
    : Module(scope),
      medians_(scope.buffer("medians", {classes, dim}, all_equal_to(0))),
      cores_(scope.buffer("cores", {classes, dim}, all_equal_to(0))),
      radii_(scope.buffer("radii", {classes, 1}, all_equal_to(0))),
      gaps_(scope.buffer("gaps", {classes, 1}, all_equal_to(0))) {}

void Cores::fit(const Tensor& z, const std::vector<int32_t>& classes, float skill) const {
  const int64_t count = cores_.size(0);
  medians_.assign(class_medians(z, classes, count));
  cores_.assign(medians_ * (1 + (most_spread - 1) * skill * skill));
  const Tensor distances = lengths(z - rows_of(medians_, classes));
  // A class of one or two has no width of its own to speak of.
  const float usual = class_medians(distances, std::vector<int32_t>(classes.size()), 1).item();
  radii_.assign(at_least(class_medians(distances, classes, count), usual / 4));
  std::vector<float> gaps;
  for (const Neighbour& other : nearest_others(cores_, 1).all) gaps.push_back(std::sqrt(other.squared_distance));
  gaps_.assign(Tensor::from(gaps, gaps_.shape()));
}

Placement Cores::operator()(const Tensor& z, const Tensor& logits) const {
  const int64_t count = z.size(0);
  const Tensor best = argmax(logits);
  const Tensor two = top_k(logits, 2);
  const Tensor both = reshape(take_rows(cores_, two.viewed_as({2 * count})), {count, -1});
  const Tensor core = slice(both, 1, 0, z.size(1));
  const Tensor toward = slice(both, 1, z.size(1), both.size(1)) - core;
  const Tensor scores = pick(logits, two);
  const Tensor doubt = exp(slice(scores, 1, 1, 2) - slice(scores, 1, 0, 1));  // The ratio of their probabilities.

  const Tensor offset =
      z - take_rows(medians_, best) + longest_step * doubt * take_rows(gaps_, best) * toward / lengths(toward);
  return {.z = core + offset, .outward = take_rows(radii_, best) * offset / lengths(offset)};
}

}  // namespace dren
