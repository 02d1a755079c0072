#pragma once

// Loops, sums and elementary functions on vectors, the same for every instruction set.

#include <dren/engine/cpu/simd/vector.h>

namespace dren::host::DREN_ISA {

constexpr float infinity = __builtin_inff();

/// Calls `body(i, n)` on vectors that cover [0, count). n is `lanes`, except perhaps for the last.
[[gnu::flatten]] inline void for_vectors(int64_t count, auto body) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) body(i, lanes);
  if (i < count) body(i, static_cast<int>(count - i));
}

/// x in its first `count` lanes, and `other` in the rest.
DREN_INLINE Floats first_lanes(Floats x, int count, float other = 0) {
  return count == lanes ? x : select(lane_numbers() < count, x, other);
}

DREN_INLINE float fold_lanes(Floats x, auto combine) {
  for (int left = lanes; left > 1; left /= 2) x = combine(alternate<0>(x, x), alternate<1>(x, x));
  return x[0];
}

DREN_INLINE float sum_of_lanes(Floats x) {
  return fold_lanes(x, [](Floats a, Floats b) { return a + b; });
}

DREN_INLINE Ints is_nan(Floats x) { return x != x; }  // NOLINT(misc-redundant-expression)

/// The greater, or NaN if either is, so that a broken value cannot hide.
DREN_INLINE Floats larger(Floats a, Floats b) { return select(is_nan(a), a, max(a, b)); }

/// Combines `term(i, n)` over the vectors that cover [0, count), and then the lanes.
DREN_INLINE float fold(int64_t count, float neutral, auto combine, auto term) {
  Floats total = splat(neutral);
  for_vectors(count, [&](int64_t i, int n) { total = combine(total, first_lanes(term(i, n), n, neutral)); });
  return fold_lanes(total, combine);
}

DREN_INLINE float sum_over(int64_t count, auto term) {
  return fold(count, 0, [](Floats a, Floats b) { return a + b; }, term);
}

/// It may pass over NaN.
DREN_INLINE float max_over(int64_t count, auto term) {
  return fold(count, -infinity, [](Floats a, Floats b) { return max(a, b); }, term);
}

/// Lane i of the result is the sum of `vector(first + i)`, for a fraction of the cost of summing each alone.
template <int count = lanes>
DREN_INLINE Floats sums_of_lanes(auto vector, int64_t first = 0) {
  if constexpr (count == 1) {
    return vector(first);
  } else {
    const Floats low = sums_of_lanes<count / 2>(vector, first);
    const Floats high = sums_of_lanes<count / 2>(vector, first + count / 2);
    return alternate<0>(low, high) + alternate<1>(low, high);
  }
}

DREN_INLINE Floats abs(Floats x) { return (Floats)((Bits)x & 0x7fffffff); }

/// Keeps NaN, so that a run that has diverged is noticed.
DREN_INLINE Floats relu(Floats x) { return max(Floats{}, x); }

/// The coefficients go from the highest power down.
DREN_INLINE Floats polynomial(Floats x, float highest, auto... others) {
  Floats sum = splat(highest);
  ((sum = sum * x + others), ...);
  return sum;
}

/// ln 2 in two parts. The first is so short that its multiples are exact.
constexpr float ln2_head = 0.693359375F;
constexpr float ln2_tail = -2.12194440e-4F;

/// e^x = 2^n e^r with |r| <= ln(2) / 2, where eight terms of Taylor's series reach float precision.
/// Results too small for a normal float are 0, since some CPUs crawl through subnormal ones.
DREN_INLINE Floats exp(Floats x) {
  constexpr float lowest = -86.5F;
  const Floats clamped = max(splat(lowest), select(x > 89.0F, 89.0F, x));
  const Ints n = nearest(clamped * 1.44269504F);
  const Floats whole = __builtin_convertvector(n, Floats);
  const Floats r = clamped - whole * ln2_head - whole * ln2_tail;
  const Floats twice_series = polynomial(r, 2.0F / 5040, 2.0F / 720, 2.0F / 120, 2.0F / 24, 2.0F / 6, 1.0F, 2.0F, 2.0F);
  const Floats half_power = (Floats)(((Bits)n + 126) << 23);  // 2^n itself may not fit.
  return select(x < lowest, 0.0F, twice_series * half_power);
}

/// log(2^n m) = n ln 2 + 2 atanh(s), with m within a factor of sqrt(2) of 1, and s = (m - 1) / (m + 1).
DREN_INLINE Floats log(Floats x) {
  const Ints subnormal = x < 0x1p-126F;
  const Bits bits = (Bits)select(subnormal, x * 0x1p23F, x);
  const Ints n = (Ints)(bits - (Bits)splat(0.70710678F)) >> 23;
  const Floats m = (Floats)(bits - ((Bits)n << 23));
  const Floats whole = __builtin_convertvector(n + (subnormal & -23), Floats);
  const Floats s = (m - 1) / (m + 1);
  const Floats series = polynomial(s * s, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  const Floats result = whole * ln2_head + (s * series + whole * ln2_tail);
  return select(x > 0.0F, select(x < infinity, result, x), select(x == 0.0F, -infinity, __builtin_nanf("")));
}

/// Near 0 the formula with exp would cancel, so Taylor's series takes over.
DREN_INLINE Floats tanh(Floats x) {
  const Floats square = x * x;
  const Floats series = polynomial(square, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
  return select(square < 0.09F, x * series, 1 - 2 / (exp(2 * x) + 1));
}

/// 2^x for x <= 0, to 2e-7, in half the instructions of exp. It stops at 2^`lowest`, which for -127 is 0.
DREN_INLINE Floats power_of_two(Floats x, float lowest) {
  constexpr float shift = 0x1.8p23F + 127;  // Adding it rounds x, and leaves the exponent's bits at the low end.
  x = max(splat(lowest), x);
  const Floats shifted = x + shift;
  return polynomial(x - (shifted - shift), 0.00132764874F, 0.0096755467F, 0.0555071328F, 0.240221196F, 0.693146967F,
                    1.00000007F) *
         (Floats)((Bits)shifted << 23);
}

/// The chance that a standard normal number is below x, to within 7e-7, by a minimax fit to the log of its tail.
DREN_INLINE Floats normal_cdf(Floats x) {
  const Floats tail = power_of_two(
      polynomial(abs(x), -0.000500263023F, 0.00728240264F, -0.0523433014F, -0.459414013F, -1.15105208F, -1.00000185F),
      -127);
  return select(x < 0.0F, tail, 1 - tail);
}

}  // namespace dren::host::DREN_ISA
