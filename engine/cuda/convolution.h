#pragma once

// A convolution is a matrix product: (a row for each patch of the images) times (a column for each output channel).
// The matrix of patches is never stored. The kernels gather it from the images, in chunks of 16 bytes, so here every
// pixel's channels are padded to fill whole chunks. T is float or Half.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/memory.h>
#include <dren/engine/half.h>
#include <dren/engine/plan.h>

namespace dren::cuda {

/// The architecture of the machine code that the GPU runs, which may be older than its own: 80 for sm_80.
int kernel_architecture();

template <class T>
constexpr int64_t padded_channels(int64_t channels) {
  constexpr int64_t width = 16 / sizeof(T);
  return (channels + width - 1) / width * width;
}

/// How a window moves along one side. At `place`, its tap number `tap` lies on place stride - padding + tap.
struct ConvolutionAxis {
  int side = 1, taps = 1, stride = 1, padding = 0, out_side = 1;

  static ConvolutionAxis of(const Window& window, int64_t side);
};

/// The patches of a batch of images.
template <class T>
struct Patches {
  const T* images = nullptr;
  int64_t batch = 0;
  ConvolutionAxis y, x;
  int64_t channels = 0;  ///< Padded.

  int64_t count() const { return batch * y.out_side * x.out_side; }
  int64_t depth() const { return channels * y.taps * x.taps; }
};

/// The patches of float images with any number of channels, together with the copy that they may need.
///
/// Padding RGB to 8 halves would waste most of the work. So such images are unfolded instead: a pixel of the copy holds
/// one whole row of a window (7 x 3 = 21 numbers, padded to 24), and the window that slides over it is one pixel wide.
template <class T>
struct Input {
  /// Sets an image's flag in `overflowed` if one of its numbers does not fit a Half.
  Input(const ConvolutionShape& shape, const float* x, int32_t* overflowed = nullptr);

  Patches<T> patches;
  Buffer<T> copy;
};

/// Whether an Input unfolds images of this many channels.
template <class T>
constexpr bool unfolds(int64_t channels) {
  return padded_channels<T>(channels) != channels;
}

/// Each pixel of the images as a patch of its own.
ConvolutionShape pixels_of(int64_t batch, int64_t height, int64_t width, int64_t channels);

/// Float weights, in whatever order the strides say.
struct WeightView {
  const float* data = nullptr;
  int64_t taps_y = 0, taps_x = 0, channels = 0, outputs = 0;
  int64_t y_stride = 0, x_stride = 0, channel_stride = 0, output_stride = 0;

  /// Of weights laid out as in ConvolutionShape, for patches that are `unfolded` or not.
  static WeightView of(const ConvolutionShape& shape, const float* weights, bool unfolded);
};

/// Weights in the order in which the kernel reads them, padded with zeros so that it need not check any bounds.
template <class T>
struct Filter {
  Filter() = default;
  /// `bias` may be null.
  Filter(const WeightView& view, const float* bias, bool tf32);

  Buffer<T> weights;  ///< A row for each output channel.
  Buffer<float> biases;
  int64_t row_chunks = 0;
  int64_t outputs = 0;  ///< Padded.
};

/// Where the results go: activation(product + bias + residual).
template <class T>
struct Output {
  T* data = nullptr;
  int64_t image_stride = 0, row_stride = 0, pixel_stride = 0;
  const T* residual = nullptr;  ///< Laid out as `data` is. May be null.
  Activation activation = Activation::none;
  int32_t* overflowed = nullptr;  ///< For Half: a flag for each image, set if one of its results does not fit.

  static Output dense(T* data, int64_t height, int64_t width, int64_t channels) {
    return {data, height * width * channels, width * channels, channels};
  }
};

/// Halves are multiplied on the tensor cores, and floats too if `options.tf32`. Sums are always floats.
template <class T>
void multiply(const Patches<T>& patches, const Filter<T>& filter, const Output<T>& output, const Options& options);

/// Writes patches^T dy: patches.depth() rows by dy.channels columns. Each patch of `dy` is one pixel.
void multiply_transposed(const Patches<float>& patches, const Patches<float>& dy, float* out, const Options& options);

}  // namespace dren::cuda
