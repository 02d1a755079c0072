#include <dren/engine/ops.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <numeric>

namespace dren {

std::vector<int32_t> first_rows(int64_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Tensor index_tensor(Rows indices, Backend& backend) {
  return Tensor::from_indices({indices.begin(), indices.end()}, {std::ssize(indices)}, backend);
}

Tensor rows_of(const Tensor& matrix, Rows rows) { return take_rows(matrix, index_tensor(rows, matrix.backend())); }

std::vector<int32_t> rows_where(int64_t count, const std::function<bool(int32_t)>& holds) {
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < count; ++row) {
    if (holds(row)) rows.push_back(row);
  }
  return rows;
}

void for_each_batch(Rows rows, int64_t batch, const std::function<void(Rows)>& task) {
  for (int64_t first = 0; first < std::ssize(rows); first += batch) {
    task(rows.subspan(first, std::min(batch, std::ssize(rows) - first)));
  }
}

Tensor stack_batches(Rows rows, const OfRows& compute) {
  std::vector<Tensor> parts;
  for_each_batch(rows, 256, [&](Rows batch) { parts.push_back(compute(batch)); });
  return concatenate(parts, 0);
}

Tensor sum_batches(Tensor start, Rows rows, const OfRows& compute) {
  for_each_batch(rows, 512, [&](Rows batch) { start = start + compute(batch); });
  return start;
}

std::vector<int32_t> most_likely(const Tensor& scores) { return top_k(scores, 1).indices(); }

}  // namespace dren
