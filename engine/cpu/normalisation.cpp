#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/tasks.h>

#include <cmath>

namespace dren::host {
namespace {

double inverse_deviation(const Normalisation& norm, int64_t channel) {
  return 1 / std::sqrt(double{norm.variance[channel]} + norm.epsilon);
}

std::vector<float> gains(const Normalisation& norm) {
  std::vector<float> gain(norm.channels);
  for (int64_t c = 0; c < norm.channels; ++c) gain[c] = static_cast<float>(norm.scale[c] * inverse_deviation(norm, c));
  return gain;
}

template <class Value>
Value* advanced(Value* optional, int64_t offset) {
  return optional != nullptr ? optional + offset : nullptr;
}

}  // namespace

// Sums of squares cancel unless they are taken from near the mean, so the mean of a few rows comes first.
void CpuBackend::moments(int64_t rows, int64_t channels, const float* x, float* mean, float* variance) {
  const int64_t samples = std::min<int64_t>(rows, 32);
  std::vector<float> origin(channels);
  for (int64_t i = 0; i < samples; ++i) {
    const float* const row = x + (2 * i + 1) * rows / (2 * samples) * channels;
    for (int64_t c = 0; c < channels; ++c) origin[c] += row[c];
  }
  for (float& sum : origin) sum /= static_cast<float>(samples);

  std::vector<double> sums(2 * channels);
  sum_in_chunks(rows, channels, sums, [&](int64_t begin, int64_t end, float* partial) {
    kernels_.add_moments(end - begin, channels, x + begin * channels, origin.data(), partial);
  });
  for (int64_t c = 0; c < channels; ++c) {
    const double shift = sums[c] / rows;
    mean[c] = static_cast<float>(origin[c] + shift);
    variance[c] = static_cast<float>(std::max(sums[channels + c] / rows - shift * shift, 0.0));
  }
}

void CpuBackend::normalise(const Normalisation& norm, const float* x, const float* residual, float* y) {
  const std::vector<float> gain = gains(norm);
  parallel_chunks(norm.rows, items_in_task(norm.channels), [&](int64_t begin, int64_t end) {
    const int64_t at = begin * norm.channels;
    kernels_.normalise({end - begin, norm.channels, norm.mean, gain.data(), norm.shift}, norm.relu, x + at,
                       advanced(residual, at), y + at);
  });
}

// With g the gradient behind the ReLU and u = (x - mean) / deviation, dshift = sum of g and dscale = sum of g u.
// dx = gain g and, if the statistics are the batch's own, less gain (dshift + dscale u) / rows.
void CpuBackend::normalise_gradient(const Normalisation& norm, const float* x, const float* y, const float* dy,
                                    const NormalisationGradients& gradients) {
  const int64_t channels = norm.channels;
  std::vector<double> sums(2 * channels);
  sum_in_chunks(norm.rows, channels, sums, [&](int64_t begin, int64_t end, float* partial) {
    const int64_t at = begin * channels;
    kernels_.add_normalise_sums({end - begin, channels, norm.mean}, x + at, advanced(y, at), dy + at, partial);
  });

  const std::vector<float> gain = gains(norm);
  std::vector<float> shift(channels);
  std::vector<float> slope(channels);
  for (int64_t c = 0; c < channels; ++c) {
    gradients.shift[c] = static_cast<float>(sums[c]);
    gradients.scale[c] = static_cast<float>(sums[channels + c] * inverse_deviation(norm, c));
    if (!norm.batch_statistics) continue;
    shift[c] = gain[c] * gradients.shift[c] / norm.rows;
    slope[c] = static_cast<float>(gain[c] * gradients.scale[c] * inverse_deviation(norm, c) / norm.rows);
  }
  parallel_chunks(norm.rows, items_in_task(channels), [&](int64_t begin, int64_t end) {
    const int64_t at = begin * channels;
    kernels_.normalise_gradient({end - begin, channels, norm.mean, gain.data(), shift.data()}, slope.data(), x + at,
                                advanced(y, at), dy + at, gradients.x + at, advanced(gradients.residual, at));
  });
}

void CpuBackend::layer_norm(const LayerNormalisation& norm, const float* x, float* y) {
  parallel_chunks(norm.rows, items_in_task(norm.channels), [&](int64_t begin, int64_t end) {
    LayerNormalisation part = norm;
    part.rows = end - begin;
    kernels_.layer_norm(part, x + begin * norm.channels, y + begin * norm.channels);
  });
}

void CpuBackend::layer_norm_gradient(const LayerNormalisation& norm, const float* x, const float* dy,
                                     const NormalisationGradients& gradients) {
  const int64_t channels = norm.channels;
  std::vector<double> sums(2 * channels);
  sum_in_chunks(norm.rows, channels, sums, [&](int64_t begin, int64_t end, float* partial) {
    LayerNormalisation part = norm;
    part.rows = end - begin;
    const int64_t at = begin * channels;
    kernels_.add_layer_norm_gradient(part, x + at, dy + at, {gradients.x + at, partial, partial + channels});
  });
  std::copy_n(sums.begin(), channels, gradients.scale);
  std::copy_n(sums.begin() + channels, channels, gradients.shift);
}

void CpuBackend::softmax(const Softmax& shape, const float* x, float* y) {
  parallel_chunks(shape.rows, items_in_task(shape.length), [&](int64_t begin, int64_t end) {
    kernels_.softmax({end - begin, shape.length, shape.scale}, x + begin * shape.length, y + begin * shape.length);
  });
}

void CpuBackend::softmax_gradient(const Softmax& shape, const float* y, const float* dy, float* dx) {
  parallel_chunks(shape.rows, items_in_task(shape.length), [&](int64_t begin, int64_t end) {
    const int64_t at = begin * shape.length;
    kernels_.softmax_gradient({end - begin, shape.length, shape.scale}, y + at, dy + at, dx + at);
  });
}

}  // namespace dren::host
