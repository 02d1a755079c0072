// Puts images and weights into the form that the kernels of convolution read.

#include <dren/engine/cuda/pipeline.cuh>

#include <utility>

namespace dren::cuda {
namespace {

/// A thread for each chunk of the copy. A row of a window is contiguous in NHWC, so this only copies overlapping runs.
template <class T>
__global__ void unfold(const float* images, int64_t lines, int height, ConvolutionAxis x, int channels, T* copy,
                       int32_t* overflowed) {
  constexpr int width = chunk_width<T>;
  const int run = x.taps * channels;
  const int run_chunks = (run + width - 1) / width;
  const int64_t line = thread_number() / (x.out_side * run_chunks);
  if (line >= lines) return;
  const int within = static_cast<int>(thread_number() - line * x.out_side * run_chunks);
  const int first = within % run_chunks * width;
  const int start = (within / run_chunks * x.stride - x.padding) * channels;

  Floats<width> values;
#pragma unroll
  for (int i = 0; i < width; ++i) {
    const int source = start + first + i;
    const bool inside = first + i < run && source >= 0 && source < x.side * channels;
    values[i] = inside ? images[line * x.side * channels + source] : 0;
  }
  store(copy + thread_number() * width, values);
  if (overflows<T>(values)) overflowed[line / height] = 1;
}

/// A thread for each chunk of the filter.
template <class T>
__global__ void pack(WeightView view, const float* bias, bool tf32, int rows, int row_chunks, T* weights,
                     float* biases) {
  constexpr int width = chunk_width<T>;
  const int row = static_cast<int>(thread_number() / row_chunks);
  if (row >= rows) return;
  const int chunk = static_cast<int>(thread_number() % row_chunks);
  const int output = channel_of_column<T>(row);
  if (chunk == 0) biases[output] = bias != nullptr && output < view.outputs ? bias[output] : 0;

  Floats<width> values = {};
  const int pixel_chunks = static_cast<int>(ceil_div(view.channels, width));
  if (output < view.outputs && chunk < view.taps_y * view.taps_x * pixel_chunks) {
    const int tap = chunk / pixel_chunks;
    const int first = chunk % pixel_chunks * width;
    const float* source =
        view.data + tap / view.taps_x * view.y_stride + tap % view.taps_x * view.x_stride + output * view.output_stride;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (first + i < view.channels) values[i] = source[(first + i) * view.channel_stride];
      if (tf32) values[i] = raised_for_tf32(values[i]);
    }
  }
  store(weights + thread_number() * width, values);
}

}  // namespace

template <class T>
Input<T>::Input(const ConvolutionShape& shape, const float* x, int32_t* overflowed)
    : patches{nullptr, shape.batch, ConvolutionAxis::of(shape.window, shape.height),
              ConvolutionAxis::of(shape.window, shape.width), shape.channels} {
  ConvolutionAxis copied = ConvolutionAxis::of({}, shape.width);
  if (unfolds<T>(shape.channels)) {
    copied = std::exchange(patches.x, ConvolutionAxis::of({}, shape.out_width()));
    patches.channels = padded_channels<T>(copied.taps * shape.channels);
  } else if constexpr (std::is_same_v<T, float>) {
    patches.images = x;
    return;
  }
  const int64_t lines = shape.batch * shape.height;
  const int64_t count = lines * copied.out_side * patches.channels;
  copy = Buffer<T>(count);
  patches.images = copy.data();
  launch(unfold<T>, threads_for(count / chunk_width<T>), x, lines, shape.height, copied, shape.channels, copy.data(),
         overflowed);
}

template <class T>
Filter<T>::Filter(const WeightView& view, const float* bias, bool tf32) : outputs(padded_channels<T>(view.outputs)) {
  const int64_t depth = view.taps_y * view.taps_x * padded_channels<T>(view.channels);
  const int64_t rows = round_up(outputs, filter_rows_multiple);
  row_chunks = round_up(std::max<int64_t>(depth / chunk_width<T>, 1), line_chunks);
  weights = Buffer<T>(rows * row_chunks * chunk_width<T>);
  biases = Buffer<float>(rows);
  launch(pack<T>, threads_for(rows * row_chunks), view, bias, tf32, rows, row_chunks, weights.data(), biases.data());
}

template struct Input<float>;
template struct Input<Half>;
template struct Filter<float>;
template struct Filter<Half>;

}  // namespace dren::cuda
