#pragma once

#include <dren/engine/tensor.h>

namespace dren {

/// Whether a reduced axis disappears, or stays with extent 1 so that the result broadcasts against the input.
enum class ReducedAxis { drop, keep };

/// Over all elements, to a scalar.
Tensor sum(const Tensor& x);
Tensor mean(const Tensor& x);

Tensor sum(const Tensor& x, int axis, ReducedAxis reduced = ReducedAxis::drop);
Tensor mean(const Tensor& x, int axis, ReducedAxis reduced = ReducedAxis::drop);
/// NaN if any value is. Equal maxima share the gradient.
Tensor max(const Tensor& x, int axis, ReducedAxis reduced = ReducedAxis::drop);

Tensor cumulative_sum(const Tensor& x, int axis);

/// Sums over the axes along which `shape` broadcasts to x's shape: the gradient of broadcasting.
Tensor sum_to(const Tensor& x, const Shape& shape);

}  // namespace dren
