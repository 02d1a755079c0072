#pragma once

#include <dren/engine/tensor.h>

#include <span>
#include <vector>

namespace dren {

struct Neighbour {
  float squared_distance = 0;
  int32_t index = 0;
};

/// The same number of neighbours for each query, nearest first; of two equally near, the earlier comes first.
struct Neighbours {
  int64_t k = 0;
  std::vector<Neighbour> all;

  std::span<const Neighbour> of(int64_t query) const { return std::span(all).subspan(query * k, k); }
  std::vector<int32_t> indices() const;
};

/// For each row of `queries`, the `k` nearest rows of `points`, or all of them if there are fewer. The search is exact,
/// and needs little memory beyond its result. It takes n log n steps among few columns, as on a map; among more, it
/// measures every distance on the back end of `points`.
Neighbours nearest_neighbours(const Tensor& points, const Tensor& queries, int64_t k);

/// For each row of `points`, the `k` nearest of the others.
Neighbours nearest_others(const Tensor& points, int64_t k);

/// For each query, the label that is most common among its `k` nearest labelled points. A tie goes to the nearest of
/// the tied neighbours, so that renaming classes changes nothing. Negative labels mean none; if all are, so is the
/// result.
std::vector<int32_t> knn_classify(const Tensor& points, std::span<const int32_t> labels, const Tensor& queries,
                                  int64_t k = 3);

/// Each row of `values` as the mean of itself and others, `count` in all: those whose rows in `points` are nearest.
Tensor neighbourhood_means(const Tensor& values, const Tensor& points, int64_t count);

}  // namespace dren
