#pragma once

// Rounding the operands of a product to int16, each scaled to a Euclidean length such as `int16_length`.

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

/// The floor gives zeros a length to divide by, and covers values whose squares underflow.
DREN_INLINE Floats length_from(Floats sum_of_squares) { return sqrt(sum_of_squares + 1e-30F); }

/// Rows are measured several at a time, which hides the latency of their sums and shares the folding of their lanes.
constexpr int rows_at_once = lanes < 12 ? lanes : 12;

/// Lane r of the result is the sum of squares of `length` values from `row(r)` on.
DREN_INLINE Floats sums_of_squares(int64_t length, auto row) {
  Floats sums[lanes] = {};
  for_vectors(length, [&](int64_t i, int n) {
#pragma GCC unroll 12
    for (int r = 0; r < rows_at_once; ++r) sums[r] += load(row(r) + i, n) * load(row(r) + i, n);
  });
  return sums_of_lanes([&](int64_t r) { return sums[r]; });
}

inline void round_scaled(int64_t count, float factor, const float* from, int16_t* to) {
  int64_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    const Ints rounded = to_int16(nearest(load(from + i) * factor), nearest(load(from + i + lanes) * factor));
    __builtin_memcpy(to + i, &rounded, sizeof rounded);
  }
  for (; i < count; ++i) to[i] = static_cast<int16_t>(nearest(splat(from[i] * factor))[0]);
}

[[gnu::flatten]] inline void round_rows(int64_t rows, int64_t length, float rounded_length, const float* const* from,
                                        int16_t* to, int64_t to_stride, float* scales) {
  for (int64_t first = 0; first < rows; first += rows_at_once) {
    const int count = static_cast<int>(lesser(rows_at_once, rows - first));
    const Floats lengths =
        length_from(sums_of_squares(length, [=](int r) { return from[first + lesser(r, count - 1)]; }));
    store(scales + first, lengths * (1 / rounded_length), count);
    const Floats factors = rounded_length / lengths;
    for (int r = 0; r < count; ++r) round_scaled(length, factors[r], from[first + r], to + (first + r) * to_stride);
  }
}

/// Scales each column of a depth x width panel, and joins each two steps into one of pairs. `depth` is even.
inline void round_panel(int64_t depth, int64_t width, Int16Limits limits, const float* from, float* pairs,
                        float* scales) {
  for (int64_t column = 0; column < width; column += lanes) {
    const auto step = [=](int64_t k) { return load(from + k * width + column); };
    Floats sum = {}, greatest = {};
    for (int64_t k = 0; k < depth; k += 2) {
      sum += step(k) * step(k) + step(k + 1) * step(k + 1);
      greatest = max(greatest, max(abs(step(k)), abs(step(k + 1))));
    }
    const Floats scale = max(greatest / limits.element, length_from(sum) / limits.length);
    store(scales + column, scale);
    const Floats factors = 1 / scale;
    for (int64_t k = 0; k < depth; k += 2) {
      const Bits pair = ((Bits)nearest(step(k) * factors) & 0xffff) | ((Bits)nearest(step(k + 1) * factors) << 16);
      store(pairs + k / 2 * width + column, (Floats)pair);
    }
  }
}

/// The last piece is moved back to end with the values.
[[gnu::flatten]] inline float longest_piece(int64_t count, int64_t piece, const float* values) {
  piece = lesser(piece, count);
  Floats greatest = {};
  for (int64_t first = 0; first < count; first += rows_at_once * piece) {
    const Floats sums =
        sums_of_squares(piece, [=](int r) { return values + lesser(first + r * piece, count - piece); });
    greatest = max(greatest, select(sums < infinity, sums, infinity));  // NaN must not be lost on the way to int16.
  }
  return fold_lanes(length_from(greatest), max);
}

}  // namespace dren::host::DREN_ISA
