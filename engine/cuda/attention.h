#pragma once

#include <dren/engine/half.h>

#include <cstdint>

namespace dren::cuda {

struct AttentionShape {
  static constexpr int widest_head = 64;

  int64_t batch;
  int tokens, heads;
  int head_width;  ///< A multiple of 8, up to `widest_head`.
};

/// From batch x tokens x 3 x heads x head_width queries, keys and values to batch x tokens x heads x head_width.
void attend(const AttentionShape& shape, const float* x, float* y);
void attend(const AttentionShape& shape, const Half* x, Half* y);

}  // namespace dren::cuda
