#pragma once

#include <dren/nn/statistics/cross_validation.h>

namespace dren {

/// Some samples of a data set.
struct Examples {
  std::vector<int32_t> rows;    ///< In the data set, and so in its FeatureSet.
  std::vector<int32_t> labels;  ///< Class numbers, or `unlabelled`.
  std::vector<int32_t> groups;  ///< Equal for samples that must stay on one side of any split.

  int64_t size() const { return std::ssize(rows); }
  Examples at(Rows positions) const;
  Examples with_labels() const;
  Examples without_labels() const;
  /// About `limit` of them, as balanced_sample() chooses.
  Examples sample(int64_t limit, uint64_t seed) const;
  std::vector<int64_t> class_sizes(int64_t classes) const;
};

Examples operator+(Examples first, const Examples& second);

/// Stratified folds that keep groups whole. A class that has only one group is dealt out sample by sample.
Folds deal_folds(const Examples& examples, uint64_t seed);

}  // namespace dren
