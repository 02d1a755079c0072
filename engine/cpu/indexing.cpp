#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/tasks.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace dren::host {
namespace {

/// A value that `k` of the `row` times `sign` do not exceed.
float bound_on_smallest(const Kernels& kernels, std::span<const float> row, float sign, int64_t k) {
  if (k < 1 || k > selection_block || row.size() < 4 * size_t{selection_block}) return INFINITY;
  std::array<float, selection_block> minima{};
  kernels.least_by_place(std::ssize(row), sign, row.data(), minima.data());
  std::ranges::nth_element(minima, minima.begin() + k - 1);
  return minima[k - 1];
}

}  // namespace

void CpuBackend::gather(const Axis& axis, int64_t count, const int32_t* indices, const float* x, float* y) {
  parallel_chunks(axis.outer * count, items_in_task(axis.inner), [&](int64_t begin, int64_t end) {
    int64_t o = begin / count;
    for (int64_t i = begin; i < end; ++i) {
      if (i == (o + 1) * count) ++o;
      if (indices[i] < 0 || indices[i] >= axis.length) {
        std::fill_n(y + i * axis.inner, axis.inner, 0.0F);
      } else if (axis.inner == 1) {
        y[i] = x[o * axis.length + indices[i]];
      } else {
        std::copy_n(x + (o * axis.length + indices[i]) * axis.inner, axis.inner, y + i * axis.inner);
      }
    }
  });
}

void CpuBackend::gather_gradient(const Axis& axis, int64_t count, const int32_t* indices, const float* dy, float* dx) {
  const int64_t slab = axis.length * axis.inner;
  parallel_chunks(axis.outer, items_in_task(slab), [&](int64_t begin, int64_t end) {
    std::fill(dx + begin * slab, dx + end * slab, 0.0F);
    for (int64_t o = begin; o < end; ++o) {
      for (int64_t i = o * count; i < (o + 1) * count; ++i) {
        if (indices[i] < 0 || indices[i] >= axis.length) continue;
        float* const target = dx + o * slab + indices[i] * axis.inner;
        for (int64_t k = 0; k < axis.inner; ++k) target[k] += dy[i * axis.inner + k];
      }
    }
  });
}

void CpuBackend::check_indices(const IndexRange& range, int64_t count, const int32_t* indices) {
  for (const int32_t index : std::span(indices, count)) {
    if (!range.allows(index)) range.refuse(index);
  }
}

void CpuBackend::top_k(Extreme extreme, int64_t rows, int64_t columns, int64_t k, const float* x, int32_t* indices) {
  const float sign = extreme == Extreme::smallest ? 1 : -1;
  parallel_chunks(rows, items_in_task(8 * columns), [&](int64_t begin, int64_t end) {
    std::vector<uint64_t> keys;
    for (int64_t row = begin; row < end; ++row) {
      const float* const values = x + row * columns;
      const float bound = bound_on_smallest(kernels_, {values, values + columns}, sign, k);
      // Candidates pile up to twice k and are then halved, after which most values fail one comparison.
      keys.clear();
      float threshold = NAN;
      for (int64_t first = 0; first < columns; first += selection_block) {
        first += kernels_.count_exceeding(columns - first, sign, bound, values + first);
        for (int64_t column = first; column < std::min(first + selection_block, columns); ++column) {
          const float value = sign * values[column];
          if (value > bound || value >= threshold) continue;
          keys.push_back(sort_key(std::bit_cast<uint32_t>(value), column));
          if (std::ssize(keys) < 2 * k + 16) continue;
          std::ranges::nth_element(keys, keys.begin() + k - 1);
          keys.resize(k);
          threshold = sign * values[static_cast<int32_t>(keys.back())];
        }
      }
      std::ranges::sort(keys);
      for (int64_t i = 0; i < k; ++i) indices[row * k + i] = static_cast<int32_t>(keys[i]);
    }
  });
}

}  // namespace dren::host
