#include <dren/engine/ops.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/statistics/calibration.h>
#include <dren/nn/statistics/cross_validation.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <array>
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
  float skill = 0;
  std::vector<int32_t> tested;  ///< The samples that it was fitted to.
};

Tensor log_counts(const std::vector<int64_t>& counts, Backend& backend) {
  return log(at_least(Tensor::from({counts.begin(), counts.end()}, {std::ssize(counts)}, backend), 1e-6F));
}

Tensor log_class_sizes(const std::vector<int32_t>& labels, int64_t classes, Backend& backend) {
  std::vector<int64_t> counts(classes);
  for (const int32_t label : labels) ++counts[label];
  return log_counts(counts, backend);
}

/// The samples whose class is in another fold too, so that a classifier which holds them out could be right.
std::vector<int32_t> testable_samples(const ClassificationTask& task) {
  std::vector<std::set<int32_t>> folds_with(task.class_sizes.size());
  for (size_t i = 0; i < task.labels.size(); ++i) folds_with[task.labels[i]].insert(task.folds.of[i]);
  return rows_where(std::ssize(task.labels), [&](int32_t i) { return folds_with[task.labels[i]].size() > 1; });
}

/// For each fold, and last for none: 1 / the groups that each class has outside it, or 0 if it has none.
std::vector<std::vector<float>> inverse_sizes(const ClassificationTask& task) {
  std::set<std::array<int32_t, 3>> groups;
  for (size_t i = 0; i < task.labels.size(); ++i) groups.insert({task.labels[i], task.groups[i], task.folds.of[i]});
  std::vector<std::vector<float>> sizes(task.folds.count + 1, std::vector<float>(task.class_sizes.size()));
  for (int32_t fold = 0; fold <= task.folds.count; ++fold) {
    for (const auto& [label, group, own_fold] : groups) sizes[fold][label] += own_fold == fold ? 0 : 1;
    for (float& size : sizes[fold]) size = size > 0 ? 1 / size : 0;
  }
  return sizes;
}

/// The mean of n samples is too long by their noise, and so its class's bias is too low by some t / 2n. Among many
/// columns that all but rules out a class of one or two. Held-out samples show t, as how far their own class's score
/// falls short of its mean's.
void correct_for_class_sizes(Discriminants& classifiers, const ClassificationTask& task, const OfRows& x,
                             const std::vector<int32_t>& samples) {
  const std::vector<std::vector<float>> inverse = inverse_sizes(task);
  const std::vector<int32_t> folds = items_at(task.folds.of, samples);
  const std::vector<float> scores = held_out_scores(classifiers, x(samples), folds).values();
  const Shape shape = classifiers[0].biases.shape();
  std::vector<std::vector<float>> biases;
  for (const LinearScores& classifier : classifiers) biases.push_back(classifier.biases.values());

  std::vector<float> halves_of_t;  // By least squares, for each shrinkage.
  for (int64_t candidate = 0; candidate < shape[0]; ++candidate) {
    double products = 0;
    double squares = 0;
    double shortfall_squares = 0;
    for (size_t i = 0; i < samples.size(); ++i) {
      const int32_t label = task.labels[samples[i]];
      const int64_t column = candidate * shape[1] + label;
      const double shortfall = -biases[folds[i]][column] - scores[i * shape.count() + column];
      shortfall_squares += shortfall * shortfall;
      products += inverse[folds[i]][label] * shortfall;
      squares += inverse[folds[i]][label] * inverse[folds[i]][label];
    }
    // Large classes say little of t, and their noise must not fall on a rare one: it takes three standard errors.
    const double t = products / squares;
    const double variance = std::max(shortfall_squares - t * products, 0.0) / std::ssize(samples) / squares;
    halves_of_t.push_back(t > 3 * std::sqrt(variance) ? static_cast<float>(t / 2) : 0);
  }
  Backend& backend = classifiers[0].biases.backend();
  for (size_t fold = 0; fold < classifiers.size(); ++fold) {
    classifiers[fold].biases = classifiers[fold].biases + Tensor::from(halves_of_t, {shape[0], 1}, backend) *
                                                              Tensor::from(inverse[fold], {shape[1]}, backend);
  }
}

/// Cohen's kappa, or 0 unless it is more than two and a half standard errors.
float skill_of(const std::vector<int32_t>& predicted, const std::vector<int32_t>& labels, int64_t classes) {
  const auto count = static_cast<double>(labels.size());
  std::vector<double> shares(classes);
  for (const int32_t label : labels) shares[label] += 1 / count;
  double chance = 0;
  for (const int32_t guess : predicted) chance += shares[guess] / count;
  const double gain = accuracy(predicted, labels) - chance;
  return gain > 2.5 * std::sqrt(chance * (1 - chance) / count) ? static_cast<float>(gain / (1 - chance)) : 0;
}

Stack fit_stack(const std::vector<Discriminants>& candidates, const ClassificationTask& task,
                const std::vector<int32_t>& testable, uint64_t seed) {
  Backend& backend = candidates.front().front().biases.backend();
  const int64_t classes = std::ssize(task.class_sizes);
  const int64_t count = std::ssize(task.inputs) * std::ssize(task.shrinkages);
  const int64_t limit = std::clamp<int64_t>(most_scores / classes, 500, 8192);
  const std::vector<int32_t> tested = sample_of(testable, limit, seed);
  if (tested.empty()) {
    // With no evidence, take the plainest candidate. Its scores grow with the number of columns, so divide by that.
    std::vector<float> weights(count);
    weights[task.shrinkages.size() - 1] = 1.0F / candidates.back().front().weights.size(2);
    return {Tensor::from(weights, {count}, backend), Tensor::zeros({classes}, backend)};
  }

  Tensor scores = stack_batches(tested, [&](Rows samples) {
    const Tensor x = task.inputs.back()(samples);
    std::vector<Tensor> parts;
    parts.reserve(candidates.size());
    for (const Discriminants& some : candidates) {
      parts.push_back(held_out_scores(some, x, items_at(task.folds.of, samples)));
    }
    return concatenate(parts, 1);
  });
  // A row for each candidate, brought to one scale so that one rate suits them all.
  scores = permute(reshape(scores, {-1, count, classes}), {1, 0, 2});
  scores = reshape(scores - mean(scores, 2, ReducedAxis::keep), {count, -1});
  const Tensor spread = sqrt(at_least(mean(scores * scores, 1), 1e-6F));
  scores = scores / reshape(spread, {count, 1});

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
  const std::vector<int32_t> predicted = most_likely(logits(sample_priors));
  return {reshape(exp(log_weights), {count}) / spread, log_counts(task.class_sizes, backend) + biases,
          static_cast<float>(accuracy(predicted, labels)), skill_of(predicted, labels, classes), tested};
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

/// Each fold's classifier lacks a part of the evidence, so the final one has a right to be surer. Where all the
/// error comes from having few samples, calibrated logits grow in proportion to their number; where none does, and so
/// the classifier is no better on its own samples than on others, they do not grow at all.
float gain_from_all_samples(const ClassificationTask& task, const LinearScores& of_all, const Stack& stack) {
  if (stack.skill == 0 || stack.accuracy == 1) return 1;
  const Tensor logits = stack_batches(stack.tested, [&](Rows samples) { return of_all(task.inputs.back()(samples)); });
  const double own_error = 1 - accuracy(most_likely(logits), items_at(task.labels, stack.tested));
  return static_cast<float>(1 + std::max(1 - own_error / (1 - stack.accuracy), 0.0) / (task.folds.count - 1));
}

std::vector<int32_t> repeated(const std::vector<int32_t>& items, int64_t times) {
  std::vector<int32_t> all;
  for (int64_t time = 0; time < times; ++time) append(all, items);
  return all;
}

}  // namespace

CrossValidation cross_validate(const ClassificationTask& task, uint64_t seed, const Progress& progress) {
  const char* const stage = "Fitting the classifier";
  const int64_t parts = std::ssize(task.inputs) + 1;
  std::vector<Discriminants> candidates;
  for (const OfRows& input : task.inputs) {
    const OfRows x = [&](Rows rows) {
      progress.step(stage, std::ssize(candidates), parts);
      return input(rows);
    };
    // One more fold, which is empty, gives the classifiers of all the samples.
    candidates.push_back(fit_discriminants(x, repeated(task.labels, task.views), std::ssize(task.class_sizes),
                                           repeated(task.folds.of, task.views), task.folds.count + 1, task.shrinkages));
  }
  std::vector<int32_t> testable = testable_samples(task);
  for (size_t input = 0; input < candidates.size() && !testable.empty(); ++input) {
    correct_for_class_sizes(candidates[input], task, task.inputs[input], sample_of(testable, 500, seed));
  }
  const std::vector<int32_t> testable_labels = items_at(task.labels, testable);
  if (std::set(testable_labels.begin(), testable_labels.end()).size() < 2)
    testable.clear();  // One answer proves nothing.
  Stack stack = fit_stack(candidates, task, testable, seed);
  CrossValidation result = {.judge_of = std::vector<int32_t>(task.labels.size(), task.folds.count),
                            .accuracy = stack.accuracy,
                            .skill = stack.skill};
  for (int32_t fold = 0; fold <= task.folds.count; ++fold)
    result.classifiers.push_back(stacked(candidates, fold, stack));
  result.gain = gain_from_all_samples(task, result.classifiers.back(), stack);
  stack.weights = stack.weights * result.gain;
  result.classifiers.back() = stacked(candidates, task.folds.count, stack);
  for (const int32_t sample : testable) result.judge_of[sample] = task.folds.of[sample];
  progress.step(stage, parts, parts);
  return result;
}

}  // namespace dren
