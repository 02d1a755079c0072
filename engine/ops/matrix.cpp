#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/ops/elementwise.h>
#include <dren/engine/profile.h>

namespace dren {
namespace {

Shape batch_axes(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape with_matrices(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

/// a and b have the same batch axes.
Tensor product(const Tensor& a, bool flip_a, const Tensor& b, bool flip_b, const Tensor& bias = {}) {
  const MatrixProduct shape = {.rows = a.size(flip_a ? -1 : -2),
                               .columns = b.size(flip_b ? -2 : -1),
                               .depth = a.size(flip_a ? -2 : -1),
                               .transpose_a = flip_a,
                               .transpose_b = flip_b,
                               .batch = batch_axes(a).count(),
                               .bias = bias.data()};
  Tensor y = Tensor::empty(with_matrices(batch_axes(a), shape.rows, shape.columns), a.backend());
  if (shape.flops() == 0) return bias.defined() ? broadcast_to(bias, y.shape()) : Tensor::zeros(y.shape(), a.backend());
  const Timed timed("matmul", a.backend(), shape.flops());
  a.backend().matmul(shape, a.data(), b.data(), y.data());
  return y;
}

// For y = a b, da = dy b^T and db = a^T dy. An operand that is stored transposed gets the transpose of that.
Tensor recorded_product(const Tensor& a, bool flip_a, const Tensor& b, bool flip_b, const Tensor& bias = {}) {
  const auto for_a = [=](const Tensor& dy) {
    return flip_a ? product(b, flip_b, dy, true) : product(dy, false, b, !flip_b);
  };
  const auto for_b = [=](const Tensor& dy) {
    return flip_b ? product(dy, true, a, flip_a) : product(a, !flip_a, dy, false);
  };
  const auto for_bias = [](const Tensor& dy) { return sum(dy, 0); };
  return record("matmul", product(a, flip_a, b, flip_b, bias), {{a, for_a}, {b, for_b}, {bias, for_bias}});
}

/// Where all of x's rows meet one matrix they make one tall product, and that matrix's gradient needs no sum.
Tensor times_one_matrix(const Tensor& x, const Tensor& matrix, bool flip, const Tensor& bias = {}) {
  if (x.rank() == 2) return recorded_product(x, false, matrix, flip, bias);
  const Axis last = x.shape().around(x.rank() - 1);
  const Tensor y = recorded_product(reshape(x, {last.outer, last.length}), false, matrix, flip, bias);
  return reshape(y, x.shape().with(x.rank() - 1, y.size(1)));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed) {
  backend_of("matmul", {a, b});
  const bool flip_a = transposed == Transposed::a || transposed == Transposed::both;
  const bool flip_b = transposed == Transposed::b || transposed == Transposed::both;
  require(a.rank() >= 2 && b.rank() >= 2 && a.size(flip_a ? -2 : -1) == b.size(flip_b ? -1 : -2), "matmul: shapes ",
          a.shape(), " and ", b.shape(), " do not fit");
  if (b.rank() == 2 && !flip_a) return times_one_matrix(a, b, flip_b);
  const Shape batch = common_shape("matmul", batch_axes(a), batch_axes(b));
  const auto batched = [&](const Tensor& x) {
    return batch_axes(x) == batch ? x : broadcast_to(x, with_matrices(batch, x.size(-2), x.size(-1)));
  };
  return recorded_product(batched(a), flip_a, batched(b), flip_b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  backend_of("linear", {x, weight, bias});
  require(x.rank() >= 1 && weight.rank() == 2 && x.size(-1) == weight.size(0) && bias.shape() == Shape{weight.size(1)},
          "linear: shapes ", x.shape(), ", ", weight.shape(), " and ", bias.shape(), " do not fit");
  return times_one_matrix(x, weight, false, bias);
}

// da[i] = 2 sum over j of dy[i][j] (a[i] - b[j]), and likewise for b.
Tensor squared_distances(const Tensor& a, const Tensor& b) {
  Backend& backend = backend_of("squared_distances", {a, b});
  require(a.rank() == 2 && b.rank() == 2 && a.size(1) == b.size(1), "squared_distances: shapes ", a.shape(), " and ",
          b.shape(), " do not fit");
  const MatrixProduct shape = {a.size(0), b.size(0), a.size(1)};
  if (shape.flops() == 0) return matmul(a, b, Transposed::b);  // Zeros.
  const Timed timed("squared_distances", backend, shape.flops());
  const Tensor y = Tensor::empty({shape.rows, shape.columns}, backend);
  backend.squared_distances(shape, a.data(), b.data(), y.data());

  const auto for_a = [=](const Tensor& dy) { return 2 * (a * sum(dy, 1, ReducedAxis::keep) - matmul(dy, b)); };
  const auto for_b = [=](const Tensor& dy) {
    return 2 * (b * reshape(sum(dy, 0), {b.size(0), 1}) - matmul(dy, a, Transposed::a));
  };
  return record("squared_distances", y, {{a, for_a}, {b, for_b}});
}

}  // namespace dren
