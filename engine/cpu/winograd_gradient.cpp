#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/matmul.h>
#include <dren/engine/cpu/tasks.h>
#include <dren/engine/cpu/winograd_tiles.h>

namespace dren::host {

using namespace winograd;

// The forward pass read backward: dy goes through the transpose of the output transform, each cell's weights get
// inputs^T times that, and their sum over all tiles comes back through the transpose of the filter transform.
void winograd_weight_gradient(const Kernels& kernels, const ConvolutionShape& shape, const float* x, const float* dy,
                              float* dweights) {
  const int64_t channels = shape.channels;
  const int64_t out_channels = shape.out_channels;
  const Tiling tiling(shape);
  const int64_t block = std::min<int64_t>(128, tiling.count(shape.batch));
  const CellMatrices<float> inputs(block, channels);
  const CellMatrices<float> outputs(block, out_channels);
  const CellMatrices<float> sums(channels, out_channels);
  for (int64_t first = 0; first < tiling.count(shape.batch); first += block) {
    const int64_t tiles = std::min(block, tiling.count(shape.batch) - first);
    parallel_chunks(tiles, 8, [&](int64_t begin, int64_t end) {
      for (int64_t t = begin; t < end; ++t) {
        const Tile& tile = tiling[first + t];
        kernels.winograd_input(tiling.find(first + t, tile.inputs, x, channels).data(), inputs.row_of_each(t).data(),
                               channels);
        kernels.winograd_output_gradient(tiling.find(first + t, tile.outputs, dy, out_channels).data(),
                                         outputs.row_of_each(t).data(), out_channels);
      }
    });
    parallel_for(cells, [&](int64_t cell) {
      multiply(kernels, {.rows = channels,
                         .columns = out_channels,
                         .depth = tiles,
                         .a = {inputs.at(cell), channels, true},
                         .b = {outputs.at(cell), out_channels},
                         .out = sums.at(cell),
                         .accumulate = first > 0});
    });
  }
  parallel_chunks(channels, items_in_task(cells * out_channels), [&](int64_t begin, int64_t end) {
    for (int64_t c = begin; c < end; ++c) {
      const auto to = spaced<taps>(dweights + c * out_channels, channels * out_channels);
      kernels.winograd_filter_gradient(sums.row_of_each(c).data(), to.data(), out_channels);
    }
  });
}

}  // namespace dren::host
