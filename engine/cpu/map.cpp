// Element-wise primitives.
//
// The formulas' kernel takes contiguous arrays. So the grid is cut into blocks, and an operand that is not contiguous
// is first copied, a block at a time, into a small array that stays in the cache.

#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/tasks.h>
#include <dren/engine/random.h>

#include <cmath>

namespace dren::host {
namespace {

constexpr int64_t block_size = 1024;
constexpr int inner = Map::rank - 1;

using Strides = int64_t[Map::rank];

bool is_contiguous(const Map& map, const Strides& strides) {
  int64_t expected = 1;
  for (int axis = inner; axis >= 0; expected *= map.extents[axis--]) {
    if (map.extents[axis] > 1 && strides[axis] != expected) return false;
  }
  return true;
}

/// Calls `visit(done, offset, length)` for each stretch of the innermost axis among `count` elements from `first` on.
void for_each_line(const Map& map, const Strides& strides, int64_t first, int64_t count, auto visit) {
  int64_t position[Map::rank];
  int64_t offset = 0;
  for (int axis = inner; axis >= 0; first /= map.extents[axis--]) {
    position[axis] = first % map.extents[axis];
    offset += position[axis] * strides[axis];
  }
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(map.extents[inner] - position[inner], count - done);
    visit(done, offset, length);
    done += length;
    offset -= position[inner] * strides[inner];
    position[inner] = 0;
    for (int axis = inner - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++position[axis] < map.extents[axis]) break;
      offset -= map.extents[axis] * strides[axis];
      position[axis] = 0;
    }
  }
}

/// At -O2, GCC leaves std::fill_n scalar.
void fill(float* to, int64_t count, float value) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = value;
}

void copy_line(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t length) {
  if (to_stride == 1 && from_stride == 0) {
    fill(to, length, *from);
  } else if (to_stride == 1 && from_stride == 1 && length > 8) {
    std::copy_n(from, length, to);
  } else {
    for (int64_t i = 0; i < length; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

void map_range(const Kernels& kernels, const Map& map, int64_t begin, int64_t end) {
  alignas(64) float staged[3][block_size];
  alignas(64) float results[block_size];
  for (int i = 0; i < 3; ++i) {
    if (map.operands[i].data != nullptr) continue;
    fill(staged[i], std::min(block_size, end - begin), map.operands[i].constant);
  }
  for (int64_t first = begin; first < end; first += block_size) {
    const int64_t count = std::min(block_size, end - first);
    const auto read = [&](int i) -> const float* {
      const Map::Operand& operand = map.operands[i];
      if (operand.data == nullptr) return staged[i];
      if (is_contiguous(map, operand.strides)) return operand.data + first;
      for_each_line(map, operand.strides, first, count, [&](int64_t done, int64_t offset, int64_t length) {
        copy_line(operand.data + offset, operand.strides[inner], staged[i] + done, 1, length);
      });
      return staged[i];
    };
    const bool direct = is_contiguous(map, map.out_strides);
    kernels.formula(map.formula, count, read(0), read(1), read(2), direct ? map.out + first : results);
    if (direct) continue;
    for_each_line(map, map.out_strides, first, count, [&](int64_t done, int64_t offset, int64_t length) {
      copy_line(results + done, 1, map.out + offset, map.out_strides[inner], length);
    });
  }
}

}  // namespace

void CpuBackend::map(const Map& map) {
  const int64_t count = map.extents[0] * map.extents[1] * map.extents[2] * map.extents[3];
  parallel_chunks(count, items_in_task(1), [&](int64_t begin, int64_t end) { map_range(kernels_, map, begin, end); });
}

void CpuBackend::uniform_noise(int64_t count, uint64_t seed, const float* draw, float* y) {
  const Random random({seed, static_cast<uint64_t>(*draw)});
  parallel_chunks(count, items_in_task(1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = random.uniform_at(i);
  });
}

void CpuBackend::adam(const AdamUpdate& update) {
  // The averages start at zero, so early ones are too small by this factor.
  const auto correction = [&](double beta) { return static_cast<float>(1 / (1 - std::pow(beta, *update.step))); };
  parallel_chunks(update.count, items_in_task(1), [&](int64_t begin, int64_t end) {
    kernels_.adam(update, begin, end, correction(update.beta1), correction(update.beta2));
  });
}

}  // namespace dren::host
