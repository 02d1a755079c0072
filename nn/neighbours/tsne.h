#pragma once

#include <dren/engine/progress.h>
#include <dren/engine/tensor.h>

#include <span>
#include <vector>

namespace dren {

struct TsneOptions {
  int64_t dim = 2;
  float perplexity = 30;
  int64_t iterations = 1000;
  uint64_t seed = 0;
};

struct TsneMap {
  /// The rows of the features that are on the map: all, or a seeded sample of `quadratic_limit`.
  std::vector<int32_t> rows;
  Tensor z;               ///< One point for each of `rows`.
  double divergence = 0;  ///< KL(P, Q) at the end.
};

/// Classical, exact t-SNE (van der Maaten and Hinton, 2008): gradient descent on the points themselves.
TsneMap tsne(const Tensor& features, const TsneOptions& options = {}, const Progress& progress = {});

/// About what a map of so many rows costs, as the operations that a trunk would do in that time.
double tsne_flops(int64_t rows);

/// Places new points on a map that has no encoder. Each of `queries` is rebuilt as well as possible from its `k`
/// nearest `features`, with weights that are not negative and sum to 1; the same weights then mix their points `z`.
Tensor place_among(const Tensor& features, const Tensor& z, const Tensor& queries, int64_t k = 3);

struct TsneBaseline {
  TsneMap map;
  std::vector<int32_t> labels;     ///< Of the points on the map.
  Tensor placed;                   ///< The queries' points on the map.
  std::vector<int32_t> predicted;  ///< For each query, the vote of its `k` nearest points there.
};

/// What the DREN paper compares itself with: t-SNE of the training features, then place_among, then k-NN on the map.
TsneBaseline tsne_baseline(const Tensor& features, std::span<const int32_t> labels, const Tensor& queries,
                           int64_t k = 3, const TsneOptions& options = {}, const Progress& progress = {});

}  // namespace dren
