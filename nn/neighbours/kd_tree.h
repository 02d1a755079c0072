#pragma once

#include <dren/nn/neighbours/knn.h>

namespace dren {

/// What nearest_neighbours() finds, through a k-d tree on the host (Bentley, 1975), which among few columns takes
/// n log n steps. All values must be finite, and `k` from 1 to the number of points.
Neighbours nearest_in_tree(const Tensor& points, const Tensor& queries, int64_t k);

}  // namespace dren
