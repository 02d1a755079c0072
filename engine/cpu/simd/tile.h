#pragma once

// The kernel behind every matrix product and convolution. A tile of sums stays in registers while its rows and columns
// stream past: each step loads `vectors` vectors of the panel and one value of each row, and multiplies every pair.

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

/// Six rows of this many sums leave just enough registers for the operands.
constexpr int wide_vectors = registers / 8;

/// What each term works on, and how.
template <Term>
struct Arithmetic {
  using Value = float;
  using Vector = Floats;
  DREN_INLINE static Floats add(Floats sum, Floats a, Floats b) { return sum + a * b; }
  DREN_INLINE static Floats result(Floats sum, const float*, int64_t) { return sum; }
};

template <>
struct Arithmetic<Term::squared_difference> : Arithmetic<Term::product> {
  DREN_INLINE static Floats add(Floats sum, Floats a, Floats b) { return sum + (a - b) * (a - b); }
};

template <>
struct Arithmetic<Term::pair_product> {
  using Value = int32_t;
  using Vector = Ints;
  DREN_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_pair_products(sum, a, b); }
  DREN_INLINE static Floats result(Ints sum, const float* scales, int64_t row) {
    return __builtin_convertvector(sum, Floats) * scales[row];
  }
};

template <>
struct Arithmetic<Term::crossed_pairs> : Arithmetic<Term::pair_product> {};

template <Term term>
DREN_INLINE auto broadcast(const void* from) {
  typename Arithmetic<term>::Value value;
  __builtin_memcpy(&value, from, sizeof value);
  return value - typename Arithmetic<term>::Vector{};
}

/// Calls `body(r, v)` for each vector of a tile. It is unrolled, so that the tile can live in registers.
template <int height, int vectors>
DREN_INLINE void for_tile(auto body) {
#pragma GCC unroll 24
  for (int i = 0; i < height * vectors; ++i) body(i / vectors, i % vectors);
}

/// Stores a tile through the epilogue. Row r goes to `output + at[r]` from `column` on, and each vector has `n` lanes.
/// All is read before anything is written, so a row may be there twice even if the addend is the output.
template <int height, int vectors>
DREN_INLINE void finish(Floats (&tile)[height][vectors], const Epilogue& epilogue, float* output,
                        const int64_t (&at)[height], int64_t column = 0, int n = lanes) {
  const auto each = [](auto body) { for_tile<height, vectors>(body); };
  const auto part = [=](auto* array, int v) { return array + column + v * lanes; };

  if (epilogue.scale != nullptr || epilogue.bias != nullptr) {
    Floats scale[vectors], bias[vectors];
    for (int v = 0; v < vectors; ++v) {
      scale[v] = epilogue.scale != nullptr ? load(part(epilogue.scale, v), n) : splat(1);
      bias[v] = epilogue.bias != nullptr ? load(part(epilogue.bias, v), n) : splat(0);
    }
    each([&](int r, int v) { tile[r][v] = tile[r][v] * scale[v] + bias[v]; });
  }
  if (epilogue.addend != nullptr) each([&](int r, int v) { tile[r][v] += load(part(epilogue.addend, v) + at[r], n); });
  if (epilogue.relu) each([&](int r, int v) { tile[r][v] = relu(tile[r][v]); });
  each([&](int r, int v) { store(part(output, v) + at[r], tile[r][v], n); });
}

/// For tiles that hang over the last column, which are rare enough to take their time.
[[gnu::noinline]] inline void finish_ragged(const Strip& strip, const Row* rows, int64_t count, const Floats* tile) {
  for (int64_t r = 0; r < count; ++r, tile += strip.panel_width / lanes) {
    for_vectors(strip.columns, [&](int64_t column, int n) {
      Floats one[1][1] = {{tile[column / lanes]}};
      finish(one, strip.epilogue, strip.output, {rows[r].output}, column, n);
    });
  }
}

template <Term term, class Vector, int height, int vectors>
DREN_INLINE void add_runs(Vector (&sums)[height][vectors], const Strip& strip, const char* const (&inputs)[height],
                          const float*& fetched) {
  const int64_t pace = strip.fetch.floats_per_step;
  const int64_t step_bytes = strip.step_bytes;
  const float* panel = strip.panel;
  for (const Run* run = strip.runs; run != strip.runs + strip.run_count; ++run) {
    const float* const end = panel + run->steps * vectors * lanes;
    int64_t at = run->offset;
    do {
      for_tile<height, vectors>([&](int r, int v) {
        sums[r][v] =
            Arithmetic<term>::add(sums[r][v], broadcast<term>(inputs[r] + at), (Vector)load(panel + v * lanes));
      });
      __builtin_prefetch(fetched += pace, 0, 2);
      at += step_bytes;
      panel += vectors * lanes;
    } while (panel != end);
  }
}

// Crossed pairs are Winograd's inner product (1968), for CPUs with twice as many integer adders as multipliers:
//
//     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms, the excess, are summed once for each row and column. Integers wrap around, so the result is
// exact. Of every three steps, two are crossed and the third is multiplied plainly, which keeps all the units busy.

DREN_INLINE Ints add_wrapping(Ints a, Ints b) {
  using Words [[gnu::vector_size(DREN_VECTOR_BYTES)]] = uint16_t;
  return (Ints)((Words)a + (Words)b);
}

inline void excess_of_rows(int64_t rows, int64_t steps, const float* pairs, int64_t stride, uint32_t* excess) {
  constexpr int span = lanes / 3 * 3;
  const Ints is_first = lane_numbers() % 3 == 0 && lane_numbers() < span;
  for (int64_t r = 0; r < rows; ++r, pairs += stride) {
    Ints sums = {};
    const auto add = [&](int64_t i, int n) {
      sums = add_pair_products(sums, (Ints)load(pairs + i, n), (Ints)load(pairs + i + 1, n));
    };
    int64_t i = 0;
    for (; i + lanes < steps; i += span) add(i, lanes);
    if (i < steps) add(i, static_cast<int>(steps - i - 1));
    const float bits =
        fold_lanes((Floats)(sums & is_first), [](Floats a, Floats b) { return (Floats)((Bits)a + (Bits)b); });
    excess[r] = __builtin_bit_cast(uint32_t, bits);
  }
}

inline void excess_of_columns(int64_t width, int64_t steps, const float* pairs, uint32_t* excess) {
  for (int64_t column = 0; column < width; column += lanes) {
    const auto step = [=](int64_t k) { return (Ints)load(pairs + k * width + column); };
    Ints sums = {};
    for (int64_t k = 0; k < steps; k += 3) sums = add_pair_products(sums, step(k), step(k + 1));
    __builtin_memcpy(excess + column, &sums, sizeof sums);
  }
}

/// Adds three steps.
template <int height, int vectors>
DREN_INLINE void add_crossed(Ints (&sums)[height][vectors], const char* const (&inputs)[height], int64_t& at,
                             const float* panel) {
  constexpr int together = vectors > 1 ? 2 : 1;
  const auto a = [&](int step, int r) { return broadcast<Term::crossed_pairs>(inputs[r] + at + step * sizeof(float)); };
  const auto b = [=](int step, int v) { return (Ints)load(panel + (step * vectors + v) * lanes); };
#pragma GCC unroll 2
  for (int first = 0; first < vectors; first += together) {
    Ints b0[together], b1[together];
    for (int v = 0; v < together; ++v) b0[v] = b(0, first + v);
    for (int v = 0; v < together; ++v) b1[v] = b(1, first + v);
    for_tile<height, together>([&](int r, int v) {
      Ints& sum = sums[r][first + v];
      sum = add_pair_products(sum, add_wrapping(a(0, r), b1[v]), add_wrapping(a(1, r), b0[v]));
    });
    asm volatile("" : "+r"(at));  // The rows are read again, not kept.
  }
  for_tile<height, vectors>([&](int r, int v) { sums[r][v] = add_pair_products(sums[r][v], a(2, r), b(2, v)); });
}

template <int height, int vectors>
DREN_INLINE void add_crossed_run(Ints (&sums)[height][vectors], const Strip& strip, const char* const (&inputs)[height],
                                 auto row, const float*& fetched) {
  for_tile<height, vectors>([&](int r, int v) {
    Bits columns;
    __builtin_memcpy(&columns, strip.column_excess + v * lanes, sizeof columns);
    sums[r][v] = (Ints)(-columns - strip.row_excess[row(r).scale]);
  });
  const int64_t pace = strip.fetch.floats_per_step;
  const float* panel = strip.panel;
  const float* const end = panel + strip.runs->steps * vectors * lanes;
  int64_t at = strip.runs->offset;
  do {
    add_crossed(sums, inputs, at, panel);
    for (int i = 0; i < 3; ++i) __builtin_prefetch(fetched += pace, 0, 2);
    at += 3 * sizeof(float);
    panel += 3 * vectors * lanes;
  } while (panel != end);
}

/// Takes `height` rows, or one fewer if that is all of `count`. `fetched` is how far the fetch has come.
template <Term term, int height, int vectors>
DREN_INLINE void multiply_tile(const Strip& strip, const Row* rows, int64_t count, const float*& fetched) {
  using Vector = typename Arithmetic<term>::Vector;
  const Row* const last = rows + lesser(height, count) - 1;
  const auto row = [=](int r) -> const Row& { return r == height - 1 ? *last : rows[r]; };
  const char* inputs[height];
  for (int r = 0; r < height; ++r) inputs[r] = static_cast<const char*>(strip.input) + row(r).input;
  const float* const destination = strip.epilogue.addend != nullptr ? strip.epilogue.addend : strip.output;
#pragma GCC unroll 6
  for (int r = 0; r < height; ++r) {  // Not in a lambda: GCC drops a call that does nothing but prefetch.
    for (int column = 0; column < vectors * lanes; column += 16)
      __builtin_prefetch(destination + row(r).output + column);
  }

  Vector sums[height][vectors] = {};
  if constexpr (term == Term::crossed_pairs) {
    add_crossed_run(sums, strip, inputs, row, fetched);
  } else {
    add_runs<term>(sums, strip, inputs, fetched);
  }

  const auto result = [&](int r, int v) {
    return Arithmetic<term>::result(sums[r][v], strip.row_scales, row(r).scale);
  };
  if (strip.columns == vectors * lanes) {
    Floats tile[height][vectors];
    for_tile<height, vectors>([&](int r, int v) { tile[r][v] = result(r, v); });
    int64_t at[height];
    for (int r = 0; r < height; ++r) at[r] = row(r).output;
    finish(tile, strip.epilogue, strip.output, at);
  } else {
    Floats in_memory[height * vectors];
    for_tile<height, vectors>([&](int r, int v) { in_memory[r * vectors + v] = result(r, v); });
    finish_ragged(strip, rows, lesser(height, count), in_memory);
  }
}

template <Term term, int vectors>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(const Strip& strip) {
  const float* fetched = strip.fetch.start;
  const Row* rows = strip.rows;
  int64_t left = strip.row_count;
  // Two tiles of four rows are quicker than one of six and one of two, which waits for its loads.
  for (; left > 4 && left != 7 && left != 8; rows += lesser(left, 6), left -= lesser(left, 6)) {
    multiply_tile<term, 6, vectors>(strip, rows, left, fetched);
  }
  for (; left > 2; rows += lesser(left, 4), left -= lesser(left, 4)) {
    multiply_tile<term, 4, vectors>(strip, rows, left, fetched);
  }
  if (left > 0) multiply_tile<term, 2, vectors>(strip, rows, left, fetched);
}

template <Term term>
void multiply_either_width(const Strip& strip) {
  strip.panel_width == lanes ? multiply_tiles<term, 1>(strip) : multiply_tiles<term, wide_vectors>(strip);
}

inline void multiply(const Strip& strip) {
  switch (strip.term) {
    case Term::product: return multiply_either_width<Term::product>(strip);
    case Term::pair_product: return multiply_either_width<Term::pair_product>(strip);
    case Term::crossed_pairs:
      if constexpr (can_cross) multiply_either_width<Term::crossed_pairs>(strip);
      return;
    case Term::squared_difference: return multiply_either_width<Term::squared_difference>(strip);
  }
}

}  // namespace dren::host::DREN_ISA
