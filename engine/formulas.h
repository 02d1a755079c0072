#pragma once

/// Every element-wise formula, as X(name, expression of the operands a, b and c).
///
/// Each back end expands this list with its own number type (a SIMD vector on the CPU, a float in CUDA) and its own
/// exp, log, sqrt, abs, tanh, normal_cdf and `select(condition, if_true, if_false)`. One line here is therefore a
/// kernel on both.
#define DREN_FORMULAS(X)                                                         \
  X(copy, a)                                                                     \
  X(add, a + b)                                                                  \
  X(subtract, a - b)                                                             \
  X(multiply, (a * b))                                                           \
  X(divide, a / b)                                                               \
  X(multiply_add, (a * b) + c)                                                   \
  X(at_least, select(a < b, b, a))                                               \
  X(where_greater, select(a > b, c, 0.0F))                                       \
  X(where_equal, select(a == b, c, 0.0F))                                        \
  X(where, select(a != 0.0F, b, c))                                              \
  X(exp, exp(a))                                                                 \
  X(log, log(a))                                                                 \
  X(sqrt, sqrt(a))                                                               \
  X(abs, abs(a))                                                                 \
  X(times_sign, select(a > 0.0F, b, select(a < 0.0F, -b, 0.0F)))                 \
  X(sigmoid, 1.0F / (1.0F + exp(-a)))                                            \
  X(tanh, tanh(a))                                                               \
  X(gelu, (a * normal_cdf(a)))                                                   \
  X(gelu_gradient, (b * (normal_cdf(a) + a * exp(-0.5F * a * a) * 0.39894228F))) \
  X(divisor_gradient, -(a * b) / c)

namespace dren {

enum class Formula {
#define DREN_NAME(name, expression) name,
  DREN_FORMULAS(DREN_NAME)
#undef DREN_NAME
};

}  // namespace dren
