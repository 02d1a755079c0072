#include <dren/engine/autograd.h>
#include <dren/engine/ops/elementwise.h>
#include <dren/engine/ops/reductions.h>

namespace dren {
namespace {

/// An operand that was broadcast gets the sum of its copies' gradients.
template <class Function>
Dependence through_broadcast(const Operand& operand, const Function& derivative) {
  if (!operand.tensor.requires_grad()) return {};
  return {operand.tensor,
          [shape = operand.tensor.shape(), derivative](const Tensor& dy) { return sum_to(derivative(dy), shape); }};
}

constexpr auto unchanged = [](const Tensor& dy) { return dy; };

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) {
  return record("add", evaluate("add", Formula::add, a, b),
                {through_broadcast(a, unchanged), through_broadcast(b, unchanged)});
}

Tensor operator-(const Operand& a, const Operand& b) {
  return record("subtract", evaluate("subtract", Formula::subtract, a, b),
                {through_broadcast(a, unchanged), through_broadcast(b, [](const Tensor& dy) { return -dy; })});
}

Tensor operator*(const Operand& a, const Operand& b) {
  return record("multiply", evaluate("multiply", Formula::multiply, a, b),
                {through_broadcast(a, [b](const Tensor& dy) { return dy * b; }),
                 through_broadcast(b, [a](const Tensor& dy) { return dy * a; })});
}

Tensor operator/(const Operand& a, const Operand& b) {
  const Tensor y = evaluate("divide", Formula::divide, a, b);
  const auto for_divisor = [y, b](const Tensor& dy) { return evaluate("divide", Formula::divisor_gradient, dy, y, b); };
  return record("divide", y,
                {through_broadcast(a, [b](const Tensor& dy) { return dy / b; }), through_broadcast(b, for_divisor)});
}

Tensor operator-(const Tensor& x) { return -1 * x; }

Tensor exp(const Tensor& x) {
  const Tensor y = evaluate("exp", Formula::exp, x);
  return record("exp", y, {{x, [y](const Tensor& dy) { return dy * y; }}});
}

Tensor log(const Tensor& x) {
  return record("log", evaluate("log", Formula::log, x), {{x, [x](const Tensor& dy) { return dy / x; }}});
}

Tensor sqrt(const Tensor& x) {
  const Tensor y = evaluate("sqrt", Formula::sqrt, x);
  return record("sqrt", y, {{x, [y](const Tensor& dy) { return dy / (2 * y); }}});
}

Tensor abs(const Tensor& x) {
  return record("abs", evaluate("abs", Formula::abs, x),
                {{x, [x](const Tensor& dy) { return evaluate("abs", Formula::times_sign, x, dy); }}});
}

Tensor sigmoid(const Tensor& x) {
  const Tensor y = evaluate("sigmoid", Formula::sigmoid, x);
  return record("sigmoid", y, {{x, [y](const Tensor& dy) { return dy * y * (1 - y); }}});
}

Tensor tanh(const Tensor& x) {
  const Tensor y = evaluate("tanh", Formula::tanh, x);
  return record("tanh", y, {{x, [y](const Tensor& dy) { return dy * (1 - y * y); }}});
}

Tensor gelu(const Tensor& x) {
  return record("gelu", evaluate("gelu", Formula::gelu, x),
                {{x, [x](const Tensor& dy) { return evaluate("gelu gradient", Formula::gelu_gradient, x, dy); }}});
}

Tensor pow(const Tensor& x, float exponent) { return exponent == -1 ? 1 / x : exp(exponent * log(x)); }

Tensor at_least(const Tensor& x, float floor) {
  const Tensor y = evaluate("at_least", Formula::at_least, x, floor);
  const auto derivative = [y, floor](const Tensor& dy) {
    return evaluate("at_least", Formula::where_greater, y, floor, dy);
  };
  return record("at_least", y, {{x, derivative}});
}

Tensor relu(const Tensor& x) { return at_least(x, 0); }

Tensor greater(const Operand& a, const Operand& b) { return evaluate("greater", Formula::where_greater, a, b, 1); }

Tensor equal(const Operand& a, const Operand& b) { return evaluate("equal", Formula::where_equal, a, b, 1); }

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  return record("where", evaluate("where", Formula::where, condition, if_true, if_false),
                {through_broadcast(if_true, [condition](const Tensor& dy) { return where(condition, dy, 0); }),
                 through_broadcast(if_false, [condition](const Tensor& dy) { return where(condition, 0, dy); })});
}

}  // namespace dren
