#pragma once

// Summaries of a matrix that has a row for each sample.

#include <dren/nn/module.h>
#include <dren/nn/rows.h>

namespace dren {

/// What is known about the columns.
enum class Scaling {
  activations,  ///< Averages of ReLUs: never negative, skewed, and in like units. Their square roots are used.
  any,
};

/// Brings each column to mean 0 and deviation about 1, and a constant one to 0.
class Standardiser : public Module {
 public:
  Standardiser(const Scope& scope, int64_t width, Scaling scaling);
  /// From every one of `rows`, since a sample could miss a column that is rarely non-zero.
  void fit(const OfRows& x, Rows rows) const;
  Tensor operator()(const Tensor& x) const;

 private:
  Tensor unskewed(const Tensor& x) const;

  Scaling scaling_;
  Tensor mean_, scale_;
};

struct Moments {
  Tensor mean, variance;
};

/// Of each column, over some rows. They are exact where a column is constant.
Moments column_moments(const OfRows& x, Rows rows);
Moments column_moments(const Tensor& x);

/// The mean of the rows of `x` in each class, which is zero if it has none. Unlabelled rows are left out.
Tensor class_means(const OfRows& x, std::span<const int32_t> labels, int64_t classes);

/// The median of each column in each class, likewise.
Tensor class_medians(const Tensor& x, std::span<const int32_t> labels, int64_t classes);

/// A square matrix W for which x W is uncorrelated within classes, and varies as much as the centred `x` does in all.
/// The covariance is shrunk a little, so that directions without variance are not blown up. Unlabelled rows are one
/// class.
Tensor whitening_within_classes(const Tensor& x, std::vector<int32_t> labels);

/// Nearly the `count` directions in which the centred rows of `x` vary most, as orthonormal columns, the strongest
/// first. Columns beyond the rank of `x` are zero.
Tensor principal_axes(const Tensor& x, int64_t count, uint64_t seed);

}  // namespace dren
