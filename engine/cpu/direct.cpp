// Convolution as a matrix product: each output pixel is a row, and its patch is the depth. The patches are never
// copied, because each line of one is contiguous in the image and the tile kernel can read it there.

#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/packed.h>
#include <dren/engine/cpu/patches.h>

#include <cmath>

namespace dren::host {
namespace {

/// The patches of a block should stay in the second-level cache while the panels pass by.
constexpr int64_t block_bytes = 160 << 10;

class DirectConvolution final : public PackedConvolution {
 public:
  DirectConvolution(const Kernels& kernels, Term term, const ConvolutionShape& shape, const float* weights,
                    const float* scale)
      : kernels_(kernels),
        shape_(shape),
        in_pairs_(term == Term::pair_product),
        value_bytes_(in_pairs_ ? sizeof(int16_t) : sizeof(float)),
        line_(round_up(shape.window.size * shape.channels, in_pairs_ && !is_pointwise() ? 2 : 1)),
        // Crossed pairs round differently. Strided layers would gain little, and are all that ResNet18 has of 1 x 1.
        weights_(kernels, shape.window.size * line_, shape.out_channels,
                 {.term = term, .scale = scale, .may_cross = is_pointwise() && shape.window.stride == 1},
                 [&](const Panel& panel) { pack(weights, panel); }) {
    for (int64_t y = 0; y < shape.window.size; ++y) {
      add_run(runs_, y * padded(1).line() * value_bytes_, ceil_div(line_ * value_bytes_, sizeof(float)));
    }
  }

  void run(const float* x, int64_t batch, float* y, const Epilogue& epilogue) const override {
    const PaddedImages images = padded(batch);
    Source source = {x, batch};
    if (!in_pairs_) {
      source.floats = images.copy(x);
    } else if (!is_pointwise()) {
      round_images(images, source);
    }
    const int64_t block_tiles =
        std::clamp<int64_t>(block_bytes / (shape_.window.size * line_ * value_bytes_ * Strip::tile_rows), 17, 48);
    const int64_t pixels = batch * shape_.out_height() * shape_.out_width();
    for_each_block(ceil_div(pixels, Strip::tile_rows), block_tiles, weights_.panels(), [&](Range tiles, Range panels) {
      run_block(source, {tiles.begin * Strip::tile_rows, std::min(pixels, tiles.end * Strip::tile_rows)}, panels, y,
                epilogue);
    });
  }

 private:
  /// The input, and the padded or rounded copy of it if one is needed.
  struct Source {
    const float* x;
    int64_t batch;
    Buffer<float> floats;
    Buffer<int16_t> rounded;
    std::vector<float> image_scales;
  };

  bool is_pointwise() const { return shape_.window.size == 1 && shape_.window.padding == 0; }

  PaddedImages padded(int64_t batch) const {
    return {batch, shape_.height, shape_.width, shape_.channels, shape_.window.padding};
  }

  void pack(const float* weights, const Panel& panel) const {
    const int64_t length = shape_.window.size * shape_.channels;
    for (int64_t y = 0; y < shape_.window.size; ++y) {
      panel.pack(kernels_, {weights + y * length * shape_.out_channels, shape_.out_channels}, length, y * line_);
      std::fill_n(panel.values + (y * line_ + length) * panel.width, (line_ - length) * panel.width, 0.0F);
    }
  }

  /// Patches overlap, so they share one scale for each image. A line of a patch lies within two pieces, which bounds
  /// the patch's length; that may be twice `int16_length` before a sum can overflow.
  void round_images(const PaddedImages& images, Source& source) const {
    const int64_t size = shape_.height * shape_.width * shape_.channels;
    const int64_t piece = round_up(shape_.window.size * shape_.channels, floats_in_cache_line);
    const float margin = std::max(1.0F, std::sqrt(2.0F * shape_.window.size) / 2);
    const int64_t chunk = piece * items_in_task(piece);
    const int64_t chunks = ceil_div(size, chunk);
    std::vector<float> longest(images.batch * chunks);
    parallel_for(std::ssize(longest), [&](int64_t i) {
      const int64_t first = i % chunks * chunk;
      longest[i] = kernels_.longest_piece(std::min(chunk, size - first), piece, source.x + i / chunks * size + first);
    });
    for (auto own = longest.begin(); own != longest.end(); own += chunks) {
      source.image_scales.push_back(*std::max_element(own, own + chunks) * margin / int16_length);
    }
    source.rounded = images.fill<int16_t>(source.x, [&](int64_t image, const float* from, int64_t count, int16_t* to) {
      kernels_.round_scaled(count, 1 / source.image_scales[image], from, to);
    });
  }

  void run_block(const Source& source, Range pixels, Range panels, float* y, const Epilogue& epilogue) const {
    const PaddedImages images = padded(source.batch);
    const auto [size, stride, padding] = shape_.window;
    const int64_t bytes = source.rounded ? sizeof(int16_t) : sizeof(float);
    std::vector<Row> rows(pixels.size());
    Pixel pixel(pixels.begin, shape_.out_height(), shape_.out_width());
    for (int64_t r = 0; r < pixels.size(); ++r, pixel.advance()) {
      rows[r] = {images.offset(pixel.image, pixel.y * stride - padding, pixel.x * stride - padding) * bytes,
                 (pixels.begin + r) * shape_.out_channels, pixel.image};
    }
    if (is_pointwise()) return weights_.multiply_rows(source.x, std::move(rows), panels, y, epilogue);
    LeftOperand left = {source.floats ? source.floats.get() : source.x, rows, runs_, source.image_scales.data()};
    if (in_pairs_) left.data = source.rounded.get();
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) weights_.multiply(panel, left, y, epilogue);
  }

  const Kernels& kernels_;
  ConvolutionShape shape_;
  bool in_pairs_;
  int64_t value_bytes_;
  int64_t line_;  ///< The values in one line of a patch, made even for int16 if another line follows.
  PackedMatrix weights_;
  std::vector<Run> runs_;
};

}  // namespace

std::unique_ptr<PackedConvolution> pack_direct(const Kernels& kernels, Term term, const ConvolutionShape& shape,
                                               const float* weights, const float* scale) {
  return std::make_unique<DirectConvolution>(kernels, term, shape, weights, scale);
}

}  // namespace dren::host
