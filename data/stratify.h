#pragma once

// Sharing out rows so that every class keeps its proportion and no unit is torn apart. A label may be -1.

#include <cstdint>
#include <span>
#include <vector>

namespace dren {

/// Deals rows into `folds` stratified folds, numbered from 0, keeping rows of one unit together.
std::vector<int> assign_folds(std::span<const int32_t> labels, std::span<const int64_t> units, int folds,
                              uint64_t seed);

/// Marks about `fraction` of each class. Every class that can keep two rows gives up at least one unit; no other gives
/// any. A share is passed by much only where no smaller units would do. Unlabelled rows are drawn only with a labelled
/// one of their unit, or if no row has a label.
std::vector<bool> draw_share(std::span<const int32_t> labels, std::span<const int64_t> units, double fraction,
                             uint64_t seed);

}  // namespace dren
