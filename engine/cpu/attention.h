#pragma once

#include <dren/engine/cpu/kernels.h>

namespace dren::host {

struct AttentionShape {
  int64_t batch, tokens, heads, head_width;
};

/// From batch x tokens x 3 x heads x head_width queries, keys and values to batch x tokens x heads x head_width.
void attend(const Kernels& kernels, Term term, const AttentionShape& shape, const float* x, float* y);

}  // namespace dren::host
