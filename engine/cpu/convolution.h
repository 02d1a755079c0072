#pragma once

// Convolution has two algorithms. The direct one is a matrix product whose rows are the patches of the images.
// Winograd's needs a quarter of the multiplications, but suits only 3 x 3 windows with a stride of 1.

#include <dren/engine/backend.h>
#include <dren/engine/cpu/kernels.h>

#include <memory>

namespace dren::host {

/// A convolution whose weights are packed, for any number of images of one shape.
class PackedConvolution {
 public:
  virtual ~PackedConvolution() = default;

  /// The epilogue's scale must be null.
  virtual void run(const float* x, int64_t batch, float* y, const Epilogue& epilogue) const = 0;
};

/// Chooses the algorithm without regard to the batch, so that an image's result never depends on its company.
/// `scale` multiplies each output channel, and may be null.
std::unique_ptr<PackedConvolution> pack_convolution(const Kernels& kernels, const ConvolutionShape& shape,
                                                    const float* weights, const float* scale, Precision precision);

// direct.cpp
std::unique_ptr<PackedConvolution> pack_direct(const Kernels& kernels, Term term, const ConvolutionShape& shape,
                                               const float* weights, const float* scale);

// direct_gradients.cpp
void direct_input_gradient(const Kernels& kernels, const ConvolutionShape& shape, const float* dy, const float* weights,
                           float* dx);
void direct_weight_gradient(const Kernels& kernels, const ConvolutionShape& shape, const float* x, const float* dy,
                            float* dweights);

// winograd.cpp
bool suits_winograd(const ConvolutionShape& shape);
std::unique_ptr<PackedConvolution> pack_winograd(const Kernels& kernels, Term term, const ConvolutionShape& shape,
                                                 const float* weights, const float* scale);
void winograd_weight_gradient(const Kernels& kernels, const ConvolutionShape& shape, const float* x, const float* dy,
                              float* dweights);

}  // namespace dren::host
