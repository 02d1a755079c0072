#include <dren/engine/ops/checks.h>
#include <dren/engine/ops/elementwise.h>
#include <dren/engine/profile.h>

#include <algorithm>
#include <array>

namespace dren {
namespace {

/// The three operands, then the output.
using Arrays = std::array<Strided, 4>;

struct GridAxis {
  int64_t extent;
  std::array<int64_t, 4> strides;
};

/// The same walk on as few axes as possible, innermost first: two axes are one if every array crosses them evenly.
std::vector<GridAxis> merge_axes(const Shape& extents, const Arrays& arrays) {
  std::vector<GridAxis> axes;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    if (extents[axis] == 1) continue;
    GridAxis next = {extents[axis], {}};
    bool continues = !axes.empty();
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].data != nullptr) next.strides[i] = arrays[i].strides[axis];
      continues = continues && next.strides[i] == axes.back().strides[i] * axes.back().extent;
    }
    if (continues) {
      axes.back().extent *= next.extent;
    } else {
      axes.push_back(next);
    }
  }
  return axes;
}

/// A back end takes four axes, so any beyond those are looped over here.
void map_over(Backend& backend, Map map, std::span<const GridAxis> axes) {
  if (axes.size() > Map::rank) {
    for (int64_t position = 0; position < axes.back().extent; ++position) {
      map_over(backend, map, axes.first(axes.size() - 1));
      for (int i = 0; i < 3; ++i) map.operands[i].data += axes.back().strides[i];
      map.out += axes.back().strides[3];
    }
    return;
  }
  int slot = Map::rank;
  for (const auto& [extent, strides] : axes) {
    map.extents[--slot] = extent;
    for (int i = 0; i < 3; ++i) map.operands[i].strides[slot] = strides[i];
    map.out_strides[slot] = strides[3];
  }
  backend.map(map);
}

void run(const char* operation, Backend& backend, Formula formula, const Shape& extents, const Arrays& arrays) {
  if (extents.count() == 0) return;
  const Timed timed(operation, backend, formula == Formula::copy ? 0 : extents.count());
  Map map = {.formula = formula, .out = arrays[3].data};
  for (int i = 0; i < 3; ++i) map.operands[i] = {arrays[i].data, arrays[i].constant};
  map_over(backend, map, merge_axes(extents, arrays));
}

}  // namespace

Shape common_shape(const char* operation, const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return common_shape(operation, b, a);
  Shape result = a;
  auto extent = result.end() - b.rank();
  for (const int64_t other : b) {
    require(*extent == other || *extent == 1 || other == 1, operation, ": shapes ", a, " and ", b, " do not broadcast");
    if (*extent == 1) *extent = other;
    ++extent;
  }
  return result;
}

Strided broadcast(const char* operation, const Tensor& x, const Shape& shape) {
  require(x.rank() <= shape.rank(), operation, ": shape ", x.shape(), " does not broadcast to ", shape);
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (int back = 1; back <= x.rank(); ++back) {
    const int64_t extent = x.size(-back);
    require(extent == 1 || extent == shape.end()[-back], operation, ": shape ", x.shape(), " does not broadcast to ",
            shape);
    if (extent != 1) strides.end()[-back] = stride;
    stride *= extent;
  }
  return {x.data(), std::move(strides)};
}

Tensor evaluate(const char* operation, Formula formula, const Operand& a, const Operand& b, const Operand& c) {
  const std::array operands = {&a, &b, &c};
  const Tensor* first = nullptr;
  Shape shape;
  for (const Operand* operand : operands) {
    if (operand->is_constant) continue;
    if (first == nullptr) first = &operand->tensor;
    backend_of(operation, {*first, operand->tensor});
    shape = common_shape(operation, shape, operand->tensor.shape());
  }
  Tensor y = Tensor::empty(shape, first != nullptr ? first->backend() : cpu());
  const auto walk = [&](const Operand& operand) {
    return operand.is_constant ? Strided{.constant = operand.constant} : broadcast(operation, operand.tensor, shape);
  };
  run(operation, y.backend(), formula, shape, {walk(a), walk(b), walk(c), {y.data(), shape.strides()}});
  return y;
}

void copy_strided(const char* operation, Backend& backend, const Shape& extents, const Strided& from,
                  const Strided& to) {
  run(operation, backend, Formula::copy, extents, {from, {}, {}, to});
}

}  // namespace dren
