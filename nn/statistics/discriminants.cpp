#include <dren/engine/ops.h>
#include <dren/nn/losses.h>
#include <dren/nn/statistics/conjugate_gradients.h>
#include <dren/nn/statistics/discriminants.h>
#include <dren/nn/statistics/scaling.h>

#include <algorithm>
#include <utility>

namespace dren {
namespace {

/// More steps changed no accuracy. The error that is left lies in the directions that shrinkage damps anyway.
constexpr int solver_steps = 16;
/// So that the solver's arrays stay in the processor's cache.
constexpr int64_t classes_at_once = 192;

std::vector<int32_t> rows_in(std::span<const int32_t> fold_of, int64_t fold) {
  return rows_where(std::ssize(fold_of), [&](int32_t row) { return fold_of[row] == fold; });
}

/// The classes as the rows outside one fold show them.
struct Classes {
  Tensor means;
  Tensor shares;       ///< Of those rows.
  float share_of_row;  ///< 1 / their number.

  /// The covariance within classes is the mean of x x^T less this: the mean of m m^T for each row's class mean m.
  Tensor between() const { return matmul(means * reshape(shares, {-1, 1}), means, Transposed::a); }
  Tensor times_between(const Tensor& vectors) const {
    return matmul(matmul(vectors, means, Transposed::b) * shares, means);
  }
};

/// For each fold. It reads each row once.
std::vector<Classes> classes_outside(const OfRows& x, std::span<const int32_t> labels, int64_t classes,
                                     std::span<const int32_t> fold_of, int64_t folds) {
  std::vector<Tensor> means, counts;
  for (int64_t fold = 0; fold < folds; ++fold) {
    std::vector<int32_t> own(labels.size(), unlabelled);
    std::vector<float> sizes(classes);
    for (const int32_t row : rows_in(fold_of, fold)) ++sizes[own[row] = labels[row]];
    means.push_back(class_means(x, own, classes));
    counts.push_back(Tensor::from(sizes, {classes, 1}, means[0].backend()));
  }
  std::vector<Classes> outside;
  for (int64_t fold = 0; fold < folds; ++fold) {
    Tensor sums = Tensor::zeros(means[0].shape(), means[0].backend());
    Tensor sizes = Tensor::zeros({classes, 1}, means[0].backend());
    for (int64_t other = 0; other < folds; ++other) {
      if (other == fold) continue;
      sums = sums + counts[other] * means[other];
      sizes = sizes + counts[other];
    }
    const float share = 1.0F / std::max<int64_t>(std::ssize(labels) - std::ranges::count(fold_of, fold), 1);
    outside.push_back({sums / at_least(sizes, 1), reshape(sizes * share, {classes}), share});
  }
  return outside;
}

/// The mean of the diagonal of the covariance within classes.
float variance_within(const Classes& classes) {
  // The columns are standardised, so all that the class means do not explain is left. The floor keeps the shifts above
  // rounding error where each class is one point.
  const Tensor explained = sum(mean(classes.means * classes.means, 1) * classes.shares);
  return std::max(1 - explained.item(), 0.05F);
}

LinearScores with_biases(const Tensor& weights, const Tensor& means) {
  return {weights, -0.5 * sum(weights * means, 2)};
}

/// Forms each fold's covariance as a matrix.
Discriminants solve_with_matrices(const OfRows& x, std::span<const int32_t> fold_of, std::vector<Classes> outside,
                                  const std::vector<float>& shifts) {
  const int64_t width = outside[0].means.size(1);
  const Tensor zeros = Tensor::zeros({width, width}, outside[0].means.backend());
  std::vector<Tensor> squares;
  Tensor total = zeros;
  for (int64_t fold = 0; fold < std::ssize(outside); ++fold) {
    squares.push_back(sum_batches(zeros, rows_in(fold_of, fold), [&](Rows rows) {
      const Tensor some = x(rows);
      return matmul(some, some, Transposed::a);
    }));
    total = total + squares.back();
  }

  Discriminants discriminants;
  for (size_t fold = 0; fold < outside.size(); ++fold) {
    const Classes classes = std::move(outside[fold]);
    const Tensor covariance = (total - std::exchange(squares[fold], {})) * classes.share_of_row - classes.between();
    const auto times_covariance = [&](const Tensor& vectors) { return matmul(vectors, covariance); };
    std::vector<Tensor> weights, biases;
    for_each_batch(first_rows(classes.means.size(0)), classes_at_once, [&](Rows rows) {
      const Tensor means = rows_of(classes.means, rows);
      const LinearScores some = with_biases(solve_shifted(times_covariance, means, shifts, solver_steps), means);
      weights.push_back(some.weights);
      biases.push_back(some.biases);
    });
    discriminants.push_back({concatenate(weights, 1), concatenate(biases, 1)});
  }
  return discriminants;
}

/// Goes through the rows at each step, for all folds at once, so a wide trunk needs no matrix of width x width.
Discriminants solve_through_rows(const OfRows& x, std::span<const int32_t> fold_of, const std::vector<Classes>& outside,
                                 const std::vector<float>& shifts) {
  const int64_t folds = std::ssize(outside);
  const int64_t classes = outside[0].means.size(0);
  std::vector<float> shares;
  for (const int32_t own : fold_of) {
    for (int64_t fold = 0; fold < folds; ++fold) shares.push_back(fold == own ? 0 : outside[fold].share_of_row);
  }
  const Tensor row_shares = Tensor::from(shares, {std::ssize(fold_of), folds, 1}, outside[0].means.backend());

  // There is a vector for each fold and class.
  const auto times_covariances = [&](const Tensor& vectors) {
    std::vector<Tensor> between;
    between.reserve(folds);
    for (int64_t fold = 0; fold < folds; ++fold) {
      between.push_back(outside[fold].times_between(slice(vectors, 0, fold * classes, (fold + 1) * classes)));
    }
    const Tensor zeros = Tensor::zeros(vectors.shape(), vectors.backend());
    const Tensor overall = sum_batches(zeros, first_rows(row_shares.size(0)), [&](Rows rows) {
      const Tensor some = x(rows);
      const Tensor along = reshape(matmul(some, vectors, Transposed::b), {-1, folds, classes});
      return matmul(reshape(along * rows_of(row_shares, rows), {-1, folds * classes}), some, Transposed::a);
    });
    return overall - concatenate(between, 0);
  };
  std::vector<Tensor> means(folds);
  std::ranges::transform(outside, means.begin(), &Classes::means);
  const Tensor weights = solve_shifted(times_covariances, concatenate(means, 0), shifts, solver_steps);

  Discriminants discriminants;
  for (int64_t fold = 0; fold < folds; ++fold) {
    discriminants.push_back(with_biases(slice(weights, 1, fold * classes, (fold + 1) * classes), means[fold]));
  }
  return discriminants;
}

}  // namespace

Tensor LinearScores::operator()(const Tensor& x) const {
  const int64_t width = weights.size(-1);
  return matmul(width == x.size(1) ? x : slice(x, 1, 0, width), reshape(weights, {-1, width}), Transposed::b) +
         reshape(biases, {-1});
}

Discriminants fit_discriminants(const OfRows& x, std::span<const int32_t> labels, int64_t classes,
                                std::span<const int32_t> fold_of, int64_t folds, const std::vector<float>& shrinkages) {
  std::vector<Classes> outside = classes_outside(x, labels, classes, fold_of, folds);
  std::vector<float> shifts = shrinkages;
  for (const float variance = variance_within(outside.back()); float& shift : shifts) shift *= variance;
  // The matrices must be quicker than the rows, and no larger than those or than the weights that are solved for.
  const int64_t width = outside[0].means.size(1);
  const bool small = folds * width <= std::ssize(labels) || width <= std::ssize(shifts) * classes;
  return small && width <= solver_steps * folds * classes ? solve_with_matrices(x, fold_of, std::move(outside), shifts)
                                                          : solve_through_rows(x, fold_of, outside, shifts);
}

Tensor held_out_scores(const Discriminants& discriminants, const Tensor& x, std::span<const int32_t> fold_of) {
  std::vector<Tensor> by_fold;
  std::vector<int32_t> place_of(fold_of.size());
  int32_t places = 0;
  for (int64_t fold = 0; fold < std::ssize(discriminants); ++fold) {
    const std::vector<int32_t> rows = rows_in(fold_of, fold);
    for (const int32_t row : rows) place_of[row] = places++;
    if (!rows.empty()) by_fold.push_back(discriminants[fold](rows_of(x, rows)));
  }
  return rows_of(concatenate(by_fold, 0), place_of);
}

}  // namespace dren
