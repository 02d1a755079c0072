#pragma once

#include <dren/engine/cpu/packed.h>

namespace dren::host {

/// A product whose operands are used once, and so are packed block by block on the way.
struct DenseProduct {
  /// Copies steps x rows of the left operand's transpose, from `first_step` and `first_row` on, to `block.to`.
  using Gather = std::function<void(int64_t first_step, int64_t first_row, const Rectangle& block)>;

  int64_t rows, columns, depth;
  MatrixView a, b;
  float* out;
  Term term = Term::product;
  bool accumulate = false;  ///< Adds to `out`.
  Gather gather_a;          ///< Takes the place of a transposed `a` that is not in memory as a matrix.
  int64_t out_stride = columns;
  const float* bias = nullptr;
};

void multiply(const Kernels& kernels, const DenseProduct& product);

}  // namespace dren::host
