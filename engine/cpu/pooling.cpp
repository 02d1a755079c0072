#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/tasks.h>

namespace dren::host {
namespace {

/// Calls `visit(window, input offset, output offset)` for each place of the window along some lines of the output.
void for_each_window(Pooling pooling, const ConvolutionShape& shape, int64_t first_line, int64_t last_line,
                     auto visit) {
  const auto [size, stride, padding] = shape.window;
  const int64_t out_height = shape.out_height();
  const int64_t out_width = shape.out_width();
  PoolWindow window = {pooling, 0, 0, shape.channels, shape.width * shape.channels, 1.0F / (size * size)};
  for (int64_t line = first_line; line < last_line; ++line) {
    const int64_t top = line % out_height * stride - padding;
    const int64_t input_line = line / out_height * shape.height + std::max<int64_t>(top, 0);
    window.height = std::min(top + size, shape.height) - std::max<int64_t>(top, 0);
    for (int64_t x = 0; x < out_width; ++x) {
      const int64_t left = std::max<int64_t>(x * stride - padding, 0);
      window.width = std::min(x * stride - padding + size, shape.width) - left;
      visit(window, (input_line * shape.width + left) * shape.channels, (line * out_width + x) * shape.channels);
    }
  }
}

}  // namespace

void CpuBackend::pool(Pooling pooling, const ConvolutionShape& shape, const float* x, float* y) {
  const int64_t chunk = items_in_task(shape.out_width() * shape.patch_size());
  parallel_chunks(shape.batch * shape.out_height(), chunk, [&](int64_t begin, int64_t end) {
    for_each_window(pooling, shape, begin, end, [&](const PoolWindow& window, int64_t input, int64_t output) {
      kernels_.pool(window, x + input, y + output);
    });
  });
}

// Windows overlap, so an image stays with one thread.
void CpuBackend::pool_gradient(Pooling pooling, const ConvolutionShape& shape, const float* x, const float* dy,
                               float* dx) {
  const int64_t image_size = shape.height * shape.width * shape.channels;
  parallel_chunks(shape.batch, items_in_task(image_size), [&](int64_t begin, int64_t end) {
    std::fill(dx + begin * image_size, dx + end * image_size, 0.0F);
    for_each_window(pooling, shape, begin * shape.out_height(), end * shape.out_height(),
                    [&](const PoolWindow& window, int64_t input, int64_t output) {
                      kernels_.add_pool_gradient(window, x != nullptr ? x + input : nullptr, dy + output, dx + input);
                    });
  });
}

}  // namespace dren::host
