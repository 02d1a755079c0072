#pragma once

// The two uses of a back end's `map`, from which arithmetic and layout are built. Neither is differentiable.

#include <dren/engine/ops/arithmetic.h>

namespace dren {

/// A formula of up to three operands, which broadcast against each other.
Tensor evaluate(const char* operation, Formula formula, const Operand& a, const Operand& b = 0, const Operand& c = 0);

/// A way to walk an array: element (i, j, ...) is at data[i * strides[0] + j * strides[1] + ...].
struct Strided {
  float* data = nullptr;
  std::vector<int64_t> strides;
  float constant = 0;  ///< Stands for every element if there is no data.
};

/// The shape to which both broadcast.
Shape common_shape(const char* operation, const Shape& a, const Shape& b);

/// Walks x as if it had `shape`, with a stride of 0 along the axes that it is repeated on.
Strided broadcast(const char* operation, const Tensor& x, const Shape& shape);

void copy_strided(const char* operation, Backend& backend, const Shape& extents, const Strided& from,
                  const Strided& to);

}  // namespace dren
