#include <dren/engine/ops/checks.h>

namespace dren {

Backend& backend_of(const char* operation, std::initializer_list<std::reference_wrapper<const Tensor>> tensors) {
  Backend& backend = tensors.begin()->get().backend();
  for (const Tensor& tensor : tensors) {
    require(tensor.defined(), operation, ": a tensor is absent");
    require(tensor.element() == Element::number, operation, ": a tensor holds indices, not numbers");
    require(&tensor.backend() == &backend, operation, ": the tensors are on different back ends");
  }
  return backend;
}

ConvolutionShape window_over(const char* operation, const Shape& shape, const Window& window) {
  require(shape.rank() == 4 && shape.count() > 0, operation, ": shape ", shape, " is not N x H x W x C images");
  require(window.size > 0 && window.stride > 0 && window.padding >= 0, operation,
          ": the window and stride must be positive, and the padding not negative");
  require(std::min(shape[1], shape[2]) + 2 * window.padding >= window.size, operation, ": a window of ", window.size,
          " does not fit in images of shape ", shape);
  return {shape[0], shape[1], shape[2], shape[3], shape[3], window};
}

}  // namespace dren
