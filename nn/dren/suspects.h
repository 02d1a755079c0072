#pragma once

#include <dren/nn/dren/recipe.h>

#include <vector>

namespace dren {

/// What a classifier that never saw a sample makes of its label.
struct Suspect {
  int32_t row = 0;  ///< In the data set.
  int32_t label = 0;
  int32_t likeliest = 0;
  float probability = 0;  ///< Of `label`.
};

/// Every labelled one of `examples`, the most doubtful first.
std::vector<Suspect> rank_suspects(const FeatureSet& features, const Examples& examples, int64_t classes, uint64_t seed,
                                   Backend& backend, const Progress& progress = {});

}  // namespace dren
