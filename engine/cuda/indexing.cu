#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/kernel.cuh>
#include <dren/engine/cuda/memory.h>

#include <atomic>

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

__global__ void look_up_bytes(int64_t count, int channels, const uint8_t* bytes, const float* table, float* y) {
  const int64_t i = thread_number();
  if (i < count) y[i] = table[bytes[i] * channels + i % channels];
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

__device__ uint64_t warp_least(uint64_t value) {
  return across_warp(value, [](uint64_t a, uint64_t b) { return a < b ? a : b; });
}

/// The first index out of range since the host last looked. With none, it names no operation.
struct BadIndex {
  IndexRange range;
  int32_t index = 0;
};

/// In the GPU's memory. Null until some indices are checked.
std::atomic<BadIndex*> bad_index = nullptr;

__global__ void clear_bad_index(BadIndex* found) {
  if (thread_number() == 0) *found = {};
}

/// For one warp.
__global__ void find_bad_index(IndexRange range, int64_t count, const int32_t* indices, BadIndex* found) {
  uint64_t first = UINT64_MAX;
  for (int64_t i = lane_number(); i < count && first == UINT64_MAX; i += warp_size) {
    if (!range.allows(indices[i])) first = i;
  }
  first = warp_least(first);
  if (lane_number() == 0 && first != UINT64_MAX && found->range.operation == nullptr) *found = {range, indices[first]};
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
    least = warp_least(least);
    if (lane_number() == 0) indices[row * count + round] = static_cast<int32_t>(least & UINT32_MAX);
    floor = least + 1;
  }
}

}  // namespace

void look_up(int64_t count, int64_t channels, const uint8_t* bytes, const float* table, float* y) {
  launch(look_up_bytes, threads_for(count), count, channels, bytes, table, y);
}

void CudaBackend::gather(const Axis& axis, int64_t count, const int32_t* indices, const float* x, float* y) {
  launch(gather_elements, threads_for(axis.outer * count * axis.inner), axis, count, indices, x, y);
}

void CudaBackend::gather_gradient(const Axis& axis, int64_t count, const int32_t* indices, const float* dy, float* dx) {
  const int owners = axis.length < warp_size ? 4 : warp_size;
  launch(scatter_elements, threads_for(axis.outer * owners * axis.inner), axis, count, owners, indices, dy, dx);
}

void CudaBackend::check_indices(const IndexRange& range, int64_t count, const int32_t* indices) {
  static BadIndex* const found = [] {
    auto* memory = static_cast<BadIndex*>(cuda::allocate(sizeof(BadIndex)));
    launch(clear_bad_index, threads_for(1), memory);
    return bad_index = memory;
  }();
  launch(find_bad_index, {.threads = warp_size}, range, count, indices, found);
}

void refuse_bad_index() {
  if (bad_index == nullptr) return;
  BadIndex found;
  check(cudaMemcpyAsync(&found, bad_index, sizeof found, cudaMemcpyDeviceToHost, stream()), "download");
  synchronize();
  if (found.range.operation == nullptr) return;
  launch(clear_bad_index, threads_for(1), bad_index);
  found.range.refuse(found.index);
}

void CudaBackend::top_k(Extreme extreme, int64_t rows, int64_t columns, int64_t k, const float* x, int32_t* indices) {
  launch(select_smallest, warps_for(rows), extreme == Extreme::smallest ? 1 : -1, rows, columns, k, x, indices);
}

}  // namespace dren::cuda
