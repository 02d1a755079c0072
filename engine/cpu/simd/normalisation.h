#pragma once

// Batch norm, which normalises down columns, and layer norm and softmax, which normalise along rows.

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

/// Calls `body(at, channel, n)` on each vector of a rows x channels array, in the order of memory.
DREN_INLINE void for_channels(int64_t rows, int64_t channels, auto body) {
  for (int64_t row = 0; row < rows; ++row) {
    for_vectors(channels, [=](int64_t c, int n) { body(row * channels + c, c, n); });
  }
}

DREN_INLINE void add_to(float* sums, Floats term, int n) { store(sums, load(sums, n) + term, n); }

DREN_INLINE Floats behind_relu(const float* y, const float* dy, int64_t at, int n) {
  return y == nullptr ? load(dy + at, n) : select(load(y + at, n) > 0.0F, load(dy + at, n), 0.0F);
}

inline void add_moments(int64_t rows, int64_t channels, const float* x, const float* origin, float* sums) {
  for_channels(rows, channels, [=](int64_t at, int64_t c, int n) {
    const Floats deviation = load(x + at, n) - load(origin + c, n);
    add_to(sums + c, deviation, n);
    add_to(sums + channels + c, deviation * deviation, n);
  });
}

inline void normalise(const ChannelAffine& affine, bool rectify, const float* x, const float* residual, float* y) {
  for_channels(affine.rows, affine.channels, [=](int64_t at, int64_t c, int n) {
    Floats value = (load(x + at, n) - load(affine.mean + c, n)) * load(affine.gain + c, n) + load(affine.shift + c, n);
    if (residual != nullptr) value += load(residual + at, n);
    store(y + at, rectify ? relu(value) : value, n);
  });
}

inline void add_normalise_sums(const ChannelAffine& affine, const float* x, const float* y, const float* dy,
                               float* sums) {
  for_channels(affine.rows, affine.channels, [=](int64_t at, int64_t c, int n) {
    const Floats g = behind_relu(y, dy, at, n);
    add_to(sums + c, g, n);
    add_to(sums + affine.channels + c, g * (load(x + at, n) - load(affine.mean + c, n)), n);
  });
}

inline void normalise_gradient(const ChannelAffine& affine, const float* slope, const float* x, const float* y,
                               const float* dy, float* dx, float* dresidual) {
  for_channels(affine.rows, affine.channels, [=](int64_t at, int64_t c, int n) {
    const Floats g = behind_relu(y, dy, at, n);
    const Floats deviation = load(x + at, n) - load(affine.mean + c, n);
    store(dx + at, load(affine.gain + c, n) * g - load(affine.shift + c, n) - load(slope + c, n) * deviation, n);
    if (dresidual != nullptr) store(dresidual + at, g, n);
  });
}

/// Gives one row a mean of 0 and a variance of 1. Measuring from its first value makes a constant row exactly 0.
struct Standardiser {
  DREN_INLINE Standardiser(const LayerNormalisation& norm, const float* row) : x(row) {
    const auto count = static_cast<float>(norm.channels);
    prescale =
        LayerNormalisation::prescale(max_over(norm.channels, [&](int64_t c, int n) { return abs(load(x + c, n)); }));
    origin = x[0] * prescale;
    mean = sum_over(norm.channels, [&](int64_t c, int n) { return deviation(c, n); }) / count;
    const float squares = sum_over(norm.channels, [&](int64_t c, int n) { return deviation(c, n) * deviation(c, n); });
    gain = 1 / __builtin_sqrtf(squares / count + norm.epsilon_at(prescale));
  }

  DREN_INLINE Floats deviation(int64_t c, int n) const { return load(x + c, n) * prescale - origin - mean; }
  DREN_INLINE Floats operator()(int64_t c, int n) const { return deviation(c, n) * gain; }

  const float* x;
  float prescale = 1, origin = 0, mean = 0, gain = 1;
};

[[gnu::flatten]] inline void layer_norm(const LayerNormalisation& norm, const float* x, float* y) {
  for (int64_t row = 0; row < norm.rows; ++row, x += norm.channels, y += norm.channels) {
    const Standardiser u(norm, x);
    for_vectors(norm.channels, [=](int64_t c, int n) {
      store(y + c, u(c, n) * load(norm.scale + c, n) + load(norm.shift + c, n), n);
    });
  }
}

// With u the standardised row and g = dy scale, dx = (g - mean of g - u (mean of g u)) / deviation.
[[gnu::flatten]] inline void add_layer_norm_gradient(const LayerNormalisation& norm, const float* x, const float* dy,
                                                     const NormalisationGradients& gradients) {
  const int64_t channels = norm.channels;
  for (int64_t at = 0; at < norm.rows * channels; at += channels) {
    const Standardiser u(norm, x + at);
    const auto g = [=](int64_t c, int n) { return load(dy + at + c, n) * load(norm.scale + c, n); };
    const float mean_g = sum_over(channels, g) / channels;
    const float mean_gu = sum_over(channels, [=](int64_t c, int n) { return g(c, n) * u(c, n); }) / channels;
    for_vectors(channels, [=](int64_t c, int n) {
      store(gradients.x + at + c, (g(c, n) - mean_g - u(c, n) * mean_gu) * (u.gain * u.prescale), n);
      add_to(gradients.scale + c, load(dy + at + c, n) * u(c, n), n);
      add_to(gradients.shift + c, load(dy + at + c, n), n);
    });
  }
}

// Measuring from the row's greatest value keeps exp from overflowing, even if that value is infinite.
[[gnu::flatten]] inline void softmax(const Softmax& shape, const float* x, float* y) {
  const int64_t length = shape.length;
  for (int64_t row = 0; row < shape.rows; ++row, x += length, y += length) {
    const float peak = max_over(length, [=](int64_t i, int n) { return load(x + i, n); });
    const float total = sum_over(length, [=](int64_t i, int n) {
      const Floats value = load(x + i, n);
      const Floats weight = exp(select(value == peak, 0.0F, (value - peak) * shape.scale));
      store(y + i, weight, n);
      return weight;
    });
    for_vectors(length, [y, factor = 1 / total](int64_t i, int n) { store(y + i, load(y + i, n) * factor, n); });
  }
}

/// A quicker softmax for a plan's attention, whose scores are finite. A few rows go through each pass together, so that
/// none waits for its own maximum or sum, and the weights stop far above the subnormal floats.
[[gnu::flatten]] inline void softmax_rows(int64_t rows, int64_t length, int64_t stride, float factor, float* values) {
  constexpr int together = 6;
  factor *= 1.44269504F;
  for (int64_t first = 0; first < rows; first += together, values += together * stride) {
    const int64_t count = lesser(together, rows - first);
    float greatest[together], inverse[together];
    for (int r = 0; r < count; ++r) {
      greatest[r] = max_over(length, [=](int64_t i, int n) { return load(values + r * stride + i, n); });
    }
    for (int r = 0; r < count; ++r) {
      inverse[r] = 1 / sum_over(length, [factor, row = values + r * stride, top = greatest[r]](int64_t i, int n) {
                     const Floats weight = power_of_two((load(row + i, n) - top) * factor, -60);
                     store(row + i, weight, n);
                     return weight;
                   });
    }
    for (int r = 0; r < count; ++r) {
      float* const row = values + r * stride;
      const float scale = inverse[r];
      for_vectors(length, [=](int64_t i, int n) { store(row + i, load(row + i, n) * scale, n); });
    }
  }
}

// dx = scale y (dy - sum of dy y).
[[gnu::flatten]] inline void softmax_gradient(const Softmax& shape, const float* y, const float* dy, float* dx) {
  for (int64_t at = 0; at < shape.rows * shape.length; at += shape.length) {
    const float mean =
        sum_over(shape.length, [=](int64_t i, int n) { return load(y + at + i, n) * load(dy + at + i, n); });
    for_vectors(shape.length, [=](int64_t i, int n) {
      store(dx + at + i, shape.scale * load(y + at + i, n) * (load(dy + at + i, n) - mean), n);
    });
  }
}

}  // namespace dren::host::DREN_ISA
