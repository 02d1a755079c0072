#include <dren/engine/ops.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/statistics/calibration.h>
#include <dren/nn/statistics/cross_validation.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace dren {
namespace {

constexpr int steps = 100;
constexpr float rate = 0.2F;
constexpr int64_t most_scores = 1 << 18;  ///< For each candidate.

/// How the candidate classifiers add up to one.
struct Stack {
  Tensor weights;  ///< One for each candidate.
  Tensor biases;   ///< One for each class.
  float accuracy = NAN;
};

Tensor log_counts(const std::vector<int64_t>& counts, Backend& backend) {
  return log(at_least(Tensor::from({counts.begin(), counts.end()}, {std::ssize(counts)}, backend), 1e-6F));
}

Tensor log_class_sizes(const std::vector<int32_t>& labels, int64_t classes, Backend& backend) {
  std::vector<int64_t> counts(classes);
  for (const int32_t label : labels) ++counts[label];
  return log_counts(counts, backend);
}

/// Some of the samples whose class is in another fold too, so that a classifier which holds them out could be right.
/// There are none unless they would span two classes.
std::vector<int32_t> testable_samples(const ClassificationTask& task, uint64_t seed) {
  const int64_t classes = std::ssize(task.class_sizes);
  std::vector<std::set<int32_t>> folds_with(classes);
  for (size_t i = 0; i < task.labels.size(); ++i) folds_with[task.labels[i]].insert(task.folds.of[i]);
  if (std::ranges::count_if(folds_with, [](const auto& some) { return some.size() > 1; }) < 2) return {};
  const std::vector<int32_t> testable =
      rows_where(std::ssize(task.labels), [&](int32_t i) { return folds_with[task.labels[i]].size() > 1; });
  const int64_t limit = std::clamp<int64_t>(most_scores / classes, 500, 8192);
  return items_at(testable, sample_indices(std::ssize(testable), limit, seed));
}

Stack fit_stack(const std::vector<Discriminants>& candidates, const ClassificationTask& task, uint64_t seed) {
  Backend& backend = candidates.front().front().biases.backend();
  const int64_t classes = std::ssize(task.class_sizes);
  const int64_t count = std::ssize(task.inputs) * std::ssize(task.shrinkages);
  const std::vector<int32_t> tested = testable_samples(task, seed);
  if (tested.empty()) {
    // With no evidence, take the plainest candidate. Its scores grow with the number of columns, so divide by that.
    std::vector<float> weights(count);
    weights[task.shrinkages.size() - 1] = 1.0F / candidates.back().front().weights.size(2);
    return {Tensor::from(weights, {count}, backend), Tensor::zeros({classes}, backend)};
  }

  const Tensor held_out = stack_batches(tested, [&](Rows samples) {
    const Tensor x = task.inputs.back()(samples);
    std::vector<Tensor> scores;
    scores.reserve(candidates.size());
    for (const Discriminants& some : candidates) {
      scores.push_back(held_out_scores(some, x, items_at(task.folds.of, samples)));
    }
    return concatenate(scores, 1);
  });
  // A row for each candidate, brought to one scale so that one rate suits them all.
  const Tensor raw = permute(reshape(held_out, {-1, count, classes}), {1, 0, 2});
  const Tensor centred = reshape(raw - mean(raw, 2, ReducedAxis::keep), {count, -1});
  const Tensor spread = sqrt(at_least(mean(centred * centred, 1), 1e-6F));
  const Tensor scores = centred / reshape(spread, {count, 1});

  const std::vector<int32_t> labels = items_at(task.labels, tested);
  const std::vector<int32_t> groups = items_at(task.groups, tested);
  const Tensor truth = index_tensor(labels, backend);
  // Each bias has a standard normal prior. The samples of a group err together, so they count as one against it.
  const double prior_weight = 0.5 / static_cast<double>(std::set(groups.begin(), groups.end()).size());

  const Tensor sample_priors = log_class_sizes(task.labels, classes, backend);
  const Tensor log_weights = Tensor::full({1, count}, std::log(2.0F / count), backend).as_parameter();
  const Tensor biases = Tensor::zeros({classes}, backend).as_parameter();
  const auto logits = [&](const Tensor& priors) {
    return reshape(matmul(exp(log_weights), scores), {-1, classes}) + (priors + biases);
  };
  Adam adam({{{{"log_weights", log_weights}, {"biases", biases}}, rate}}, {.beta1 = 0.8F, .beta2 = 0.9F});
  for (int step = 0; step < steps; ++step) {
    adam.set_rate_factor(1 - static_cast<float>(step) / steps);
    (calibration_loss(logits(sample_priors), truth) + prior_weight * sum(biases * biases)).backward();
    adam.step();
  }

  const NoGrad no_grad;
  return {reshape(exp(log_weights), {count}) / spread, log_counts(task.class_sizes, backend) + biases,
          static_cast<float>(accuracy(most_likely(logits(sample_priors)), labels))};
}

/// The candidates of one fold as one classifier.
LinearScores stacked(const std::vector<Discriminants>& candidates, int32_t fold, const Stack& stack) {
  const int64_t classes = stack.biases.count();
  const int64_t width = candidates.back()[fold].weights.size(2);
  LinearScores total = {Tensor::zeros({1, classes, width}, stack.biases.backend()),
                        reshape(stack.biases, {1, classes})};
  int64_t first = 0;
  for (const Discriminants& of_input : candidates) {
    const LinearScores& some = of_input[fold];
    const Shape& shape = some.weights.shape();
    const Tensor shares = reshape(slice(stack.weights, 0, first, first + shape[0]), {1, -1});
    first += shape[0];
    Tensor part = reshape(matmul(shares, reshape(some.weights, {shape[0], -1})), shape.with(0, 1));
    if (shape[2] < width) part = concatenate({part, Tensor::zeros({1, classes, width - shape[2]}, part.backend())}, 2);
    total = {total.weights + part, total.biases + matmul(shares, some.biases)};
  }
  return total;
}

std::vector<int32_t> repeated(const std::vector<int32_t>& items, int64_t times) {
  std::vector<int32_t> all;
  for (int64_t time = 0; time < times; ++time) all.insert(all.end(), items.begin(), items.end());
  return all;
}

}  // namespace

CrossValidation cross_validate(const ClassificationTask& task, uint64_t seed, const Progress& progress) {
  const char* const stage = "Fitting the classifier";
  const int64_t parts = std::ssize(task.inputs) + 1;
  std::vector<Discriminants> candidates;
  for (const OfRows& x : task.inputs) {
    progress.step(stage, std::ssize(candidates), parts);
    // One more fold, which is empty, gives the classifiers of all the samples.
    candidates.push_back(fit_discriminants(x, repeated(task.labels, task.views), std::ssize(task.class_sizes),
                                           repeated(task.folds.of, task.views), task.folds.count + 1, task.shrinkages));
  }
  const Stack stack = fit_stack(candidates, task, seed);
  CrossValidation result = {.of_all = stacked(candidates, task.folds.count, stack), .accuracy = stack.accuracy};
  for (int32_t fold = 0; fold < task.folds.count; ++fold) {
    result.without_fold.push_back(stacked(candidates, fold, stack));
  }
  progress.step(stage, parts, parts);
  return result;
}

}  // namespace dren
