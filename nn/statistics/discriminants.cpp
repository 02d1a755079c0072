#include <dren/engine/ops.h>
#include <dren/nn/losses.h>
#include <dren/nn/statistics/conjugate_gradients.h>
#include <dren/nn/statistics/discriminants.h>
#include <dren/nn/statistics/scaling.h>

#include <algorithm>

namespace dren {
namespace {

/// More steps changed no accuracy. The error that is left lies in the directions that shrinkage damps anyway.
constexpr int solver_steps = 16;

std::vector<int32_t> rows_in(std::span<const int32_t> fold_of, int64_t fold) {
  return rows_where(std::ssize(fold_of), [&](int32_t row) { return fold_of[row] == fold; });
}

/// For each fold, the covariance within classes of the rows outside it: the mean of x x^T, less that of m m^T for each
/// row's class mean m. It can only be multiplied by, so a wide trunk needs no matrix of width x width.
class WithinClasses {
 public:
  WithinClasses(const OfRows& x, std::span<const int32_t> labels, int64_t classes, std::span<const int32_t> fold_of,
                int64_t folds);

  /// A row for each fold and class.
  Tensor means() const { return concatenate(means_, 0); }
  /// The mean of the diagonal, as the last fold sees it.
  float variance() const;
  /// Multiplies each row of `vectors`, which are laid out as the means are, by its fold's covariance.
  Tensor operator()(const Tensor& vectors) const;

 private:
  void form_second_moments(std::span<const int32_t> fold_of);
  Tensor times_second_moments(const Tensor& vectors) const;

  const OfRows& x_;
  int64_t classes_, folds_;
  std::vector<Tensor> means_, class_shares_;
  std::vector<float> share_of_row_;     ///< For each fold: 1 / the rows outside it.
  Tensor row_shares_;                   ///< N x folds: that, or 0 for a row in the fold.
  std::vector<Tensor> second_moments_;  ///< Formed only where that is cheaper than going through x at each step.
};

WithinClasses::WithinClasses(const OfRows& x, std::span<const int32_t> labels, int64_t classes,
                             std::span<const int32_t> fold_of, int64_t folds)
    : x_(x), classes_(classes), folds_(folds) {
  const int64_t count = std::ssize(labels);
  std::vector<float> row_shares(count * folds);
  for (int64_t fold = 0; fold < folds; ++fold) {
    share_of_row_.push_back(1.0F / std::max<int64_t>(count - std::ranges::count(fold_of, fold), 1));
    std::vector<int32_t> seen(count, unlabelled);
    std::vector<double> class_shares(classes);
    for (int64_t row = 0; row < count; ++row) {
      if (fold_of[row] == fold) continue;
      seen[row] = labels[row];
      row_shares[row * folds + fold] = share_of_row_.back();
      class_shares[labels[row]] += share_of_row_.back();
    }
    means_.push_back(class_means(x, seen, classes));
    class_shares_.push_back(Tensor::from({class_shares.begin(), class_shares.end()}, {classes}, means_[0].backend()));
  }
  row_shares_ = Tensor::from(row_shares, {count, folds}, means_[0].backend());
  const int64_t width = means_[0].size(1);
  if (count >= folds * width && width <= solver_steps * folds * classes) form_second_moments(fold_of);
}

void WithinClasses::form_second_moments(std::span<const int32_t> fold_of) {
  const Tensor zeros = Tensor::zeros({means_[0].size(1), means_[0].size(1)}, means_[0].backend());
  Tensor total = zeros;
  for (int64_t fold = 0; fold < folds_; ++fold) {
    second_moments_.push_back(sum_batches(zeros, rows_in(fold_of, fold), [&](Rows rows) {
      const Tensor x = x_(rows);
      return matmul(x, x, Transposed::a);
    }));
    total = total + second_moments_.back();
  }
  for (int64_t fold = 0; fold < folds_; ++fold) {
    second_moments_[fold] = (total - second_moments_[fold]) * share_of_row_[fold];
  }
}

float WithinClasses::variance() const {
  // The columns are standardised, so all that the class means do not explain is left. The floor keeps the shifts above
  // rounding error where each class is one point.
  const Tensor explained = sum(mean(means_.back() * means_.back(), 1) * class_shares_.back());
  return std::max(1 - explained.item(), 0.05F);
}

Tensor WithinClasses::times_second_moments(const Tensor& vectors) const {
  if (second_moments_.empty()) {
    const Tensor zeros = Tensor::zeros(vectors.shape(), vectors.backend());
    return sum_batches(zeros, first_rows(row_shares_.size(0)), [&](Rows rows) {
      const Tensor x = x_(rows);
      const Tensor shares = reshape(rows_of(row_shares_, rows), {-1, folds_, 1});
      const Tensor along = reshape(matmul(x, vectors, Transposed::b), {-1, folds_, classes_}) * shares;
      return matmul(reshape(along, {-1, folds_ * classes_}), x, Transposed::a);
    });
  }
  std::vector<Tensor> products;
  products.reserve(folds_);
  for (int64_t fold = 0; fold < folds_; ++fold) {
    products.push_back(matmul(slice(vectors, 0, fold * classes_, (fold + 1) * classes_), second_moments_[fold]));
  }
  return concatenate(products, 0);
}

Tensor WithinClasses::operator()(const Tensor& vectors) const {
  std::vector<Tensor> between;
  between.reserve(folds_);
  for (int64_t fold = 0; fold < folds_; ++fold) {
    const Tensor own = slice(vectors, 0, fold * classes_, (fold + 1) * classes_);
    between.push_back(matmul(matmul(own, means_[fold], Transposed::b) * class_shares_[fold], means_[fold]));
  }
  return times_second_moments(vectors) - concatenate(between, 0);
}

}  // namespace

Tensor LinearScores::operator()(const Tensor& x) const {
  const int64_t width = weights.size(-1);
  return matmul(width == x.size(1) ? x : slice(x, 1, 0, width), reshape(weights, {-1, width}), Transposed::b) +
         reshape(biases, {-1});
}

Discriminants fit_discriminants(const OfRows& x, std::span<const int32_t> labels, int64_t classes,
                                std::span<const int32_t> fold_of, int64_t folds, const std::vector<float>& shrinkages) {
  const WithinClasses covariance(x, labels, classes, fold_of, folds);
  const Tensor means = covariance.means();
  std::vector<float> shifts = shrinkages;
  for (const float variance = covariance.variance(); float& shift : shifts) shift *= variance;
  const Tensor weights = solve_shifted(std::cref(covariance), means, shifts, solver_steps);
  const Tensor biases = -0.5 * sum(weights * means, 2);

  Discriminants discriminants;
  for (int64_t first = 0; first < folds * classes; first += classes) {
    discriminants.push_back({slice(weights, 1, first, first + classes), slice(biases, 1, first, first + classes)});
  }
  return discriminants;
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
