#pragma once

// What a report says of many points together. It counts all of them, drawn or not.

#include <dren/apps/report/report.h>

#include <map>

namespace dren {

/// In place of a class, for the points that are unknown.
constexpr int unknown_label = -1;

struct Share {
  int label = unknown_label;
  double training = 0, added = 0;
  bool differs = false;  ///< By more than three standard errors.
};

/// The share of added points that are unknown; then each class's share of the others, by prediction, beside its share
/// of the training labels. Empty if no point was added.
std::vector<Share> compare_shares(const Report& report);

/// What most points of a group were taken for. A tie goes to `unknown_label`, and else to the earlier class.
struct Verdict {
  int label = unknown_label;
  int64_t votes = 0, size = 0;
};

/// For each group that has predictions.
std::map<std::string, Verdict> group_verdicts(const Report& report);

}  // namespace dren
