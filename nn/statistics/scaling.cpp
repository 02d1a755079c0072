#include <dren/engine/ops.h>
#include <dren/nn/statistics/scaling.h>

#include <algorithm>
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

std::vector<std::vector<int32_t>> members_of(std::span<const int32_t> labels, int64_t classes) {
  std::vector<std::vector<int32_t>> members(classes);
  for (int32_t row = 0; row < std::ssize(labels); ++row) {
    if (labels[row] >= 0) members[labels[row]].push_back(row);
  }
  return members;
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
  const Tensor first = x(first_rows(1));
  const Tensor zeros = Tensor::zeros(first.shape(), first.backend());
  std::vector<Tensor> means;
  means.reserve(classes);
  for (const std::vector<int32_t>& rows : members_of(labels, classes)) {
    means.push_back(
        sum_batches(zeros, rows, [&](Rows batch) { return sum(x(batch), 0) / static_cast<double>(rows.size()); }));
  }
  return concatenate(means, 0);
}

Tensor class_medians(const Tensor& x, std::span<const int32_t> labels, int64_t classes) {
  const std::vector<float> values = x.values();
  const int64_t width = x.size(1);
  std::vector<float> medians;
  for (std::vector<int32_t>& rows : members_of(labels, classes)) {
    for (int64_t column = 0; column < width; ++column) {
      const auto value = [&](int32_t row) { return values[row * width + column]; };
      std::ranges::nth_element(rows, rows.begin() + std::ssize(rows) / 2, {}, value);
      medians.push_back(rows.empty() ? 0 : value(rows[rows.size() / 2]));
    }
  }
  return Tensor::from(medians, {classes, width}, x.backend());
}

Tensor whitening_within_classes(const Tensor& x, std::vector<int32_t> labels) {
  for (int32_t& label : labels) ++label;
  const Tensor means = class_means([&](Rows rows) { return rows_of(x, rows); }, labels, std::ranges::max(labels) + 1);
  const Tensor residuals = x - rows_of(means, labels);
  const Tensor identity = Tensor::identity(x.size(1), x.backend());
  const Tensor covariance = matmul(residuals, residuals, Transposed::a) / at_least(sum(residuals * residuals), 1e-20F);
  // Newton and Schulz's iteration for the inverse square root. The trace of about 1 keeps it within reach.
  Tensor root = covariance + 0.1 / static_cast<double>(x.size(1)) * identity;
  Tensor inverse_root = identity;
  for (int step = 0; step < 15; ++step) {
    const Tensor correction = (3 * identity - matmul(inverse_root, root)) / 2;
    root = matmul(root, correction);
    inverse_root = matmul(correction, inverse_root);
  }
  const Tensor whitened = matmul(x, inverse_root);
  return inverse_root * sqrt(at_least(sum(x * x), 1e-20F) / at_least(sum(whitened * whitened), 1e-20F));
}

// Subspace iteration from a random start (Halko, Martinsson and Tropp, 2011).
Tensor principal_axes(const Tensor& x, int64_t count, uint64_t seed) {
  Random random({seed});
  Tensor axes = Tensor::normal({count, x.size(1)}, 1, random, x.backend());
  for (int pass = 0; pass < 3; ++pass) axes = orthonormal_rows(matmul(matmul(axes, x, Transposed::b), x));
  return transpose(axes);
}

}  // namespace dren
