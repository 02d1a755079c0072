#pragma once

// Two quick passes by which top_k rules out nearly all of a long row.

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

inline void least_by_place(int64_t count, float sign, const float* values, float* least) {
  Floats minima[selection_block / lanes];
  for (Floats& minimum : minima) minimum = splat(infinity);
  for (int64_t i = 0; i + selection_block <= count;) {
    for (Floats& minimum : minima) {
      const Floats x = sign * load(values + i);
      minimum = select(x < minimum, x, minimum);
      i += lanes;
    }
  }
  __builtin_memcpy(least, minima, sizeof minima);
}

inline int64_t count_exceeding(int64_t count, float sign, float bound, const float* values) {
  int64_t first = 0;
  for (; first + selection_block <= count; first += selection_block) {
    Floats within = {};
    for (int i = 0; i < selection_block; i += lanes)
      within = select(sign * load(values + first + i) > bound, within, 1.0F);
    if (fold_lanes(within, max) > 0) break;
  }
  return first;
}

}  // namespace dren::host::DREN_ISA
