#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/convolution.h>
#include <dren/engine/cpu/packed.h>
#include <dren/engine/parallel.h>

namespace dren::host {

std::unique_ptr<PackedConvolution> pack_convolution(const Kernels& kernels, const ConvolutionShape& shape,
                                                    const float* weights, const float* scale, Precision precision) {
  return (suits_winograd(shape) ? pack_winograd : pack_direct)(kernels, product_term(kernels, precision), shape,
                                                               weights, scale);
}

void CpuBackend::convolve(const ConvolutionShape& shape, const float* x, const float* weights, const float* bias,
                          float* y) {
  pack_convolution(kernels_, shape, weights, nullptr, Precision::exact)->run(x, shape.batch, y, {.bias = bias});
}

void CpuBackend::convolve_input_gradient(const ConvolutionShape& shape, const float* dy, const float* weights,
                                         float* dx) {
  if (!suits_winograd(shape)) return direct_input_gradient(kernels_, shape, dy, weights, dx);
  // With a stride of 1 this is itself a convolution, by the window turned half way round with its channels swapped.
  const int64_t taps = shape.window.size * shape.window.size;
  const int64_t tap_size = shape.channels * shape.out_channels;
  const Buffer<float> turned = make_buffer(taps * tap_size);
  parallel_for(taps, [&](int64_t tap) {
    kernels_.transpose({shape.channels, shape.out_channels, weights + tap * tap_size, shape.out_channels,
                        &turned[(taps - 1 - tap) * tap_size], shape.channels});
  });
  ConvolutionShape backward = shape;
  std::swap(backward.channels, backward.out_channels);
  convolve(backward, dy, turned.get(), nullptr, dx);
}

void CpuBackend::convolve_weight_gradient(const ConvolutionShape& shape, const float* x, const float* dy,
                                          float* dweights) {
  (suits_winograd(shape) ? winograd_weight_gradient : direct_weight_gradient)(kernels_, shape, x, dy, dweights);
}

}  // namespace dren::host
