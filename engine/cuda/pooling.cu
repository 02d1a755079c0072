// A thread takes `Width` channels of one pixel.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/kernel.cuh>
#include <dren/engine/cuda/memory.h>
#include <dren/engine/cuda/pooling.h>

namespace dren::cuda {
namespace {

struct Range {
  int begin, end;
};

/// ConvolutionShape, in the narrower integers that a GPU divides quickly.
struct Windows {
  explicit Windows(const ConvolutionShape& shape)
      : batch(shape.batch),
        height(shape.height),
        width(shape.width),
        channels(shape.channels),
        out_height(shape.out_height()),
        out_width(shape.out_width()),
        size(shape.window.size),
        stride(shape.window.stride),
        padding(shape.window.padding) {}

  /// Along one side: the inputs under the window at `place`.
  __device__ Range under(int place, int side) const {
    const int start = place * stride - padding;
    return {std::max(start, 0), std::min(start + size, side)};
  }

  /// Along one side: the places of the windows that lie over input `position`.
  __device__ Range over(int position, int places) const {
    return {std::max(position + padding - size + stride, 0) / stride,
            std::min((position + padding) / stride + 1, places)};
  }

  int64_t batch;
  int height, width, channels, out_height, out_width, size, stride, padding;
};

/// Where an element lies in a batch of images.
struct Coordinates {
  __device__ Coordinates(int64_t element, int height, int width, int channels) {
    const int64_t line = element / (width * channels);
    const int within = static_cast<int>(element - line * width * channels);
    image = line / height;
    row = static_cast<int>(line - image * height);
    column = within / channels;
    channel = within % channels;
  }

  int64_t image;
  int row, column, channel;
};

/// Writes each window's value to `y` or, given `winners`, the pixel where its maximum lies.
template <class T, int Width>
__global__ void pool_windows(Pooling pooling, Windows windows, const T* x, T* y, int32_t* winners) {
  const int64_t element = thread_number() * Width;
  const Coordinates out(element, windows.out_height, windows.out_width, windows.channels);
  if (out.image >= windows.batch) return;
  const Range rows = windows.under(out.row, windows.height);
  const Range columns = windows.under(out.column, windows.width);
  const T* image = x + out.image * windows.height * windows.width * windows.channels + out.channel;

  Floats<Width> results;
  Vector<int32_t, Width> pixels;
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    results[i] = pooling == Pooling::max ? -INFINITY : 0;
    pixels[i] = rows.begin * windows.width + columns.begin;
  }
  for (int row = rows.begin; row < rows.end; ++row) {
    for (int column = columns.begin; column < columns.end; ++column) {
      const int pixel = row * windows.width + column;
      const auto values = load<Width>(image + int64_t{pixel} * windows.channels);
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        if (!(values[i] <= results[i]) && !std::isnan(results[i])) pixels[i] = pixel;
        results[i] = pooling == Pooling::max ? larger(results[i], values[i]) : results[i] + values[i];
      }
    }
  }
  if constexpr (std::is_same_v<T, float>) {
    if (winners != nullptr) return store(winners + element, pixels);
  }
#pragma unroll
  for (int i = 0; i < Width && pooling == Pooling::average; ++i) results[i] /= windows.size * windows.size;
  store(y + element, results);
}

/// Each input collects from the windows over it, so no two threads write one place. An average has no `winners`.
template <int Width>
__global__ void collect_gradient(Windows windows, const int32_t* winners, const float* dy, float* dx) {
  const int64_t element = thread_number() * Width;
  const Coordinates in(element, windows.height, windows.width, windows.channels);
  if (in.image >= windows.batch) return;
  const Range rows = windows.over(in.row, windows.out_height);
  const Range columns = windows.over(in.column, windows.out_width);

  Floats<Width> total = {};
  for (int row = rows.begin; row < rows.end; ++row) {
    for (int column = columns.begin; column < columns.end; ++column) {
      const int64_t window = (in.image * windows.out_height + row) * windows.out_width + column;
      const auto gradients = load<Width>(dy + window * windows.channels + in.channel);
      if (winners == nullptr) {
#pragma unroll
        for (int i = 0; i < Width; ++i) total[i] += gradients[i] / (windows.size * windows.size);
        continue;
      }
      const auto pixels = load_as_is<Width>(winners + window * windows.channels + in.channel);
#pragma unroll
      for (int i = 0; i < Width; ++i) total[i] += pixels[i] == in.row * windows.width + in.column ? gradients[i] : 0;
    }
  }
  store(dx + element, total);
}

template <int Width, class T>
void pool_by(Pooling pooling, const ConvolutionShape& shape, const T* x, T* y, int32_t* winners = nullptr) {
  launch(pool_windows<T, Width>, threads_for(shape.out_pixels() * shape.channels / Width), pooling, Windows(shape), x,
         y, winners);
}

template <int Width>
void pool_gradient_by(Pooling pooling, const ConvolutionShape& shape, const float* x, const float* dy, float* dx) {
  Buffer<int32_t> winners;
  if (pooling == Pooling::max) {
    winners = Buffer<int32_t>(shape.out_pixels() * shape.channels);
    pool_by<Width, float>(pooling, shape, x, nullptr, winners.data());
  }
  const int64_t inputs = shape.batch * shape.height * shape.width * shape.channels;
  launch(collect_gradient<Width>, threads_for(inputs / Width), Windows(shape), winners.data(), dy, dx);
}

}  // namespace

void pool_images(Pooling pooling, const ConvolutionShape& shape, const float* x, float* y) {
  in_chunks(shape.channels, x, y) ? pool_by<4>(pooling, shape, x, y) : pool_by<1>(pooling, shape, x, y);
}

void pool_images(Pooling pooling, const ConvolutionShape& shape, const Half* x, Half* y) {
  pool_by<8>(pooling, shape, x, y);
}

void CudaBackend::pool(Pooling pooling, const ConvolutionShape& shape, const float* x, float* y) {
  pool_images(pooling, shape, x, y);
}

void CudaBackend::pool_gradient(Pooling pooling, const ConvolutionShape& shape, const float* x, const float* dy,
                                float* dx) {
  if (in_chunks(shape.channels, x, dy, dx)) return pool_gradient_by<4>(pooling, shape, x, dy, dx);
  pool_gradient_by<1>(pooling, shape, x, dy, dx);
}

}  // namespace dren::cuda
