#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/matmul.h>
#include <dren/engine/cpu/patches.h>

namespace dren::host {
namespace {

constexpr int64_t float_bytes = sizeof(float);

/// The input pixels whose position leaves remainders (y0, x0) by the stride. They all meet the same taps of the window,
/// so their gradient is one matrix product, and none of it is spent on the zeros between strides.
void input_gradient_of_phase(const Kernels& kernels, const ConvolutionShape& shape, int64_t y0, int64_t x0,
                             const PaddedImages& outputs, const float* dy, const float* weights, float* dx) {
  const auto [size, stride, padding] = shape.window;
  std::vector<int64_t> taps;
  std::vector<Run> runs;
  for (int64_t ky = (y0 + padding) % stride; ky < size; ky += stride) {
    for (int64_t kx = (x0 + padding) % stride; kx < size; kx += stride) {
      taps.push_back(ky * size + kx);
      const int64_t offset = outputs.offset(0, (y0 + padding - ky) / stride, (x0 + padding - kx) / stride);
      add_run(runs, (offset - outputs.offset(0, 0, 0)) * float_bytes, shape.out_channels);
    }
  }
  const auto pack = [&](const Panel& panel) {
    for (int64_t i = 0; i < std::ssize(taps); ++i) {
      const MatrixView tap = {weights + taps[i] * shape.channels * shape.out_channels, shape.out_channels, true};
      panel.pack(kernels, tap, shape.out_channels, i * shape.out_channels);
    }
  };
  const PackedMatrix packed(kernels, std::ssize(taps) * shape.out_channels, shape.channels, {}, pack);

  const int64_t height = ceil_div(shape.height - y0, shape.window.stride);
  const int64_t width = ceil_div(shape.width - x0, shape.window.stride);
  for_each_block(shape.batch * height * width, 16 * Strip::tile_rows, packed.panels(), [&](Range pixels, Range panels) {
    std::vector<Row> rows(pixels.size());
    Pixel pixel(pixels.begin, height, width);
    for (Row& row : rows) {
      const int64_t y = y0 + pixel.y * shape.window.stride;
      const int64_t x = x0 + pixel.x * shape.window.stride;
      row = {taps.empty() ? 0 : outputs.offset(pixel.image, pixel.y, pixel.x) * float_bytes,
             ((pixel.image * shape.height + y) * shape.width + x) * shape.channels};
      pixel.advance();
    }
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) packed.multiply(panel, {dy, rows, runs}, dx, {});
  });
}

}  // namespace

void direct_input_gradient(const Kernels& kernels, const ConvolutionShape& shape, const float* dy, const float* weights,
                           float* dx) {
  const int64_t stride = shape.window.stride;
  const PaddedImages outputs = {shape.batch, shape.out_height(), shape.out_width(), shape.out_channels,
                                ceil_div(shape.window.size - 1, stride)};
  const Buffer<float> padded = outputs.copy(dy);
  for (int64_t y0 = 0; y0 < std::min(stride, shape.height); ++y0) {
    for (int64_t x0 = 0; x0 < std::min(stride, shape.width); ++x0) {
      input_gradient_of_phase(kernels, shape, y0, x0, outputs, padded ? padded.get() : dy, weights, dx);
    }
  }
}

// dweights = patches^T dy, with the patches gathered a block at a time.
void direct_weight_gradient(const Kernels& kernels, const ConvolutionShape& shape, const float* x, const float* dy,
                            float* dweights) {
  const PaddedImages images = {shape.batch, shape.height, shape.width, shape.channels, shape.window.padding};
  const Buffer<float> padded = images.copy(x);
  const auto gather = [&](int64_t first_pixel, int64_t first_value, const Rectangle& block) {
    const auto [size, stride, padding] = shape.window;
    const int64_t line = size * shape.channels;
    // The patches along one line of the output are evenly spaced, so each line of theirs is one rectangle.
    for (int64_t i = 0, pixels = 0; i < block.rows; i += pixels) {
      const Pixel pixel(first_pixel + i, shape.out_height(), shape.out_width());
      pixels = std::min(block.rows - i, shape.out_width() - pixel.x);
      const float* const corner = (padded ? padded.get() : x) +
                                  images.offset(pixel.image, pixel.y * stride - padding, pixel.x * stride - padding);
      for (int64_t k = 0, values = 0; k < block.columns; k += values) {
        const int64_t within = (first_value + k) % line;
        values = std::min(block.columns - k, line - within);
        kernels.copy({pixels, values, corner + (first_value + k) / line * images.line() + within,
                      stride * shape.channels, block.to + i * block.to_stride + k, block.to_stride});
      }
    }
  };
  const bool patches_are_pixels = shape.window.size == 1 && shape.window.stride == 1 && !padded;
  multiply(kernels, {.rows = shape.patch_size(),
                     .columns = shape.out_channels,
                     .depth = shape.out_pixels(),
                     .a = {x, shape.channels, true},
                     .b = {dy, shape.out_channels},
                     .out = dweights,
                     .gather_a = patches_are_pixels ? DenseProduct::Gather() : gather});
}

}  // namespace dren::host
