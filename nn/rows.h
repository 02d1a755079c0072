#pragma once

// Working through samples a few at a time, so that memory does not grow with the data set.

#include <dren/engine/tensor.h>

#include <functional>
#include <span>
#include <vector>

namespace dren {

/// Positions in a matrix or a data set.
using Rows = std::span<const int32_t>;

/// Computes something of some samples. One that gives a row for each stands for a matrix that is too large to hold.
using OfRows = std::function<Tensor(Rows rows)>;

/// 0 ... count - 1.
std::vector<int32_t> first_rows(int64_t count);

Tensor index_tensor(Rows indices, Backend& backend = cpu());

/// Some rows of a tensor, in the order given.
Tensor rows_of(const Tensor& matrix, Rows rows);

template <class Item>
std::vector<Item> items_at(const std::vector<Item>& items, Rows rows) {
  std::vector<Item> chosen;
  chosen.reserve(rows.size());
  for (const int32_t row : rows) chosen.push_back(items[row]);
  return chosen;
}

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

/// The rising positions below `count` for which `holds` is true.
std::vector<int32_t> rows_where(int64_t count, const std::function<bool(int32_t)>& holds);

/// Calls `task` on consecutive parts of `rows`, each of at most `batch`.
void for_each_batch(Rows rows, int64_t batch, const std::function<void(Rows)>& task);

/// The results of `compute` on the batches of `rows`, joined into one matrix.
Tensor stack_batches(Rows rows, const OfRows& compute);

/// `start` plus the results of `compute` on the batches of `rows`.
Tensor sum_batches(Tensor start, Rows rows, const OfRows& compute);

/// The column of each row's largest value.
std::vector<int32_t> most_likely(const Tensor& scores);

}  // namespace dren
