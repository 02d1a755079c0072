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

  /// A model that lacks a small group knows about as much as one that lacks a single sample. One that lacks a large
  /// group knows much less than the final model, and would draw the whole group in doubt.
  bool has_large_groups() const;
  Examples ungrouped() const { return {rows, labels, rows}; }
};

Examples operator+(Examples first, const Examples& second);

/// For each example, a number that it shares with those that must be held out with it. That is its group, unless its
/// class has no other group to stand in for it.
std::vector<int32_t> held_out_units(const Examples& examples);

/// At most `most` stratified folds that keep those units whole. By default there are as many as time allows.
Folds deal_folds(const Examples& examples, uint64_t seed, int most = 0);

/// The logits of some of a data set's rows, each from a classifier that has not learned from it. `fitted` is the
/// cross-validation of `learned`, and `input` gives what its classifiers read of the data set's rows.
OfRows held_out_logits(const CrossValidation& fitted, const Examples& learned, const OfRows& input);

}  // namespace dren
