#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

#include <limits>

namespace dren {
namespace {

/// Subtracting this from a row keeps exp from overflowing. It cancels in the result, so it needs no gradient.
Tensor peak(const Tensor& x) {
  return at_least(max(x.detach(), -1, ReducedAxis::keep), std::numeric_limits<float>::lowest());
}

Tensor row_sum(const Tensor& x) { return sum(x, -1, ReducedAxis::keep); }

}  // namespace

Tensor log_sum_exp(const Tensor& x) {
  const Tensor shift = peak(x);
  return shift + log(row_sum(exp(x - shift)));
}

Tensor log_softmax(const Tensor& x) {
  const Tensor shifted = x.detach() - peak(x);
  const Tensor y = shifted - log(row_sum(exp(shifted)));
  return record("log_softmax", y, {{x, [y](const Tensor& dy) { return dy - exp(y) * row_sum(dy); }}});
}

Tensor softmax(const Tensor& x) {
  Backend& backend = backend_of("softmax", {x});
  const Axis last = x.shape().around(x.shape().resolve(-1, "softmax"));
  if (x.count() == 0) return x;
  const Softmax shape = {last.outer, last.length};
  const Timed timed("softmax", backend, 4.0 * x.count());
  const Tensor y = Tensor::empty(x.shape(), backend);
  backend.softmax(shape, x.data(), y.data());

  const auto derivative = [shape, y](const Tensor& dy) {
    const Timed timed("softmax gradient", dy.backend(), 4.0 * dy.count());
    Tensor dx = Tensor::empty(dy.shape(), dy.backend());
    dy.backend().softmax_gradient(shape, y.data(), dy.data(), dx.data());
    return dx;
  };
  return record("softmax", y, {{x, derivative}});
}

}  // namespace dren
