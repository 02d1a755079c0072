#pragma once

#include <dren/engine/backend.h>
#include <dren/engine/error.h>
#include <dren/engine/random.h>
#include <dren/engine/shape.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace dren {

struct Node;

/// Tensors hold float32 numbers, or int32 indices such as labels.
enum class Element { number, index };

/// A handle on a contiguous array in one back end's memory. Copies of a handle share the array; operations make new
/// arrays. Images are NHWC.
class Tensor {
 public:
  /// A handle on nothing, which stands for "absent".
  Tensor() = default;

  static Tensor empty(Shape shape, Backend& backend = cpu(), Element element = Element::number);
  static Tensor full(Shape shape, float value, Backend& backend = cpu());
  static Tensor zeros(Shape shape, Backend& backend = cpu()) { return full(std::move(shape), 0, backend); }
  static Tensor identity(int64_t size, Backend& backend = cpu());
  static Tensor from(const std::vector<float>& values, Shape shape, Backend& backend = cpu());
  static Tensor from_indices(const std::vector<int32_t>& indices, Shape shape, Backend& backend = cpu());
  static Tensor uniform(Shape shape, float low, float high, Random& random, Backend& backend = cpu());
  static Tensor normal(Shape shape, float deviation, Random& random, Backend& backend = cpu());

  bool defined() const { return memory_ != nullptr; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  /// The extent of an axis; a negative one counts from the end.
  int64_t size(int axis) const { return shape_[shape_.resolve(axis, "size")]; }
  int64_t count() const { return shape_.count(); }
  Element element() const { return element_; }
  Backend& backend() const { return *backend_; }

  /// The array itself, or null if absent. Host code may read it only if the back end is cpu().
  float* data() const;
  int32_t* index_data() const;

  /// These copy to the host, and so wait for the back end.
  std::vector<float> values() const;
  std::vector<int32_t> indices() const;
  float item() const;

  /// The same values on `backend`, outside the graph. Shares the array if it is there already.
  Tensor to(Backend& backend) const;
  /// A copy in an array of its own, outside the graph.
  Tensor clone() const;
  /// Overwrites the array with that of `source`, which has the same shape and is on any back end. Autograd does not see
  /// it.
  void assign(const Tensor& source) const;
  /// The same array under another shape, outside the graph; `reshape` is the differentiable form.
  Tensor viewed_as(Shape shape) const;

  /// The same array, through which no gradient flows.
  Tensor detach() const { return viewed_as(shape_); }
  /// The same array as a leaf of the graph: backward() leaves a gradient for it and for copies of the returned handle.
  [[nodiscard]] Tensor as_parameter() const;
  bool requires_grad() const { return node_ != nullptr; }
  /// Adds this scalar's gradient to every parameter that it was computed from, and frees the graph on the way.
  void backward() const;
  /// A parameter's gradient, in an array that nothing else shares; absent until a backward() reaches it.
  Tensor grad() const;
  void clear_grad() const;

 private:
  friend struct Node;

  std::shared_ptr<void> memory_;
  Backend* backend_ = &cpu();
  Shape shape_;
  Element element_ = Element::number;
  std::shared_ptr<Node> node_;
};

/// Prints nested rows as NumPy does. Of more than 1,000 elements, it prints the ends of each long axis.
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

/// Tensors by name, as a model or a file holds them.
using NamedTensors = std::map<std::string, Tensor>;

}  // namespace dren
