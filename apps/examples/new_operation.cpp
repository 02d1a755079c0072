// Adds a differentiable operation from outside the library, and checks its gradient.

#include <dren/engine/gradcheck.h>
#include <dren/engine/ops.h>

#include <cmath>
#include <iostream>

using namespace dren;

/// The forward pass is ordinary C++ on the host. The derivative is made of the engine's operations.
Tensor hyperbolic_tangent(const Tensor& x) {
  std::vector<float> values = x.values();
  for (float& value : values) value = std::tanh(value);
  const Tensor y = Tensor::from(values, x.shape(), x.backend());
  return record("hyperbolic_tangent", y, {{x, [y](const Tensor& dy) { return dy * (1 - y * y); }}});
}

int main() {
  Random random({1});
  const Tensor x = Tensor::normal({3, 4}, 1, random).as_parameter();
  std::cout << to_graphviz(sum(hyperbolic_tangent(x) * x), {{"x", x}});  // Draw it with `dot -Tsvg`.

  const double error = gradcheck([](const std::vector<Tensor>& inputs) { return hyperbolic_tangent(inputs[0]); }, {x});
  std::cerr << "autograd and finite differences are " << error << " apart\n";
  return error < 1e-2 ? 0 : 1;
}
