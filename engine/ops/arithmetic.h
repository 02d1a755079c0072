#pragma once

#include <dren/engine/tensor.h>

namespace dren {

/// A tensor or a plain number. Operands broadcast as in NumPy.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)) {}
  Operand(double value) : constant(static_cast<float>(value)), is_constant(true) {}

  Tensor tensor;
  float constant = 0;
  bool is_constant = false;
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Tensor& x);

Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor tanh(const Tensor& x);
/// x times the chance that a standard normal number is below x: the exact form, not the one with tanh.
Tensor gelu(const Tensor& x);
/// For positive x.
Tensor pow(const Tensor& x, float exponent);
/// max(x, floor), with no gradient where x <= floor.
Tensor at_least(const Tensor& x, float floor);
Tensor relu(const Tensor& x);

/// 1 where the comparison holds, else 0. Not differentiable.
Tensor greater(const Operand& a, const Operand& b);
Tensor equal(const Operand& a, const Operand& b);

/// `if_true` where `condition` is not 0, else `if_false`. The value that is passed over may be infinite or NaN.
Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false);

}  // namespace dren
