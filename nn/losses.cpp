#include <dren/engine/autograd.h>
#include <dren/engine/ops.h>
#include <dren/nn/losses.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

/// Too small to matter in a sum of probabilities, yet its reciprocal is far from overflowing in a gradient.
constexpr float tiny = 1e-30F;

Tensor finite_log(const Tensor& x) { return log(at_least(x, tiny)); }

Tensor rows_summing_to_one(const Tensor& x) { return x / at_least(sum(x, 1, ReducedAxis::keep), tiny); }

/// The N of two N x N matrices.
int64_t sample_count(const char* operation, const Tensor& p, const Tensor& q) {
  require(p.rank() == 2 && p.size(0) == p.size(1) && p.shape() == q.shape(), operation, ": P ", p.shape(), " and Q ",
          q.shape(), " are not square matrices of one size");
  return p.size(0);
}

/// Checks the labels, and counts the rows that have one, or gives 1 if none has. Indexing by `unlabelled` selects zero,
/// which leaves the other rows out of this sum and of any that it divides.
Tensor labelled_count(const char* operation, const Tensor& logits, const Tensor& labels) {
  require(logits.rank() == 2 && labels.shape() == Shape{logits.size(0)}, operation, ": the logits ", logits.shape(),
          " need one label for each row, not ", labels.shape());
  check_indices(operation, labels, logits.size(1));
  return at_least(sum(take_rows(Tensor::full({logits.size(1)}, 1, logits.backend()), labels)), 1);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  const Tensor labelled = labelled_count("cross_entropy", logits, labels);
  return -sum(pick(log_softmax(logits), labels)) / labelled;
}

Tensor accuracy(const Tensor& logits, const Tensor& labels) {
  const Tensor labelled = labelled_count("accuracy", logits, labels);
  const Tensor numbers = cumulative_sum(Tensor::full({logits.size(1)}, 1, logits.backend()), 0);  // Classes, from 1.
  const Tensor is_predicted = equal(take_rows(numbers, argmax(logits)), take_rows(numbers, labels));
  const Tensor is_greatest = equal(pick(logits, labels), max(logits, 1));  // Not so in a row that holds NaN.
  return sum(is_predicted * is_greatest) / labelled;
}

Tensor mean_squared_error(const Tensor& predicted, const Tensor& target) {
  require(predicted.shape() == target.shape(), "mean_squared_error: shapes ", predicted.shape(), " and ",
          target.shape(), " differ");
  const Tensor error = predicted - target;
  return mean(error * error);
}

float usable_perplexity(int64_t count, float perplexity) {
  const auto neighbours = static_cast<float>(count - 1);
  return perplexity < neighbours ? perplexity : std::max(neighbours / 3, 1.0F);
}

Tensor gaussian_affinities(const Tensor& features, float perplexity) {
  require(features.rank() == 2, "gaussian_affinities: the features ", features.shape(), " are not a matrix");
  require(perplexity >= 1, "gaussian_affinities: the perplexity must be at least 1, not ", perplexity);
  const int64_t count = features.size(0);
  if (count < 2) return Tensor::zeros({count, count}, features.backend());
  const Tensor x = features.detach();
  const Tensor p = conditional_affinities(squared_distances(x, x), usable_perplexity(count, perplexity));
  return (p + transpose(p)) * (0.5 / static_cast<double>(count));
}

Tensor student_t_affinities(const Tensor& z, float nu) {
  require(nu > 0, "student_t_affinities: the degrees of freedom must be positive, not ", nu);
  const Tensor distances = squared_distances(z, z);
  const Tensor others = 1 - Tensor::identity(z.size(0), z.backend());
  // The usual nu = 1 needs a division alone, where a power costs a logarithm and an exponential.
  const Tensor kernel = nu == 1 ? others / (1 + distances) : others * pow(1 + distances / nu, -(nu + 1) / 2);
  return kernel / at_least(sum(kernel), tiny);
}

Tensor kl_divergence(const Tensor& p, const Tensor& q) {
  sample_count("kl_divergence", p, q);
  return sum(p * (finite_log(p) - finite_log(q)));
}

Tensor student_t_kl(const Tensor& p, const Tensor& z) {
  const Tensor points = z.detach();
  const Tensor spread = 1 + squared_distances(points, points);
  const Tensor total = sum((1 - Tensor::identity(z.size(0), z.backend())) / spread);
  const Tensor value = sum(p.detach() * finite_log(p.detach() * spread * total));
  return record("student_t_kl", value, {{z, [=](const Tensor& dy) { return dy * student_t_kl_gradient(p, points); }}});
}

Divergence renyi_divergence(float alpha) {
  require(alpha > 0 && std::isfinite(alpha), "renyi_divergence: the order alpha must be positive, not ", alpha);
  return [alpha](const Tensor& p, const Tensor& q) {
    if (sample_count("renyi_divergence", p, q) < 2 || alpha == 1) return kl_divergence(p, q);
    // tiny^alpha is not small when alpha is, so where p is 0 the term is pushed out of the sum.
    const Tensor log_terms = alpha * finite_log(p) - 1e4 * equal(p, 0) + (1 - alpha) * finite_log(q);
    return sum(log_sum_exp(reshape(log_terms, {-1}))) / (alpha - 1);
  };
}

Tensor wasserstein_distance(const Tensor& p, const Tensor& q) {
  const int64_t count = sample_count("wasserstein_distance", p, q);
  if (count < 2) return kl_divergence(p, q);
  const Tensor by_falling_p = top_k(p - Tensor::identity(count, p.backend()), count - 1);  // Itself comes last.
  const Tensor surplus = pick(rows_summing_to_one(p) - rows_summing_to_one(q), by_falling_p);
  return mean(abs(cumulative_sum(surplus, 1)));
}

}  // namespace dren
