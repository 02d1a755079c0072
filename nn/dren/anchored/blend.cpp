#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/blend.h>
#include <dren/nn/dren/calibration.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/optimisers.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace dren {
namespace {

constexpr int steps = 100;
constexpr float rate = 0.2F;
constexpr int64_t most_scores = 1 << 18;  ///< For each candidate.

/// The logarithm of each class's count.
Tensor log_priors(std::span<const int32_t> labels, int64_t classes, Backend& backend) {
  std::vector<float> counts(classes);
  for (const int32_t label : labels) ++counts[label];
  return log(at_least(Tensor::from(counts, {classes}, backend), 1e-6F));
}

/// A sample of the positions whose class is in another fold too. Of the others, no classifier could know better.
/// It is empty if they would all have the same answer.
std::vector<int32_t> fair_questions(const Examples& examples, const Folds& folds, int64_t classes, uint64_t seed) {
  std::vector<std::set<int32_t>> folds_with(classes);
  for (int64_t i = 0; i < examples.size(); ++i) folds_with[examples.labels[i]].insert(folds.of[i]);
  if (std::ranges::count_if(folds_with, [](const auto& some) { return some.size() > 1; }) < 2) return {};
  std::vector<int32_t> fair;
  for (int32_t i = 0; i < examples.size(); ++i) {
    if (folds_with[examples.labels[i]].size() > 1) fair.push_back(i);
  }
  const int64_t limit = std::clamp<int64_t>(most_scores / classes, 500, 8192);
  return items_at(fair, sample_indices(std::ssize(fair), limit, seed));
}

}  // namespace

LinearScores Blend::of(const std::vector<LinearScores>& candidates) const {
  const int64_t classes = biases.count();
  const int64_t width = candidates.back().weights.size(2);
  LinearScores blended = {Tensor::zeros({1, classes, width}, biases.backend()), reshape(biases, {1, classes})};
  int64_t first = 0;
  for (const LinearScores& some : candidates) {
    const Shape& shape = some.weights.shape();
    const Tensor shares = reshape(slice(weights, 0, first, first + shape[0]), {1, -1});
    first += shape[0];
    Tensor part = reshape(matmul(shares, reshape(some.weights, {shape[0], -1})), shape.with(0, 1));
    if (shape[2] < width) part = concatenate({part, Tensor::zeros({1, classes, width - shape[2]}, part.backend())}, 2);
    blended = {blended.weights + part, blended.biases + matmul(shares, some.biases)};
  }
  return blended;
}

Blend fit_blend(const std::vector<Discriminants>& candidates, const OfRows& x, const Examples& examples,
                const Folds& folds, int64_t classes, uint64_t seed) {
  Backend& backend = candidates.front().front().biases.backend();
  const std::vector<int32_t> asked = fair_questions(examples, folds, classes, seed);
  int64_t count = 0;
  for (const Discriminants& some : candidates) count += some.front().biases.size(0);
  if (asked.empty()) {
    // With no evidence, take the plainest candidate. Its scores grow with the number of columns; this claims little.
    std::vector<float> weights(count);
    weights[candidates.front().front().biases.size(0) - 1] = 1.0F / candidates.back().front().weights.size(2);
    return {Tensor::from(weights, {count}, backend), Tensor::zeros({classes}, backend), NAN};
  }

  const Tensor held_out = stack_batches(asked, [&](std::span<const int32_t> positions) {
    const Tensor rows = x(positions);
    std::vector<Tensor> scores;
    scores.reserve(candidates.size());
    for (const Discriminants& some : candidates) {
      scores.push_back(held_out_scores(some, rows, items_at(folds.of, positions)));
    }
    return concatenate(scores, 1);
  });
  // A row for each candidate, brought to one scale so that one rate suits them all.
  const Tensor raw = permute(reshape(held_out, {-1, count, classes}), {1, 0, 2});
  const Tensor centred = reshape(raw - mean(raw, 2, ReducedAxis::keep), {count, -1});
  const Tensor spread = sqrt(at_least(mean(centred * centred, 1), 1e-6F));
  const Tensor scores = centred / reshape(spread, {count, 1});

  const std::vector<int32_t> labels = items_at(examples.labels, asked);
  const std::vector<int32_t> groups = items_at(examples.groups, asked);
  const Tensor truth = Tensor::from_indices(labels, {std::ssize(labels)}, backend);
  // Each bias has a standard normal prior. The samples of a group err together, so they count as one against it.
  const double prior_weight = 0.5 / static_cast<double>(std::set(groups.begin(), groups.end()).size());

  const Tensor priors = log_priors(examples.labels, classes, backend);
  const Tensor log_weights = Tensor::full({1, count}, std::log(2.0F / count), backend).as_parameter();
  const Tensor biases = Tensor::zeros({classes}, backend).as_parameter();
  const auto logits = [&] { return reshape(matmul(exp(log_weights), scores), {-1, classes}) + (priors + biases); };
  Adam adam({{{{"log_weights", log_weights}, {"biases", biases}}, rate}}, {.beta1 = 0.8F, .beta2 = 0.9F});
  for (int step = 0; step < steps; ++step) {
    adam.set_rate_factor(1 - static_cast<float>(step) / steps);
    (calibration_loss(logits(), truth) + prior_weight * sum(biases * biases)).backward();
    adam.step();
  }

  const NoGrad no_grad;
  return {reshape(exp(log_weights), {count}) / spread, priors + biases,
          static_cast<float>(accuracy(most_likely(logits()), labels))};
}

}  // namespace dren
