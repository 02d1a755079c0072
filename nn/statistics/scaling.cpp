#include <dren/engine/ops.h>
#include <dren/nn/statistics/scaling.h>

#include <cmath>
#include <numeric>

namespace dren {
namespace {

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

/// Modified Gram-Schmidt, on the host and in double precision, since it subtracts nearly equal numbers.
Tensor orthonormal_rows(const Tensor& matrix) {
  const std::vector<float> given = matrix.values();
  std::vector<double> values(given.begin(), given.end());
  const int64_t width = matrix.size(1);
  const auto row_at = [&](int64_t i) { return std::span(values).subspan(i * width, width); };
  for (int64_t i = 0; i < matrix.size(0); ++i) {
    const std::span<double> row = row_at(i);
    const double length = std::sqrt(dot(row, row));
    for (int64_t earlier = 0; earlier < i; ++earlier) {
      const std::span<const double> axis = row_at(earlier);
      const double overlap = dot(row, axis);
      for (int64_t j = 0; j < width; ++j) row[j] -= overlap * axis[j];
    }
    const double rest = std::sqrt(dot(row, row));
    const double scale = rest > 1e-6 * length ? 1 / rest : 0;  // Less is float32's rounding, not a new direction.
    for (double& value : row) value *= scale;
  }
  return Tensor::from({values.begin(), values.end()}, matrix.shape(), matrix.backend());
}

}  // namespace

Standardiser::Standardiser(const Scope& scope, int64_t width, Scaling scaling)
    : Module(scope),
      scaling_(scaling),
      mean_(scope.buffer("mean", {width}, all_equal_to(0))),
      scale_(scope.buffer("scale", {width}, all_equal_to(1))) {}

Tensor Standardiser::unskewed(const Tensor& x) const { return scaling_ == Scaling::activations ? sqrt(relu(x)) : x; }

void Standardiser::fit(const OfRows& x, Rows rows) const {
  const Moments moments = column_moments([&](Rows batch) { return unskewed(x(batch)); }, rows);
  mean_.assign(moments.mean);
  Tensor deviation = sqrt(moments.variance);
  // A channel that hardly ever fires would otherwise outweigh all others in the one image where it does.
  if (scaling_ == Scaling::activations) deviation = deviation + 0.05 * mean(deviation);
  scale_.assign(greater(deviation, 0) / at_least(deviation, 1e-30F));
}

Tensor Standardiser::operator()(const Tensor& x) const { return (unskewed(x) - mean_) * scale_; }

Moments column_moments(const OfRows& x, Rows rows) {
  const Tensor first = reshape(x(rows.first(1)), {-1});
  const Tensor zeros = Tensor::zeros(first.shape(), first.backend());
  const auto count = static_cast<double>(rows.size());
  const Tensor mean = first + sum_batches(zeros, rows, [&](Rows batch) { return sum(x(batch) - first, 0); }) / count;
  const Tensor squares = sum_batches(zeros, rows, [&](Rows batch) {
    const Tensor centred = x(batch) - mean;
    return sum(centred * centred, 0);
  });
  return {mean, squares / count};
}

Moments column_moments(const Tensor& x) {
  return column_moments([&](Rows rows) { return rows_of(x, rows); }, first_rows(x.size(0)));
}

Tensor class_means(const OfRows& x, std::span<const int32_t> labels, int64_t classes) {
  std::vector<std::vector<int32_t>> members(classes);
  for (int32_t row = 0; row < std::ssize(labels); ++row) {
    if (labels[row] >= 0) members[labels[row]].push_back(row);
  }
  const Tensor first = x(first_rows(1));
  const Tensor zeros = Tensor::zeros(first.shape(), first.backend());
  std::vector<Tensor> means;
  means.reserve(classes);
  for (const std::vector<int32_t>& rows : members) {
    means.push_back(
        sum_batches(zeros, rows, [&](Rows batch) { return sum(x(batch), 0) / static_cast<double>(rows.size()); }));
  }
  return concatenate(means, 0);
}

// Subspace iteration from a random start (Halko, Martinsson and Tropp, 2011).
Tensor principal_axes(const Tensor& x, int64_t count, uint64_t seed) {
  Random random({seed});
  Tensor axes = Tensor::normal({count, x.size(1)}, 1, random, x.backend());
  for (int pass = 0; pass < 3; ++pass) axes = orthonormal_rows(matmul(matmul(axes, x, Transposed::b), x));
  return transpose(axes);
}

}  // namespace dren
