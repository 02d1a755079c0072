#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

#include <cmath>

namespace dren {
namespace {

/// The parts of a token, in order.
enum Part { query, key, value };

/// One head's work on a whole batch. It has its own few columns of each N x tokens x ... tensor.
class Head {
 public:
  struct Columns {
    float* data;
    int64_t stride;
  };

  Head(const Tensor& qkv, int64_t heads, int64_t number)
      : backend_(qkv.backend()),
        batch_(qkv.size(0)),
        tokens_(qkv.size(1)),
        width_(qkv.size(2) / 3 / heads),
        first_column_(number * width_) {}

  Columns of(const Tensor& x) const { return {x.data() + first_column_, x.size(2)}; }
  Columns of(const Tensor& qkv, Part part) const { return {of(qkv).data + part * qkv.size(2) / 3, qkv.size(2)}; }

  /// a b^T, which is N x tokens x tokens.
  Tensor dot_products(Columns a, Columns b) const {
    Tensor products = Tensor::empty({batch_, tokens_, tokens_}, backend_);
    backend_.matmul({tokens_, tokens_, width_, false, true, batch_, a.stride, b.stride}, a.data, b.data,
                    products.data());
    return products;
  }

  /// out = weights b.
  void mix(const Tensor& weights, Columns b, Columns out, Transposed transposed = Transposed::neither) const {
    backend_.matmul(
        {tokens_, width_, tokens_, transposed == Transposed::a, false, batch_, tokens_, b.stride, out.stride},
        weights.data(), b.data, out.data);
  }

  Softmax softmax() const { return {batch_ * tokens_, tokens_, 1 / std::sqrt(static_cast<float>(width_))}; }

  /// How much each token attends to each.
  Tensor weights(const Tensor& qkv) const {
    Tensor scores = dot_products(of(qkv, query), of(qkv, key));
    backend_.softmax(softmax(), scores.data(), scores.data());
    return scores;
  }

 private:
  Backend& backend_;
  int64_t batch_, tokens_, width_, first_column_;
};

}  // namespace

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values) {
  return matmul(softmax(matmul(queries / std::sqrt(queries.size(-1)), keys, Transposed::b)), values);
}

Tensor self_attention(const Tensor& qkv, int64_t heads) {
  Backend& backend = backend_of("self_attention", {qkv});
  require(qkv.rank() == 3 && heads > 0 && qkv.size(2) % 3 == 0 && qkv.size(2) / 3 % heads == 0,
          "self_attention: shape ", qkv.shape(), " is not N x tokens x 3 width, with a width that ", heads,
          " heads can share");
  if (qkv.count() == 0) return slice(qkv, 2, 0, qkv.size(2) / 3);
  const Tensor y = Tensor::empty(qkv.shape().with(2, qkv.size(2) / 3), backend);
  const double product_flops = 2.0 * y.count() * y.size(1);
  const Timed timed("self_attention", backend, 2 * product_flops);
  for (int64_t number = 0; number < heads; ++number) {
    const Head head(qkv, heads, number);
    head.mix(head.weights(qkv), head.of(qkv, value), head.of(y));
  }

  // With weights = softmax(scores) and y = weights v: dv = weights^T dy, dweights = dy v^T, dq = dscores k and
  // dk = dscores^T q. Computing the weights again costs one product more, and saves a matrix for each head and image.
  const auto derivative = [=](const Tensor& dy) {
    const Timed timed("self_attention gradient", dy.backend(), 5 * product_flops);
    Tensor dqkv = Tensor::empty(qkv.shape(), dy.backend());
    for (int64_t number = 0; number < heads; ++number) {
      const Head head(qkv, heads, number);
      const Tensor weights = head.weights(qkv);
      head.mix(weights, head.of(dy), head.of(dqkv, value), Transposed::a);
      const Tensor dscores = head.dot_products(head.of(dy), head.of(qkv, value));  // At first, dweights.
      dy.backend().softmax_gradient(head.softmax(), weights.data(), dscores.data(), dscores.data());
      head.mix(dscores, head.of(qkv, key), head.of(dqkv, query));
      head.mix(dscores, head.of(qkv, query), head.of(dqkv, key), Transposed::a);
    }
    return dqkv;
  };
  return record("self_attention", y, {{qkv, derivative}});
}

}  // namespace dren
