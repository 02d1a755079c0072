#pragma once

#include <dren/engine/half.h>
#include <dren/engine/primitives.h>

namespace dren::cuda {

void pool_images(Pooling pooling, const ConvolutionShape& shape, const float* x, float* y);
/// The channels must fill whole chunks.
void pool_images(Pooling pooling, const ConvolutionShape& shape, const Half* x, Half* y);

}  // namespace dren::cuda
