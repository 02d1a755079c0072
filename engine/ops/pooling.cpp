#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

namespace dren {
namespace {

Tensor pool(const char* operation, Pooling pooling, const Tensor& images, const Window& window) {
  Backend& backend = backend_of(operation, {images});
  const ConvolutionShape shape = window_over(operation, images.shape(), window);
  require(2 * window.padding <= window.size, operation, ": the padding is more than half the window");
  const double flops = shape.out_pixels() * shape.patch_size();

  const Timed timed(operation, backend, flops);
  const Tensor y = Tensor::empty(output_shape(shape), backend);
  backend.pool(pooling, shape, images.data(), y.data());

  const auto derivative = [=, x = pooling == Pooling::max ? images : Tensor()](const Tensor& dy) {
    const Timed timed("pool gradient", dy.backend(), flops);
    Tensor dx = Tensor::empty(input_shape(shape), dy.backend());
    dy.backend().pool_gradient(pooling, shape, x.data(), dy.data(), dx.data());
    return dx;
  };
  return record(operation, y, {{images, derivative}});
}

}  // namespace

Tensor max_pool(const Tensor& images, const Window& window) { return pool("max_pool", Pooling::max, images, window); }

Tensor average_pool(const Tensor& images, const Window& window) {
  return pool("average_pool", Pooling::average, images, window);
}

Tensor global_average(const Tensor& images) {
  const ConvolutionShape shape = window_over("global_average", images.shape(), {});
  return mean(reshape(images, {shape.batch, -1, shape.channels}), 1);
}

}  // namespace dren
