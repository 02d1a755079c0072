#include <dren/engine/cpu/winograd_tiles.h>
#include <dren/engine/parallel.h>

namespace dren::host::winograd {

// If the tiles overhang a side, the overhang is split between its ends: a tile that does not need its first or last
// output can then skip the products of its first or last cells. A side of 14 costs 22 cells, not 24.
Tiling::Tiling(const ConvolutionShape& shape)
    : pixels_(shape.height * shape.width), zeros_(std::max(shape.channels, shape.out_channels)) {
  const int64_t height = shape.height;
  const int64_t width = shape.width;
  const auto start = [](int64_t side) { return round_up(side, out_side) - side >= 2 ? -1 : 0; };
  const auto is_needed = [](int64_t cell, int64_t first, int64_t side) {
    return (cell > 0 || first >= 0) && (cell < in_side - 1 || first + out_side <= side);
  };
  const auto number = [=](int64_t y, int64_t x) {
    return static_cast<int32_t>(y >= 0 && y < height && x >= 0 && x < width ? y * width + x : -1);
  };
  for (int64_t y = start(height); y < height; y += out_side) {
    for (int64_t x = start(width); x < width; x += out_side) {
      Tile& tile = tiles_.emplace_back();
      for (int64_t i = 0; i < std::ssize(tile.outputs); ++i)
        tile.outputs[i] = number(y + i / out_side, x + i % out_side);
      for (int64_t i = 0; i < cells; ++i) {
        tile.inputs[i] = number(y - 1 + i / in_side, x - 1 + i % in_side);
        if (is_needed(i / in_side, y, height) && is_needed(i % in_side, x, width))
          tile.needed_cells |= uint64_t{1} << i;
      }
    }
  }
}

}  // namespace dren::host::winograd
