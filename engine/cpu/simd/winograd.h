#pragma once

// The transforms of Winograd's F(4, 3), from Lavin and Gray (2016): four outputs of a three-tap filter for six
// multiplications instead of twelve. The filter is evaluated as a polynomial at six points, multiplied there by a
// transform of the input, and brought back. In two dimensions each transform is done down columns, then along rows.
//
// The points are 0, a, -a, b, -b and infinity. With b = 1 / a near 1 no coefficient is large, so errors stay small
// enough for int16.

#include <dren/engine/cpu/simd/tile.h>

namespace dren::host::DREN_ISA {

template <int size, class Vector = Floats>
struct Line {
  Vector at[size];
};

namespace points {

constexpr float a = 2.0F / 3, aa = a * a;
constexpr float b = 3.0F / 2, bb = b * b;
/// For each point, one over the product of its distances from the others; times b^2 at b, which `filter` leaves out.
constexpr float weight_a = 1 / (2 * aa * (aa - bb)), weight_b = 1 / (2 * (bb - aa));

DREN_INLINE Line<6> input(const Line<6>& line) {
  const auto& d = line.at;
  const Floats even_a = d[4] - bb * d[2], odd_a = d[3] - bb * d[1];
  const Floats even_b = d[4] - aa * d[2], odd_b = d[3] - aa * d[1];
  return {{d[0] + even_a - aa * d[2], even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b,
           d[1] + d[5] - (aa + bb) * d[3]}};
}

/// Dividing by b^2 at b leaves no coefficient above 1, so this can be done in int16 as well.
template <class Vector>
DREN_INLINE Line<6, Vector> filter(const Line<3, Vector>& line) {
  const auto& g = line.at;
  const Vector even_a = add_fraction(g[0], g[2], aa), even_b = add_fraction(g[2], g[0], aa);
  return {{g[0], add_fraction(even_a, g[1], a), add_fraction(even_a, g[1], -a), add_fraction(even_b, g[1], a),
           add_fraction(even_b, g[1], -a), g[2]}};
}

/// Only the first output reads point 0, and only the last reads infinity.
DREN_INLINE Line<4> output(const Line<6>& line) {
  const auto& m = line.at;
  const Floats even_a = m[1] + m[2], odd_a = m[1] - m[2];
  const Floats even_b = m[3] + m[4], odd_b = m[3] - m[4];
  return {{m[0] + weight_a * even_a + weight_b * even_b, weight_a * a * odd_a + weight_b * b * odd_b,
           weight_a * aa * even_a + weight_b * bb * even_b,
           m[5] + weight_a * a * aa * odd_a + weight_b * b * bb * odd_b}};
}

/// The transpose of `output`.
DREN_INLINE Line<6> output_gradient(const Line<4>& line) {
  const auto& y = line.at;
  const Floats even_a = weight_a * (y[0] + aa * y[2]), odd_a = y[1] + aa * y[3];
  const Floats even_b = weight_b * (y[0] + bb * y[2]), odd_b = y[1] + bb * y[3];
  return {{y[0], even_a + weight_a * a * odd_a, even_a - weight_a * a * odd_a, even_b + weight_b * b * odd_b,
           even_b - weight_b * b * odd_b, y[3]}};
}

/// The transpose of `filter`.
DREN_INLINE Line<3> filter_gradient(const Line<6>& line) {
  const auto& u = line.at;
  const Floats even_a = u[1] + u[2], even_b = u[3] + u[4];
  return {{u[0] + even_a + aa * even_b, a * ((u[1] - u[2]) + (u[3] - u[4])), u[5] + aa * even_a + even_b}};
}

}  // namespace points

/// Transforms one vector of channels of a square, whose cells come from `read(cell)` and go to `write(cell, value)`.
template <auto transform, int in>
DREN_INLINE void transform_square(auto read, auto write) {
  using Input = Line<in, decltype(read(0))>;
  using Output = decltype(transform(Input()));
  constexpr int out = sizeof(Output) / sizeof(Floats);
  Input rows[out];
#pragma GCC unroll 6
  for (int x = 0; x < in; ++x) {
    Input column;
    for (int y = 0; y < in; ++y) column.at[y] = read(y * in + x);
    const Output transformed = transform(column);
    for (int y = 0; y < out; ++y) rows[y].at[x] = transformed.at[y];
  }
#pragma GCC unroll 6
  for (int y = 0; y < out; ++y) {
    const Output transformed = transform(rows[y]);
#pragma GCC unroll 6
    for (int x = 0; x < out; ++x) write(y * out + x, transformed.at[x]);
  }
}

template <auto transform, int in>
[[gnu::flatten]] void transform_channels(const float* const* from, float* const* to, int64_t channels) {
  for (int64_t c = 0; c < channels; c += lanes) {
    transform_square<transform, in>([=](int cell) { return load(from[cell] + c); },
                                    [=](int cell, Floats value) { store(to[cell] + c, value); });
  }
}

constexpr auto winograd_input = transform_channels<points::input, 6>;
constexpr auto winograd_output_gradient = transform_channels<points::output_gradient, 4>;
constexpr auto winograd_filter_gradient = transform_channels<points::filter_gradient, 6>;

template <class Vector>
[[gnu::flatten]] void transform_filters(int64_t steps, const float* taps, float* cells, int64_t step_stride,
                                        int64_t cell_stride) {
  for (int64_t k = 0; k < steps; ++k, taps += 9 * lanes, cells += step_stride) {
    transform_square<points::filter<Vector>, 3>(
        [=](int tap) { return (Vector)load(taps + tap * lanes); },
        [=](int cell, Vector value) { store(cells + cell * cell_stride, (Floats)value); });
  }
}

inline void winograd_filter(Term term, int64_t steps, const float* taps, float* cells, int64_t step_stride,
                            int64_t cell_stride) {
  const auto transform = term == Term::pair_product ? transform_filters<Pairs> : transform_filters<Floats>;
  transform(steps, taps, cells, step_stride, cell_stride);
}

/// The products of one row of cells for a few tiles from `first` on. It does the same arithmetic as the filter
/// transform followed by the tile kernel, but the transformed weights exist only in registers.
template <Term term, class Weights, int row>
[[gnu::flatten, gnu::noinline]] void multiply_row_of_cells(const FewTiles& few, int64_t first) {
  using Vector = typename Arithmetic<term>::Vector;
  const auto tile = [&](int t) { return lesser(first + t, few.tiles - 1); };
  const float* inputs[wide_vectors];
  for (int t = 0; t < wide_vectors; ++t) inputs[t] = few.inputs + 6 * row * few.input_stride + tile(t) * few.steps;
  Vector sums[6][wide_vectors] = {};
  const float* taps = few.taps;
  for (int64_t k = 0; k < few.steps; ++k, taps += 9 * lanes) {
    // Between them, the six rows fetch the taps of the next columns.
    for (int i = 3 * row / 2; i < 3 * (row + 1) / 2; ++i) __builtin_prefetch(taps + (9 * few.steps + i) * lanes, 0, 2);
    const auto tap = [=](int y, int x) { return (Weights)load(taps + (3 * y + x) * lanes); };
    Line<3, Weights> line;
    for (int x = 0; x < 3; ++x) line.at[x] = points::filter<Weights>({{tap(0, x), tap(1, x), tap(2, x)}}).at[row];
    const Line<6, Weights> weights = points::filter(line);
    for_tile<6, wide_vectors>([&](int x, int t) {
      const Vector a = broadcast<term>(inputs[t] + x * few.input_stride + k);
      sums[x][t] = Arithmetic<term>::add(sums[x][t], a, (Vector)weights.at[x]);
    });
  }
  for_tile<6, wide_vectors>([&](int x, int t) {
    const int cell = 6 * row + x;
    store(few.products + cell * few.product_stride + tile(t) * few.product_width,
          Arithmetic<term>::result(sums[x][t], few.scales, tile(t) * 36 + cell));
  });
}

template <Term term, class Weights, int... rows>
void multiply_rows_of_cells(const FewTiles& few) {
  for (int64_t first = 0; first < few.tiles; first += wide_vectors)
    (multiply_row_of_cells<term, Weights, rows>(few, first), ...);
}

inline void winograd_multiply_few(const FewTiles& few) {
  if (few.term == Term::pair_product) return multiply_rows_of_cells<Term::pair_product, Pairs, 0, 1, 2, 3, 4, 5>(few);
  multiply_rows_of_cells<Term::product, Floats, 0, 1, 2, 3, 4, 5>(few);
}

[[gnu::flatten]] inline void winograd_output(const float* from, int64_t from_stride, float* to, const int32_t* pixels,
                                             int64_t pixel_stride, int64_t channels, const Epilogue& epilogue) {
  // To save a branch for each, unwanted outputs go to the place of one that is always wanted and is stored last.
  constexpr int always_wanted = 5;
  const auto turn = [](int cell) { return (cell + 15 - always_wanted) % 16; };
  int64_t at[16];
  for (int cell = 0; cell < 16; ++cell)
    at[turn(cell)] = pixels[pixels[cell] >= 0 ? cell : always_wanted] * pixel_stride;
  for (int64_t c = 0; c < channels; c += lanes) {
    Floats tile[16][1];
    transform_square<points::output, 6>([=](int cell) { return load(from + cell * from_stride + c); },
                                        [&](int cell, Floats value) { tile[turn(cell)][0] = value; });
    finish(tile, epilogue, to, at, c);
  }
}

}  // namespace dren::host::DREN_ISA
