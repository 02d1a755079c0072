#pragma once

// Winograd's convolution cuts images into tiles of 4 x 4 outputs, each computed from 6 x 6 inputs. Once inputs and
// weights are transformed (simd/winograd.h), each of those 36 cells is a separate matrix product over the channels,
// with a row for every tile.

#include <dren/engine/cpu/memory.h>

#include <array>
#include <vector>

namespace dren::host::winograd {

constexpr int64_t out_side = 4;
constexpr int64_t in_side = 6;
constexpr int64_t cells = in_side * in_side;
constexpr int64_t taps = 9;

/// One tile of an image.
struct Tile {
  std::array<int32_t, cells> inputs;  ///< The number of each pixel in the image, or -1 outside it.
  std::array<int32_t, out_side * out_side> outputs;
  uint64_t needed_cells;  ///< One bit for each.
};

/// The tiles of a batch, numbered image by image.
class Tiling {
 public:
  explicit Tiling(const ConvolutionShape& shape);

  int64_t count(int64_t batch) const { return batch * std::ssize(tiles_); }
  const Tile& operator[](int64_t t) const { return tiles_[t % tiles_.size()]; }
  int64_t first_pixel(int64_t t) const { return t / std::ssize(tiles_) * pixels_; }

  /// Points to some of tile t's pixels in `images`, or to zeros for those outside.
  template <size_t count>
  std::array<const float*, count> find(int64_t t, const std::array<int32_t, count>& pixels, const float* images,
                                       int64_t channels) const {
    const float* const image = images + first_pixel(t) * channels;
    std::array<const float*, count> found;
    for (size_t i = 0; i < count; ++i) found[i] = pixels[i] < 0 ? zeros_.data() : image + pixels[i] * channels;
    return found;
  }

 private:
  int64_t pixels_;
  std::vector<Tile> tiles_;
  std::vector<float> zeros_;
};

template <int64_t count, class Value>
std::array<Value*, count> spaced(Value* first, int64_t stride) {
  std::array<Value*, count> pointers;
  for (int64_t i = 0; i < count; ++i) pointers[i] = first + i * stride;
  return pointers;
}

template <class Value>
constexpr int64_t values_in_float = std::is_same_v<Value, int16_t> ? 2 : 1;

/// A matrix for each cell, with a row for each tile of a block.
template <class Value>
struct CellMatrices {
  CellMatrices(int64_t rows, int64_t columns)
      : columns(columns),
        stride(rows * columns + floats_in_cache_line * values_in_float<Value>),
        values(make_buffer<Value>(cells * stride)) {}

  Value* at(int64_t cell, int64_t row = 0) const { return &values[cell * stride + row * columns]; }
  std::array<Value*, cells> row_of_each(int64_t row) const { return spaced<cells>(at(0, row), stride); }

  int64_t columns, stride;
  Buffer<Value> values;
};

}  // namespace dren::host::winograd
