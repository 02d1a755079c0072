#pragma once

// Losses, among them the terms of DREN's:
//
//     const Tensor p = gaussian_affinities(features.detach(), perplexity);
//     const Tensor q = student_t_affinities(z);
//     const Tensor loss = (1 - lambda) * cross_entropy(logits, labels) + lambda * divergence(p, q);
//
// None of them waits for the back end, and all accept a batch of one.

#include <dren/engine/tensor.h>

#include <functional>

namespace dren {

/// The label of a sample that has none.
constexpr int32_t unlabelled = -1;

/// The mean of -log softmax(logits)[label] over the rows that have a label, or 0 if none has. `labels` holds N indices,
/// each a column of `logits` or `unlabelled`. Any other is an InputError, which a GPU throws at the next read.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

/// Among the same rows, the share whose label is the first of their greatest logits. Not differentiable.
Tensor accuracy(const Tensor& logits, const Tensor& labels);

/// The mean over all elements of the squared difference. The shapes must be equal.
Tensor mean_squared_error(const Tensor& predicted, const Tensor& target);

/// `perplexity` if `count` samples allow it, else a third of each one's neighbours.
float usable_perplexity(int64_t count, float perplexity);

/// P (N x N, symmetric, summing to 1): how near the rows of `features` are to each other, under Gaussians that give
/// each row the usable perplexity. It is the target, so no gradient flows through it.
Tensor gaussian_affinities(const Tensor& features, float perplexity = 30);

/// Q (N x N, symmetric, summing to 1): proportional to (1 + |z_i - z_j|^2 / nu)^(-(nu + 1) / 2) off the diagonal.
Tensor student_t_affinities(const Tensor& z, float nu = 1);

/// A scalar that says how far Q is from P. Any function of the engine's operations will do.
using Divergence = std::function<Tensor(const Tensor& p, const Tensor& q)>;

/// sum p log(p / q), with 0 log 0 = 0.
Tensor kl_divergence(const Tensor& p, const Tensor& q);

/// The same as kl_divergence(p, student_t_affinities(z)) for a symmetric P that sums to 1, but quicker. Only
/// `z` gets a gradient.
Tensor student_t_kl(const Tensor& p, const Tensor& z);

/// log(sum p^alpha q^(1 - alpha)) / (alpha - 1), for a positive order `alpha`. At 1 it is KL.
Divergence renyi_divergence(float alpha = 0.5F);

/// Wasserstein-1, as the mean over rows. A row's N - 1 neighbours stand on a line in order of falling p, 1 / (N - 1)
/// apart, and its p and q are each rescaled to sum to 1.
Tensor wasserstein_distance(const Tensor& p, const Tensor& q);

}  // namespace dren
