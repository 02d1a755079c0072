#pragma once

// What operations check before they call a back end. Each throws an InputError in the name of `operation`.

#include <dren/engine/tensor.h>

#include <functional>
#include <initializer_list>

namespace dren {

/// The one back end of `tensors`, which must be present and hold numbers.
Backend& backend_of(const char* operation, std::initializer_list<std::reference_wrapper<const Tensor>> tensors);

/// `window` over NHWC images of `shape`, keeping their channels.
ConvolutionShape window_over(const char* operation, const Shape& shape, const Window& window);

inline Shape input_shape(const ConvolutionShape& shape) {
  return {shape.batch, shape.height, shape.width, shape.channels};
}

inline Shape output_shape(const ConvolutionShape& shape) {
  return {shape.batch, shape.out_height(), shape.out_width(), shape.out_channels};
}

}  // namespace dren
