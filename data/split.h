#pragma once

// Dividing a data set so that its test score is honest.

#include <dren/data/dataset.h>
#include <dren/data/stratify.h>

namespace dren {

struct SplitOptions {
  uint64_t seed = 0;
  /// --fold, from 1 to Dataset::folds(); 0 for none.
  int fold = 0;
  /// --test-fraction. It takes the place of any split that the data brings, and 0 keeps everything for training.
  std::optional<double> test_fraction;
  /// The paper's validation set: a tenth of the training images, drawn without regard to groups.
  bool validate_by_image = false;
  /// For each item, the first item that is a near copy of it, or itself. Empty if none were looked for.
  std::span<const int64_t> near_copies;
};

/// The side of each item. Under a given split, nothing here about training and validation depends on a test label.
struct Partition {
  /// Validation and test may be empty, and any side may hold unlabelled items. Split::none marks the items that a given
  /// split tests on but that are copies of a training item or share its group: place them, but do not score them.
  std::vector<Split> sides;
  /// The labels met outside the test set, in natural order ("2" before "10").
  std::vector<std::string> classes;
  /// For each item, an index into `classes`; -1 if it has no label or one that only the test set has.
  std::vector<int32_t> labels;
  /// For each item, a number that it shares with its copies and its group.
  std::vector<int64_t> units;
  /// For each item, the first of its set of copies and near copies, or itself.
  std::vector<int64_t> copies;
  /// One line: "Split by group: 2,376 train, 1,188 validation, 1,188 test (fold 1 of 4)".
  std::string description;

  /// The items on one side, in rising order.
  std::vector<int32_t> rows(Split side) const;
};

/// Takes the split that the data brings, or draws a stratified 70/10/20. Notes the description, copies under two labels
/// and classes that one side lacks. Copies are items with equal summaries, and near copies that are no fixed scene.
Partition split_dataset(const Dataset& dataset, const SplitOptions& options = {}, const Progress& progress = {});

/// Throws InputError if no split could meet the options, whatever the images turn out to hold.
void check_split(const Dataset& dataset, const SplitOptions& options);

}  // namespace dren
