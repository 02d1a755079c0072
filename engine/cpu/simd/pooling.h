#pragma once

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

/// Calls `body` with the offset of each pixel, in reading order.
DREN_INLINE void for_pixels(const PoolWindow& window, auto body) {
  const auto walk = [&](int64_t height, int64_t width) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) body(y * window.row_stride + x * window.channels);
    }
  };
  // With constants the compiler unrolls the commonest window.
  window.height == 3 && window.width == 3 ? walk(3, 3) : walk(window.height, window.width);
}

DREN_INLINE Floats window_max(const PoolWindow& window, const float* x, int n) {
  Floats greatest = splat(-infinity);
  for_pixels(window, [&](int64_t pixel) { greatest = larger(load(x + pixel, n), greatest); });
  return greatest;
}

[[gnu::flatten]] inline void pool(const PoolWindow& window, const float* x, float* y) {
  for_vectors(window.channels, [&](int64_t c, int n) {
    if (window.pooling == Pooling::max) return store(y + c, window_max(window, x + c, n), n);
    Floats sum = {};
    for_pixels(window, [&](int64_t pixel) { sum += load(x + pixel + c, n); });
    store(y + c, sum * window.weight, n);
  });
}

[[gnu::flatten]] inline void add_pool_gradient(const PoolWindow& window, const float* x, const float* dy, float* dx) {
  for_vectors(window.channels, [&](int64_t c, int n) {
    const auto add = [=](int64_t pixel, Floats share) { store(dx + pixel + c, load(dx + pixel + c, n) + share, n); };
    Floats unclaimed = load(dy + c, n);
    if (window.pooling == Pooling::average) {
      return for_pixels(window, [&](int64_t pixel) { add(pixel, unclaimed * window.weight); });
    }
    const Floats greatest = window_max(window, x + c, n);
    for_pixels(window, [&](int64_t pixel) {
      const Floats value = load(x + pixel + c, n);
      const Ints wins = (value == greatest) | is_nan(value);
      add(pixel, select(wins, unclaimed, 0.0F));
      unclaimed = select(wins, 0.0F, unclaimed);
    });
  });
}

}  // namespace dren::host::DREN_ISA
