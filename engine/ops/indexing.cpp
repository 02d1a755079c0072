#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

namespace dren {
namespace {

/// Selects along `axis`: the axes before it are shared with `indices`, and those after it come along.
Tensor gather(const char* operation, const Tensor& x, int axis, const Tensor& indices) {
  Backend& backend = x.backend();
  require(indices.element() == Element::index, operation, ": the second tensor must hold indices");
  require(&indices.backend() == &backend, operation, ": the tensors are on different back ends");
  const Axis around = x.shape().around(axis);
  Shape shape = indices.shape();
  shape.insert(shape.end(), x.shape().begin() + axis + 1, x.shape().end());
  if (shape.count() == 0 || x.count() == 0) return Tensor::zeros(shape, backend);

  const int64_t count = indices.count() / around.outer;
  const Timed timed(operation, backend, 0);
  const Tensor y = Tensor::empty(shape, backend, x.element());
  backend.gather(around, count, indices.index_data(), x.data(), y.data());
  const auto derivative = [=, original = x.shape()](const Tensor& dy) {
    const Timed timed("gather gradient", dy.backend(), dy.count());
    Tensor dx = Tensor::empty(original, dy.backend());
    dy.backend().gather_gradient(around, count, indices.index_data(), dy.data(), dx.data());
    return dx;
  };
  return record(operation, y, {{x, derivative}});
}

}  // namespace

Tensor take_rows(const Tensor& x, const Tensor& indices) {
  return gather("take_rows", x, x.shape().resolve(0, "take_rows"), indices);
}

Tensor pick(const Tensor& x, const Tensor& indices) {
  require(x.rank() >= 2 && (indices.rank() == 1 || indices.rank() == 2) && indices.size(0) == x.size(0),
          "pick: indices of shape ", indices.shape(), " do not match the rows of ", x.shape());
  return gather("pick", x, 1, indices);
}

void IndexRange::refuse(int32_t index) const {
  throw InputError(text(operation, ": ", index, " is out of range; expected 0 to ", length - 1, ", or -1 for none"));
}

void check_indices(const char* operation, const Tensor& indices, int64_t length) {
  require(indices.element() == Element::index, operation, ": expected indices, but the tensor holds numbers");
  if (indices.count() > 0) indices.backend().check_indices({operation, length}, indices.count(), indices.index_data());
}

Tensor top_k(const Tensor& x, int64_t k, Extreme extreme) {
  Backend& backend = backend_of("top_k", {x});
  require(x.rank() == 2 && k >= 0 && k <= x.size(1), "top_k: shape ", x.shape(), " is not a matrix with ", k,
          " columns or more");
  const Timed timed("top_k", backend, 0);
  Tensor indices = Tensor::empty({x.size(0), k}, backend, Element::index);
  if (indices.count() > 0) backend.top_k(extreme, x.size(0), x.size(1), k, x.data(), indices.index_data());
  return indices;
}

Tensor argmax(const Tensor& x, int axis) {
  axis = x.shape().resolve(axis, "argmax");
  const auto [outer, length, inner] = x.shape().around(axis);
  require(length > 0, "argmax: axis ", axis, " of shape ", x.shape(), " is empty");
  const Tensor lines = permute(x.viewed_as({outer, length, inner}), {0, 2, 1});
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return top_k(lines.viewed_as({outer * inner, length}), 1).viewed_as(shape);
}

}  // namespace dren
