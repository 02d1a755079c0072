#pragma once

// Summaries of a matrix that has a row for each sample.

#include <dren/nn/dren/features.h>
#include <dren/nn/module.h>

namespace dren {

/// What is known about the columns.
enum class Scaling {
  activations,  ///< Averages of ReLUs: never negative, skewed, and in like units. Their square roots are used.
  any,
};

inline Scaling scaling_of(const FeatureShape& shape) { return shape.table ? Scaling::any : Scaling::activations; }

/// Brings each column to mean 0 and deviation about 1, and a constant one to 0.
class Standardiser : public Module {
 public:
  Standardiser(const Scope& scope, int64_t width, Scaling scaling);
  void fit(const Tensor& x) const;
  Tensor operator()(const Tensor& x) const;

 private:
  Tensor unskewed(const Tensor& x) const;

  Scaling scaling_;
  Tensor mean_, scale_;
};

/// A mean for each column, exact where the column is constant.
Tensor column_means(const Tensor& x);

/// For each column.
Tensor mean_squares(const Tensor& x);

/// The mean of the rows of `x` in each class, which is zero if it has none. Unlabelled rows are left out.
Tensor class_means(const OfRows& x, std::span<const int32_t> labels, int64_t classes);

/// Nearly the `count` directions in which the centred rows of `x` vary most, as orthonormal columns, the strongest
/// first. Columns beyond the rank of `x` are zero.
Tensor principal_axes(const Tensor& x, int64_t count, uint64_t seed);

}  // namespace dren
