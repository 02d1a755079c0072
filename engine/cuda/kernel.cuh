#pragma once

// What every kernel needs: launching, vectors of 16 bytes, and sums across a warp.

#ifdef DREN_EMULATED
#include <emulated_intrinsics.h>
#else
#include <dren/engine/cuda/intrinsics.cuh>
#endif
#include <dren/engine/cuda/runtime.h>
#include <dren/engine/parallel.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace dren::cuda {

constexpr int warp_size = 32;
constexpr int block_size = 256;
constexpr float largest_half = 65504;

/// All grids and blocks are one-dimensional.
struct Grid {
  int64_t blocks = 1;
  int threads = block_size;
  size_t shared_bytes = 0;
};

/// At least `count` threads. The kernel sends the spare ones home.
inline Grid threads_for(int64_t count) { return {ceil_div(count, block_size)}; }
inline Grid warps_for(int64_t count) { return threads_for(count * warp_size); }

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Grid& grid, std::type_identity_t<Parameters>... arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks > INT32_MAX) check(cudaErrorInvalidConfiguration, "launch so many blocks");
  const cudaStream_t queue = stream();
  constexpr size_t granted_unasked = size_t{48} << 10;
  if (grid.shared_bytes > granted_unasked) {
    check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.shared_bytes)),
          "give a kernel its shared memory");
  }
  check(start_kernel<Parameters...>(kernel, grid.blocks, grid.threads, grid.shared_bytes, queue, arguments...),
        "launch a kernel");
}

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t warp_number() { return thread_number() / warp_size; }
__device__ inline int lane_number() { return static_cast<int>(threadIdx.x % warp_size); }

/// Combines the values of all lanes, in a fixed order, and gives each lane the same result.
template <class T, class Combine>
__device__ T across_warp(T value, Combine combine) {
#pragma unroll
  for (int mask = warp_size / 2; mask > 0; mask /= 2) value = combine(value, shuffle_xor(value, mask));
  return value;
}

__device__ inline float warp_sum(float value) {
  return across_warp(value, [](float a, float b) { return a + b; });
}

/// The larger number, or NaN if either is, so that a broken value cannot hide.
__device__ inline float larger(float a, float b) { return a > b || std::isnan(a) ? a : b; }

template <class T, int Width>
struct Vector {
  __device__ T& operator[](int i) { return items[i]; }
  __device__ const T& operator[](int i) const { return items[i]; }

  T items[Width];
};

template <int Width>
using Floats = Vector<float, Width>;

/// The numbers in a chunk: 16 bytes, the most that a thread can move in one instruction.
template <class T>
constexpr int chunk_width = 16 / sizeof(T);

/// Whether rows of `length` floats at each of `arrays` consist of aligned chunks.
template <class... Arrays>
bool in_chunks(int64_t length, const Arrays*... arrays) {
  return length % chunk_width<float> == 0 && ((reinterpret_cast<uintptr_t>(arrays) % 16 == 0) && ...);
}

/// Reads one number, or one chunk.
template <int Width, class T>
__device__ Vector<T, Width> load_as_is(const T* from) {
  if constexpr (Width == 1) {
    return {*from};
  } else {
    static_assert(Width == chunk_width<T>);
    return load_16_bytes<Vector<T, Width>>(from);
  }
}

template <class T, int Width>
__device__ Floats<Width> as_floats(const Vector<T, Width>& numbers) {
  Floats<Width> values;
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    if constexpr (std::is_same_v<T, Half>) {
      values[i] = half_to_float(numbers[i]);
    } else {
      values[i] = numbers[i];
    }
  }
  return values;
}

template <int Width, class T>
__device__ Floats<Width> load(const T* from) {
  return as_floats(load_as_is<Width>(from));
}

/// Writes one number, or one chunk.
template <class T, int Width>
__device__ void store(T* to, const Vector<T, Width>& values) {
  if constexpr (Width == 1) {
    *to = values[0];
  } else {
    static_assert(Width == chunk_width<T>);
    store_16_bytes(to, values);
  }
}

template <int Width>
__device__ void store(Half* to, const Floats<Width>& values) {
  Vector<Half, Width> halves;
#pragma unroll
  for (int i = 0; i < Width; ++i) halves[i] = round_to_half(values[i]);
  store(to, halves);
}

/// Whether T is Half and one of `values` is too large for it, or is NaN.
template <class T, int Width>
__device__ bool overflows(const Floats<Width>& values) {
  bool found = false;
#pragma unroll
  for (int i = 0; i < Width; ++i) found |= !(std::abs(values[i]) <= largest_half);
  return std::is_same_v<T, Half> && found;
}

}  // namespace dren::cuda
