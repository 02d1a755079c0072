#include <dren/engine/ops.h>
#include <dren/nn/dren/batches.h>

#include <algorithm>
#include <numeric>

namespace dren {

std::vector<int32_t> first_rows(int64_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

void for_each_batch(std::span<const int32_t> rows, int64_t batch,
                    const std::function<void(std::span<const int32_t>)>& task) {
  for (int64_t first = 0; first < std::ssize(rows); first += batch) {
    task(rows.subspan(first, std::min(batch, std::ssize(rows) - first)));
  }
}

Tensor stack_batches(std::span<const int32_t> rows, const OfRows& compute) {
  std::vector<Tensor> parts;
  for_each_batch(rows, 256, [&](std::span<const int32_t> batch) { parts.push_back(compute(batch)); });
  return concatenate(parts, 0);
}

Tensor sum_batches(Tensor start, std::span<const int32_t> rows, const OfRows& compute) {
  for_each_batch(rows, 512, [&](std::span<const int32_t> batch) { start = start + compute(batch); });
  return start;
}

}  // namespace dren
