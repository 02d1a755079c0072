#include <dren/engine/ops.h>
#include <dren/engine/ops/elementwise.h>

#include <algorithm>

namespace dren {
namespace {

/// Reads `from` into a new contiguous tensor like x, but of `shape`.
Tensor gathered(const char* operation, const Tensor& x, const Shape& shape, const Strided& from) {
  require(x.defined(), operation, ": a tensor is absent");
  Tensor y = Tensor::empty(shape, x.backend(), x.element());
  copy_strided(operation, x.backend(), shape, from, {y.data(), shape.strides()});
  return y;
}

/// Walks x from position `begin` of an axis.
Strided starting_at(const Tensor& x, int axis, int64_t begin) {
  const std::vector<int64_t> strides = x.shape().strides();
  return {x.data() + (x.count() > 0 ? begin * strides[axis] : 0), strides};
}

void paste(const char* operation, const Tensor& part, const Tensor& whole, int axis, int64_t begin) {
  copy_strided(operation, whole.backend(), part.shape(), starting_at(part, axis, 0), starting_at(whole, axis, begin));
}

}  // namespace

Tensor reshape(const Tensor& x, Shape shape) {
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const int64_t rest = shape.with(static_cast<int>(open - shape.begin()), 1).count();
    require(rest > 0 && x.count() % rest == 0, "reshape: ", x.shape(), " cannot become ", shape);
    *open = x.count() / rest;
  }
  return record("reshape", x.viewed_as(std::move(shape)),
                {{x, [original = x.shape()](const Tensor& dy) { return dy.viewed_as(original); }}});
}

Tensor permute(const Tensor& x, const std::vector<int>& order) {
  require(std::ssize(order) == x.rank(), "permute: shape ", x.shape(), " does not have ", order.size(), " axes");
  const std::vector<int64_t> strides = x.shape().strides();
  Shape shape;
  Strided from = {x.data()};
  std::vector<int> inverse(order.size(), -1);
  for (const int given : order) {
    const int axis = x.shape().resolve(given, "permute");
    require(inverse[axis] == -1, "permute: axis ", axis, " is named twice");
    inverse[axis] = shape.rank();
    shape.push_back(x.size(axis));
    from.strides.push_back(strides[axis]);
  }
  return record("permute", gathered("permute", x, shape, from),
                {{x, [inverse](const Tensor& dy) { return permute(dy, inverse); }}});
}

Tensor transpose(const Tensor& x) {
  require(x.rank() == 2, "transpose: shape ", x.shape(), " is not a matrix");
  return permute(x, {1, 0});
}

Tensor slice(const Tensor& x, int axis, int64_t begin, int64_t end) {
  axis = x.shape().resolve(axis, "slice");
  require(0 <= begin && begin <= end && end <= x.size(axis), "slice: ", begin, " to ", end, " is not within axis ",
          axis, " of shape ", x.shape());
  const auto derivative = [shape = x.shape(), axis, begin](const Tensor& dy) {
    Tensor dx = Tensor::zeros(shape, dy.backend());
    paste("slice", dy, dx, axis, begin);
    return dx;
  };
  return record("slice", gathered("slice", x, x.shape().with(axis, end - begin), starting_at(x, axis, begin)),
                {{x, derivative}});
}

Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  require(!parts.empty(), "concatenate: there are no tensors");
  const Tensor& first = parts.front();
  axis = first.shape().resolve(axis, "concatenate");
  int64_t length = 0;
  for (const Tensor& part : parts) {
    require(part.rank() == first.rank() && part.shape().with(axis, first.size(axis)) == first.shape(),
            "concatenate: shapes ", first.shape(), " and ", part.shape(), " differ outside axis ", axis);
    require(&part.backend() == &first.backend() && part.element() == first.element(),
            "concatenate: the tensors differ in back end or kind of element");
    length += part.size(axis);
  }
  const Tensor y = Tensor::empty(first.shape().with(axis, length), first.backend(), first.element());
  std::vector<Dependence> dependences;
  int64_t begin = 0;
  for (const Tensor& part : parts) {
    const int64_t end = begin + part.size(axis);
    paste("concatenate", part, y, axis, begin);
    dependences.push_back({part, [=](const Tensor& dy) { return slice(dy, axis, begin, end); }});
    begin = end;
  }
  return record("concatenate", y, std::move(dependences));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return record("broadcast_to", gathered("broadcast_to", x, shape, broadcast("broadcast_to", x, shape)),
                {{x, [original = x.shape()](const Tensor& dy) { return sum_to(dy, original); }}});
}

Tensor upsample(const Tensor& images, int64_t factor) {
  require(images.rank() == 4, "upsample: shape ", images.shape(), " is not N x H x W x C images");
  require(factor > 0, "upsample: the factor must be positive, but is ", factor);
  const Shape& shape = images.shape();
  const Tensor pixels = reshape(images, {shape[0] * shape[1], 1, shape[2], 1, shape[3]});
  const Tensor squares = broadcast_to(pixels, pixels.shape().with(1, factor).with(3, factor));
  return reshape(squares, {shape[0], shape[1] * factor, shape[2] * factor, shape[3]});
}

}  // namespace dren
