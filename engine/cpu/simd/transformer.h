#pragma once

// What lies between the products of a transformer.

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

/// The coefficients go from the highest power down.
DREN_INLINE Floats polynomial(Floats x, float highest, auto... others) {
  Floats sum = splat(highest);
  ((sum = sum * x + others), ...);
  return sum;
}

/// 2^x for x <= 0, to 2e-7, in half the instructions of exp. It stops at 2^-60, far above the subnormal floats.
DREN_INLINE Floats power_of_two(Floats x) {
  constexpr float shift = 0x1.8p23F + 127;  // Adding it rounds x, and leaves the exponent's bits at the low end.
  x = max(splat(-60), x);
  const Floats shifted = x + shift;
  return polynomial(x - (shifted - shift), 0.00132764874F, 0.0096755467F, 0.0555071328F, 0.240221196F, 0.693146967F,
                    1.00000007F) *
         (Floats)((Bits)shifted << 23);
}

/// x Phi(x) = relu(x) - |x| Phi(-|x|). The polynomial is a minimax fit to log2 Phi(-|x|), within 7e-7 of the result.
inline void gelu(int64_t count, float* values) {
  for_vectors(count, [=](int64_t i, int n) {
    const Floats x = load(values + i, n);
    const Floats log_tail =
        polynomial(abs(x), -0.000500263023F, 0.00728240264F, -0.0523433014F, -0.459414013F, -1.15105208F, -1.00000185F);
    store(values + i, relu(x) - abs(x) * power_of_two(log_tail), n);
  });
}

/// A few rows go through each pass together, so that none waits for its own maximum or sum.
[[gnu::flatten]] inline void softmax_rows(int64_t rows, int64_t length, int64_t stride, float factor, float* values) {
  constexpr int together = 6;
  factor *= 1.44269504F;
  for (int64_t first = 0; first < rows; first += together, values += together * stride) {
    const int64_t count = lesser(together, rows - first);
    float greatest[together], inverse[together];
    for (int r = 0; r < count; ++r) {
      Floats top = splat(-infinity);
      for_vectors(length, [&](int64_t i, int n) {
        top = max(top, first_lanes(load(values + r * stride + i, n), n, -infinity));
      });
      greatest[r] = fold_lanes(top, [](Floats a, Floats b) { return max(a, b); });
    }
    for (int r = 0; r < count; ++r) {
      float* const row = values + r * stride;
      const float top = greatest[r];
      Floats sum = {};
      for_vectors(length, [&](int64_t i, int n) {
        const Floats weight = first_lanes(power_of_two((load(row + i, n) - top) * factor), n);
        store(row + i, weight, n);
        sum += weight;
      });
      inverse[r] = 1 / sum_of_lanes(sum);
    }
    for (int r = 0; r < count; ++r) {
      float* const row = values + r * stride;
      const float scale = inverse[r];
      for_vectors(length, [=](int64_t i, int n) { store(row + i, load(row + i, n) * scale, n); });
    }
  }
}

inline void layer_norm_rows(int64_t rows, int64_t length, const float* scale, const float* shift, float epsilon,
                            const float* x, float* y) {
  for (int64_t row = 0; row < rows; ++row, x += length, y += length) {
    Floats sum = {}, squares = {};
    for_vectors(length, [&](int64_t i, int n) { sum += load(x + i, n); });
    const float mean = sum_of_lanes(sum) / static_cast<float>(length);
    for_vectors(length, [&](int64_t i, int n) {
      const Floats centred = first_lanes(load(x + i, n) - mean, n);
      squares += centred * centred;
    });
    const float inverse = 1 / __builtin_sqrtf(sum_of_lanes(squares) / static_cast<float>(length) + epsilon);
    for_vectors(length, [=](int64_t i, int n) {
      store(y + i, (load(x + i, n) - mean) * inverse * load(scale + i, n) + load(shift + i, n), n);
    });
  }
}

}  // namespace dren::host::DREN_ISA
