#pragma once

#include <dren/engine/ops.h>

#include <span>

namespace dren {

/// Some rows of a tensor, in the order given.
inline Tensor rows_of(const Tensor& matrix, std::span<const int32_t> rows) {
  return take_rows(matrix, Tensor::from_indices({rows.begin(), rows.end()}, {std::ssize(rows)}, matrix.backend()));
}

}  // namespace dren
