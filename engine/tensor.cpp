#include <dren/engine/tensor.h>

namespace dren {
namespace {

constexpr size_t element_bytes = 4;

template <class Value>
Tensor uploaded(const std::vector<Value>& values, Shape shape, Backend& backend, Element element) {
  require(std::ssize(values) == shape.count(), "tensor: ", values.size(), " values do not fill shape ", shape);
  Tensor tensor = Tensor::empty(std::move(shape), backend, element);
  if (!values.empty()) backend.upload(values.data(), tensor.data(), values.size() * element_bytes);
  return tensor;
}

template <class Value>
std::vector<Value> downloaded(const Tensor& tensor) {
  require(tensor.defined(), "tensor: an absent tensor has no values");
  std::vector<Value> values(tensor.count());
  if (!values.empty()) tensor.backend().download(tensor.data(), values.data(), values.size() * element_bytes);
  return values;
}

void copy_within_backend(const Map::Operand& source, const Tensor& target) {
  if (target.count() == 0) return;
  target.backend().map(
      {.extents = {1, 1, 1, target.count()}, .operands = {source}, .out = target.data(), .out_strides = {0, 0, 0, 1}});
}

/// Prints the part of a tensor on the host that starts at element `first` and spans the axes from `axis` on.
void print(std::ostream& stream, const Tensor& tensor, int axis, int64_t first) {
  if (axis == tensor.rank()) {
    tensor.element() == Element::number ? stream << tensor.data()[first] : stream << tensor.index_data()[first];
    return;
  }
  constexpr int64_t shown_at_each_end = 3;
  const auto [outer, length, inner] = tensor.shape().around(axis);
  const std::string separator = axis + 1 == tensor.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  stream << '[';
  for (int64_t i = 0; i < length; ++i) {
    if (i == shown_at_each_end && length > 2 * shown_at_each_end && tensor.count() > 1000) {
      stream << separator << "...";
      i = length - shown_at_each_end;
    }
    print(stream << (i > 0 ? separator : ""), tensor, axis + 1, first + i * inner);
  }
  stream << ']';
}

}  // namespace

Tensor Tensor::empty(Shape shape, Backend& backend, Element element) {
  Tensor tensor;
  void* memory = backend.allocate(std::max<int64_t>(shape.count(), 1) * element_bytes);
  tensor.memory_ = {memory, [&backend](void* unused) { backend.release(unused); }};
  tensor.backend_ = &backend;
  tensor.shape_ = std::move(shape);
  tensor.element_ = element;
  return tensor;
}

Tensor Tensor::full(Shape shape, float value, Backend& backend) {
  Tensor tensor = empty(std::move(shape), backend);
  copy_within_backend({.constant = value}, tensor);
  return tensor;
}

Tensor Tensor::identity(int64_t size, Backend& backend) {
  Tensor matrix = zeros({size, size}, backend);
  if (size == 0) return matrix;
  backend.map({.extents = {1, 1, 1, size},
               .operands = {{.constant = 1}},
               .out = matrix.data(),
               .out_strides = {0, 0, 0, size + 1}});
  return matrix;
}

Tensor Tensor::from(const std::vector<float>& values, Shape shape, Backend& backend) {
  return uploaded(values, std::move(shape), backend, Element::number);
}

Tensor Tensor::from_indices(const std::vector<int32_t>& indices, Shape shape, Backend& backend) {
  return uploaded(indices, std::move(shape), backend, Element::index);
}

Tensor Tensor::uniform(Shape shape, float low, float high, Random& random, Backend& backend) {
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(random.uniform(low, high));
  return from(values, std::move(shape), backend);
}

Tensor Tensor::normal(Shape shape, float deviation, Random& random, Backend& backend) {
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(deviation * random.normal());
  return from(values, std::move(shape), backend);
}

float* Tensor::data() const { return static_cast<float*>(memory_.get()); }

int32_t* Tensor::index_data() const { return static_cast<int32_t*>(memory_.get()); }

std::vector<float> Tensor::values() const {
  require(element_ == Element::number, "values: the tensor holds indices");
  return downloaded<float>(*this);
}

std::vector<int32_t> Tensor::indices() const {
  require(element_ == Element::index, "indices: the tensor holds numbers");
  return downloaded<int32_t>(*this);
}

float Tensor::item() const {
  require(count() == 1, "item: shape ", shape_, " is not a single number");
  return values().front();
}

Tensor Tensor::to(Backend& backend) const {
  if (!defined() || &backend == backend_) return detach();
  Tensor moved = empty(shape_, backend, element_);
  moved.assign(*this);
  return moved;
}

Tensor Tensor::clone() const {
  Tensor copy = empty(shape_, *backend_, element_);
  copy.assign(*this);
  return copy;
}

void Tensor::assign(const Tensor& source) const {
  require(defined() && source.defined(), "assign: a tensor is absent");
  require(source.shape_ == shape_, "assign: shape ", source.shape_, " is not ", shape_);
  require(source.element_ == element_, "assign: one tensor holds numbers and the other indices");
  const size_t bytes = count() * element_bytes;
  if (bytes == 0 || source.data() == data()) return;
  if (source.backend_ == backend_) {
    copy_within_backend({.data = source.data(), .strides = {0, 0, 0, 1}}, *this);
  } else if (backend_ == &cpu()) {
    source.backend_->download(source.data(), data(), bytes);
  } else {
    backend_->upload(source.to(cpu()).data(), data(), bytes);
  }
}

Tensor Tensor::viewed_as(Shape shape) const {
  require(shape.count() == count(), "reshape: ", shape_, " cannot become ", shape);
  Tensor view;
  view.memory_ = memory_;
  view.backend_ = backend_;
  view.shape_ = std::move(shape);
  view.element_ = element_;
  return view;
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "absent";
  if (tensor.count() == 0) return stream << "[]";
  print(stream, tensor.to(cpu()), 0, 0);
  return stream;
}

}  // namespace dren
