#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/kernel.cuh>

namespace dren::cuda {
namespace {

__global__ void gather_elements(Axis axis, int64_t count, const int32_t* indices, const float* x, float* y) {
  const int64_t element = thread_number();
  if (element >= axis.outer * count * axis.inner) return;
  const int64_t pick = element / axis.inner;
  const int64_t index = indices[pick];
  const bool in_range = index >= 0 && index < axis.length;
  y[element] = in_range ? x[(pick / count * axis.length + index) * axis.inner + element % axis.inner] : 0;
}

/// Atomic additions would land in any order. Instead each position along the axis has one owner, which reads all the
/// indices and adds up those that are its own. `owners` is a power of two.
__global__ void scatter_elements(Axis axis, int64_t count, int owners, const int32_t* indices, const float* dy,
                                 float* dx) {
  const int64_t inner = thread_number() % axis.inner;
  const int64_t owner = thread_number() / axis.inner % owners;
  const int64_t outer = thread_number() / axis.inner / owners;
  if (outer >= axis.outer) return;
  float* line = dx + outer * axis.length * axis.inner + inner;
  for (int64_t index = owner; index < axis.length; index += owners) line[index * axis.inner] = 0;
  for (int64_t pick = outer * count; pick < (outer + 1) * count; ++pick) {
    const int64_t index = indices[pick];
    if (index < 0 || index >= axis.length || (index & (owners - 1)) != owner) continue;
    line[index * axis.inner] += dy[pick * axis.inner + inner];
  }
}

/// A warp for each row. Each round finds the least key past the one before.
__global__ void select_smallest(float sign, int64_t rows, int64_t columns, int64_t count, const float* x,
                                int32_t* indices) {
  const int64_t row = warp_number();
  if (row >= rows) return;
  uint64_t floor = 0;
  for (int64_t round = 0; round < count; ++round) {
    uint64_t least = UINT64_MAX;
#pragma unroll 4
    for (int64_t column = lane_number(); column < columns; column += warp_size) {
      const uint64_t key = sort_key(__float_as_uint(sign * x[row * columns + column]), column);
      if (key >= floor && key < least) least = key;
    }
    least = across_warp(least, [](uint64_t a, uint64_t b) { return a < b ? a : b; });
    if (lane_number() == 0) indices[row * count + round] = static_cast<int32_t>(least & UINT32_MAX);
    floor = least + 1;
  }
}

}  // namespace

void CudaBackend::gather(const Axis& axis, int64_t count, const int32_t* indices, const float* x, float* y) {
  launch(gather_elements, threads_for(axis.outer * count * axis.inner), axis, count, indices, x, y);
}

void CudaBackend::gather_gradient(const Axis& axis, int64_t count, const int32_t* indices, const float* dy, float* dx) {
  const int owners = axis.length < warp_size ? 4 : warp_size;
  launch(scatter_elements, threads_for(axis.outer * owners * axis.inner), axis, count, owners, indices, dy, dx);
}

void CudaBackend::top_k(Extreme extreme, int64_t rows, int64_t columns, int64_t k, const float* x, int32_t* indices) {
  launch(select_smallest, warps_for(rows), extreme == Extreme::smallest ? 1 : -1, rows, columns, k, x, indices);
}

}  // namespace dren::cuda
