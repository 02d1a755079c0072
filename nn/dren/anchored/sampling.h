#pragma once

// Choosing the examples that a step learns from, so that its cost stops growing with the data set.

#include <dren/nn/dren/recipe.h>

namespace dren {

/// Enough for means, deviations and the first principal axes.
constexpr int64_t rows_for_statistics = 2048;

/// How many rows of `width` numbers a fit learns from. More would cost time and teach it little.
constexpr int64_t rows_to_fit(int64_t width) { return (int64_t{1} << 27) / width; }

Examples labelled_of(const Examples& examples);
Examples unlabelled_of(const Examples& examples);

/// The rising positions of about `limit` of `labels`: the same share of each class, but at least five of it.
std::vector<int32_t> stratified_sample(std::span<const int32_t> labels, int64_t limit, uint64_t seed);
Examples sample_of(const Examples& examples, int64_t limit, uint64_t seed);

struct Folds {
  int32_t count = 0;
  std::vector<int32_t> of;  ///< For each example.
};

/// Stratified folds that keep groups whole. A class that has only one group is dealt out sample by sample.
Folds deal_folds(const Examples& labelled, uint64_t seed);

}  // namespace dren
