// The forward pass of Winograd's convolution (winograd_tiles.h). A block of tiles is transformed, multiplied and
// transformed back while it is still in the cache.

#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/packed.h>
#include <dren/engine/cpu/tasks.h>
#include <dren/engine/cpu/winograd_tiles.h>

#include <mutex>

namespace dren::host {
namespace {

using namespace winograd;

/// Transformed weights are four times as large as the taps. Up to this many tiles, such as those of one small map, it
/// is quicker to transform the taps on the way than to read that much memory. The bits are the same either way.
constexpr int64_t few_tiles = 4;

/// For each cell, the tiles of a block that need its product.
class CellRows {
 public:
  /// The strides are between one tile's row and the next's.
  CellRows(const Tiling& tiling, Range tiles, int64_t input_bytes, int64_t output_floats) {
    rows_.reserve(9 * tiles.size());
    std::vector<uint64_t> needs(tiles.size());
    for (int64_t t = 0; t < tiles.size(); ++t) needs[t] = tiling[tiles.begin + t].needed_cells;
    // The four middle cells along a side are needed alike, so there are only three by three different lists.
    const auto kind = [](int64_t i) { return i == 0 || i == in_side - 1 ? i : 1; };
    for (int64_t cell = 0; cell < cells; ++cell) {
      const int64_t model = kind(cell / in_side) * in_side + kind(cell % in_side);
      const size_t first = rows_.size();
      for (int64_t t = 0; model == cell && t < tiles.size(); ++t) {
        if ((needs[t] >> cell & 1) != 0) rows_.push_back({t * input_bytes, t * output_floats, t * cells});
      }
      lists_[cell] = model == cell ? std::span(rows_).subspan(first) : lists_[model];
    }
  }

  std::span<const Row> operator[](int64_t cell) const { return lists_[cell]; }

 private:
  std::vector<Row> rows_;
  std::array<std::span<const Row>, cells> lists_;
};

/// `Value` is what the transformed inputs and weights are kept in: float or int16_t.
template <class Value>
class WinogradConvolution final : public PackedConvolution {
 public:
  WinogradConvolution(const Kernels& kernels, const ConvolutionShape& shape, const float* weights, const float* scale)
      : kernels_(kernels),
        shape_(shape),
        tiling_(shape),
        steps_(shape.channels / values_in_step),
        width_(panel_width(kernels, shape.out_channels)),
        panels_(ceil_div(shape.out_channels, width_)),
        taps_(kernels, taps * shape.channels, shape.out_channels, {term, scale, winograd_limits, false, true},
              [&](const Panel& panel) { pack(weights, panel); }) {}

  void run(const float* x, int64_t batch, float* y, const Epilogue& epilogue) const override {
    const bool is_few = tiling_.count(batch) <= few_tiles;
    if (!is_few) std::call_once(transforming_, [&] { transform_weights(); });
    // The larger the weights, the more tiles should share each pass over them.
    const int64_t most_tiles = std::clamp<int64_t>(3 * shape_.channels / 8, 24, 64);
    for_each_block(tiling_.count(batch), most_tiles, panels_, [&](Range tiles, Range panels) {
      Block block = {tiles,
                     {tiles.size(), shape_.channels},
                     {tiles.size(), width_},
                     {tiling_, tiles, shape_.channels * int64_t{sizeof(Value)}, width_}};
      transform_inputs(x, block);
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        is_few ? multiply_by_taps(panel, block) : multiply_by_cells(panel, block);
        transform_outputs(panel, block, y, epilogue);
      }
    });
  }

 private:
  static constexpr int64_t values_in_step = values_in_float<Value>;
  static constexpr Term term = values_in_step == 2 ? Term::pair_product : Term::product;

  struct Block {
    Range tiles;
    CellMatrices<Value> inputs;
    CellMatrices<float> products;  ///< Of one panel.
    CellRows rows;
    std::vector<float> scales;  ///< For int16: of each tile's cells.
  };

  int64_t columns_in(int64_t panel) const { return std::min(width_, shape_.out_channels - panel * width_); }

  float* cell_weights(int64_t panel, int64_t cell) const { return &cells_[(panel * cells + cell) * steps_ * width_]; }

  /// The nine taps of a step lie together.
  void pack(const float* weights, const Panel& panel) const {
    const int64_t columns = shape_.out_channels;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t i = 0; i < values_in_step; ++i) {
        kernels_.copy({steps_, panel.width, weights + (tap * shape_.channels + i) * columns + panel.first_column,
                       values_in_step * columns, panel.values + (tap * values_in_step + i) * panel.width,
                       taps * values_in_step * panel.width});
      }
    }
  }

  void transform_weights() const {
    cells_ = make_buffer(panels_ * cells * steps_ * width_);
    parallel_for(panels_, [&](int64_t panel) {
      if (columns_in(panel) < width_) std::fill_n(cell_weights(panel, 0), cells * steps_ * width_, 0.0F);
      for (int64_t column = 0; column < columns_in(panel); column += kernels_.lanes) {
        kernels_.winograd_filter(term, steps_, taps_at(panel, column), cell_weights(panel, 0) + column, width_,
                                 steps_ * width_);
      }
    });
  }

  const float* taps_at(int64_t panel, int64_t column) const {
    return taps_.panel((panel * width_ + column) / kernels_.lanes).values;
  }

  void transform_inputs(const float* x, Block& block) const {
    constexpr bool rounds = term == Term::pair_product;
    block.scales.resize(block.tiles.size() * cells);
    const CellMatrices<float> unrounded(rounds ? 1 : 0, shape_.channels);
    const auto unrounded_cells = unrounded.row_of_each(0);
    for (int64_t t = 0; t < block.tiles.size(); ++t) {
      const int64_t number = block.tiles.begin + t;
      const auto pixels = tiling_.find(number, tiling_[number].inputs, x, shape_.channels);
      if constexpr (rounds) {
        kernels_.winograd_input(pixels.data(), unrounded_cells.data(), shape_.channels);
        kernels_.round_rows(cells, shape_.channels, int16_length, unrounded_cells.data(), block.inputs.at(0, t),
                            block.inputs.stride, &block.scales[t * cells]);
      } else {
        kernels_.winograd_input(pixels.data(), block.inputs.row_of_each(t).data(), shape_.channels);
      }
    }
  }

  void multiply_by_cells(int64_t panel, const Block& block) const {
    const Run run = {0, steps_};
    for (int64_t cell = 0; cell < cells; ++cell) {
      const std::span<const Row> rows = block.rows[cell];
      const float* const weights = cell_weights(panel, cell);
      kernels_.multiply({.term = term,
                         .input = block.inputs.at(cell),
                         .rows = rows.data(),
                         .row_count = std::ssize(rows),
                         .row_scales = &block.scales[cell],
                         .runs = &run,
                         .run_count = 1,
                         .panel = weights,
                         .panel_width = width_,
                         .columns = width_,
                         .output = block.products.at(cell),
                         .fetch = paced_fetch(weights + steps_ * width_, steps_ * width_, std::ssize(rows), steps_)});
    }
  }

  void multiply_by_taps(int64_t panel, const Block& block) const {
    for (int64_t column = 0; column < columns_in(panel); column += kernels_.lanes) {
      kernels_.winograd_multiply_few({.term = term,
                                      .tiles = block.tiles.size(),
                                      .steps = steps_,
                                      .taps = taps_at(panel, column),
                                      .inputs = reinterpret_cast<const float*>(block.inputs.at(0)),
                                      .input_stride = block.inputs.stride / values_in_step,
                                      .scales = block.scales.data(),
                                      .products = block.products.at(0) + column,
                                      .product_stride = block.products.stride,
                                      .product_width = width_});
    }
  }

  /// A skipped cell holds leftovers, which reach only outputs that are not kept.
  void transform_outputs(int64_t panel, const Block& block, float* y, const Epilogue& epilogue) const {
    for (int64_t t = 0; t < block.tiles.size(); ++t) {
      const int64_t number = block.tiles.begin + t;
      const int64_t image = tiling_.first_pixel(number) * shape_.out_channels;
      Epilogue part = taps_.epilogue_from(panel * width_, epilogue);
      if (part.addend != nullptr) part.addend += image;
      kernels_.winograd_output(block.products.at(0, t), block.products.stride, y + image + panel * width_,
                               tiling_[number].outputs.data(), shape_.out_channels, columns_in(panel), part);
    }
  }

  const Kernels& kernels_;
  ConvolutionShape shape_;
  Tiling tiling_;
  int64_t steps_, width_, panels_;
  PackedMatrix taps_;
  mutable std::once_flag transforming_;
  mutable Buffer<float> cells_;  ///< The transformed weights: panels x cells x steps x width. Made when first needed.
};

}  // namespace

bool suits_winograd(const ConvolutionShape& shape) {
  constexpr int64_t most_lanes = 16;
  return shape.window.size == 3 && shape.window.stride == 1 && shape.window.padding == 1 &&
         std::min(shape.height, shape.width) >= 3 && shape.channels % most_lanes == 0 &&
         shape.out_channels % most_lanes == 0;
}

std::unique_ptr<PackedConvolution> pack_winograd(const Kernels& kernels, Term term, const ConvolutionShape& shape,
                                                 const float* weights, const float* scale) {
  if (term == Term::pair_product) return std::make_unique<WinogradConvolution<int16_t>>(kernels, shape, weights, scale);
  return std::make_unique<WinogradConvolution<float>>(kernels, shape, weights, scale);
}

}  // namespace dren::host
