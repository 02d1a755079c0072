#pragma once

// Loops over plain arrays: the formulas, reductions and Adam.

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

inline void formula(Formula formula, int64_t count, const float* as, const float* bs, const float* cs, float* out) {
  switch (formula) {
#define DREN_CASE(name, expression)                                                                \
  case Formula::name:                                                                              \
    return for_vectors(count, [=](int64_t i, int n) {                                              \
      [[maybe_unused]] const Floats a = load(as + i, n), b = load(bs + i, n), c = load(cs + i, n); \
      store(out + i, expression, n);                                                               \
    });
    DREN_FORMULAS(DREN_CASE)
#undef DREN_CASE
  }
}

DREN_INLINE void reduce_one(const Axis& axis, const float* x, float* y, float neutral, auto combine) {
  if (axis.inner == 1) {
    *y = fold(axis.length, neutral, combine, [=](int64_t i, int n) { return load(x + i, n); });
    return;
  }
  for_vectors(axis.inner, [&](int64_t i, int n) {
    Floats total = splat(neutral);
    for (int64_t k = 0; k < axis.length; ++k) total = combine(total, load(x + k * axis.inner + i, n));
    store(y + i, total, n);
  });
}

inline void reduce(Reduction reduction, const Axis& axis, const float* x, int64_t x_stride, float* y,
                   int64_t y_stride) {
  for (int64_t o = 0; o < axis.outer; ++o) {
    if (reduction == Reduction::sum) {
      reduce_one(axis, x + o * x_stride, y + o * y_stride, 0, [](Floats a, Floats b) { return a + b; });
    } else {
      reduce_one(axis, x + o * x_stride, y + o * y_stride, -infinity, [](Floats a, Floats b) { return larger(a, b); });
    }
  }
}

inline void adam(const AdamUpdate& update, int64_t begin, int64_t end, float mean_correction, float square_correction) {
  const float rate = *update.rate;
  for_vectors(end - begin, [=](int64_t i, int n) {
    i += begin;
    const Floats gradient = load(update.gradient + i, n);
    // The averages for a dead unit decay for ever, and would spend hundreds of steps as slow subnormal numbers.
    const auto flushed = [](Floats x) { return select(abs(x) < 1e-35F, 0.0F, x); };
    const Floats mean = flushed(update.beta1 * load(update.mean + i, n) + (1 - update.beta1) * gradient);
    const Floats square =
        flushed(update.beta2 * load(update.mean_square + i, n) + (1 - update.beta2) * gradient * gradient);
    const Floats direction = mean * mean_correction / (sqrt(square * square_correction) + update.epsilon);
    store(update.mean + i, mean, n);
    store(update.mean_square + i, square, n);
    store(update.weights + i, load(update.weights + i, n) * (1 - rate * update.weight_decay) - rate * direction, n);
  });
}

}  // namespace dren::host::DREN_ISA
