#pragma once

// Working through samples a few at a time, so that memory does not grow with the data set.

#include <dren/engine/tensor.h>

#include <functional>
#include <span>
#include <vector>

namespace dren {

/// Computes something of some samples. One that gives a row for each stands for a matrix that is too large to hold.
using OfRows = std::function<Tensor(std::span<const int32_t> rows)>;

/// 0 ... count - 1.
std::vector<int32_t> first_rows(int64_t count);

/// Calls `task` on consecutive parts of `rows`, each of at most `batch`.
void for_each_batch(std::span<const int32_t> rows, int64_t batch,
                    const std::function<void(std::span<const int32_t>)>& task);

/// The results of `compute` on the batches of `rows`, joined into one matrix.
Tensor stack_batches(std::span<const int32_t> rows, const OfRows& compute);

/// `start` plus the results of `compute` on the batches of `rows`.
Tensor sum_batches(Tensor start, std::span<const int32_t> rows, const OfRows& compute);

template <class Item>
std::vector<Item> items_at(const std::vector<Item>& items, std::span<const int32_t> positions) {
  std::vector<Item> chosen;
  chosen.reserve(positions.size());
  for (const int32_t position : positions) chosen.push_back(items[position]);
  return chosen;
}

}  // namespace dren
