#include <dren/engine/random.h>

#include "data/fixture.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace dren::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

class Splits : public DataTest {
 protected:
  /// Adds items that are no copies of any other.
  void add(int count, const std::string& label, const std::string& group = "", Split side = Split::none) {
    for (int i = 0; i < count; ++i) {
      const uint64_t number = dataset.items.size();
      dataset.items.push_back({text(number, ".png"), label, group, side});
      dataset.items.back().summary.content = number + 1;
    }
  }

  void make_copy(int64_t row, int64_t of) { dataset.items[row].summary = dataset.items[of].summary; }

  Partition split(const SplitOptions& options = {}) { return split_dataset(dataset, options, progress); }

  int64_t count(const std::vector<int32_t>& rows, const std::string& label) const {
    return std::ranges::count_if(rows, [&](int64_t row) { return dataset.items[row].label == label; });
  }

  /// Whether every group, and every set of copies, lies on one side.
  bool leak_free(const Partition& partition) const {
    std::map<std::string, Split> side_of;
    for (const Split side : {Split::train, Split::validation, Split::test}) {
      for (const int64_t row : partition.rows(side)) {
        for (const std::string& key : {dataset.items[row].group, text('#', dataset.items[row].summary.content)}) {
          if (!key.empty() && side_of.try_emplace(key, side).first->second != side) return false;
        }
      }
    }
    return true;
  }

  Dataset dataset;
};

TEST_F(Splits, LeaveOutNearCopiesOfTrainingImagesWhateverTheTestLabels) {
  add(40, "a", "", Split::train);
  add(10, "a", "", Split::test);
  std::vector<int64_t> near_copies(50);
  std::iota(near_copies.begin(), near_copies.end(), 0);
  for (const int row : {1, 2, 40, 41, 42, 43, 44, 45}) near_copies[row] = 0;
  const Partition partition = split({.near_copies = near_copies});
  EXPECT_THAT(partition.rows(Split::none), ElementsAre(40, 41, 42, 43, 44, 45));
  EXPECT_EQ(partition.copies, near_copies);
  // The set now holds all of a class, but that is known only from the test labels.
  for (int row = 40; row < 46; ++row) dataset.items[row].label = "b";
  EXPECT_EQ(split({.near_copies = near_copies}).sides, partition.sides);

  std::fill_n(near_copies.begin(), 20, 0);  // Half of a class is a fixed scene.
  EXPECT_THAT(split({.near_copies = near_copies}).rows(Split::none), IsEmpty());
}

TEST_F(Splits, ByDefaultEachClassGoes70To10To20) {
  add(1000, "common");
  add(10, "rare");
  const Partition partition = split();
  EXPECT_EQ(notes, "Split by image: 707 train, 101 validation, 202 test (drawn with seed 0)\n");
  EXPECT_EQ(count(partition.rows(Split::validation), "rare"), 1);
  EXPECT_EQ(count(partition.rows(Split::test), "rare"), 2);
  EXPECT_EQ(split().rows(Split::test), partition.rows(Split::test));
  EXPECT_NE(split({.seed = 1}).rows(Split::test), partition.rows(Split::test));
}

TEST_F(Splits, TheTestFractionCanBeChosen) {
  add(100, "a");
  EXPECT_EQ(split({.test_fraction = 0.5}).rows(Split::test).size(), 50);
  EXPECT_EQ(split({.test_fraction = 0}).rows(Split::train).size(), 100);
  EXPECT_REFUSED(split({.test_fraction = 1}), "--test-fraction");
  EXPECT_REFUSED(split({.fold = 1, .test_fraction = 0.1}), "cannot be combined");
}

TEST_F(Splits, SmallClassesAreTrainedOnFirst) {
  add(1, "one");
  add(2, "two");
  EXPECT_EQ(split().rows(Split::train).size(), 3);
  EXPECT_THAT(notes, HasSubstr("a class needs at least 3 images"));
  add(5, "five");
  const Partition partition = split();
  EXPECT_EQ(count(partition.rows(Split::train), "five"), 3);
  EXPECT_EQ(partition.rows(Split::test).size(), 1);
  EXPECT_THAT(notes, HasSubstr("Not in the test set: one, two"));
}

TEST_F(Splits, GroupsAndCopiesNeverLeak) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Random random({seed});
    dataset = {};
    // One draw to a statement, since compilers evaluate arguments in different orders.
    for (int i = 0; i < 80; ++i) {
      const int64_t group = random.below(60);
      const int64_t label = random.below(3);
      add(1 + random.below(4), text(label), text('g', group));
    }
    for (int i = 0; i < 8; ++i) {
      const int64_t second = random.below(dataset.size());
      make_copy(random.below(dataset.size()), second);
    }
    const Partition partition = split({seed});
    EXPECT_TRUE(leak_free(partition));
    EXPECT_TRUE(leak_free(split({seed, 2})));
    EXPECT_THAT(partition.description, StartsWith("Split by group"));
    EXPECT_NEAR(partition.rows(Split::test).size(), 0.2 * dataset.size(), 0.06 * dataset.size()) << seed;
    EXPECT_THAT(partition.rows(Split::none), IsEmpty());
  }
}

TEST_F(Splits, ALargeGroupDoesNotSwellTheTestSet) {
  add(32, "a", "large");
  for (int group = 0; group < 34; ++group) add(2, "a", text(group));
  for (uint64_t seed = 0; seed < 200; ++seed) EXPECT_EQ(split({seed}).rows(Split::test).size(), 20) << seed;
}

TEST_F(Splits, TheGroupThatBringsARareClassCountsTowardsTheOthersShares) {
  for (const char* group : {"x", "y", "z"}) {
    add(30, "common", group);
    add(2, "rare", group);
  }
  add(160, "common");
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Partition partition = split({seed});
    EXPECT_EQ(count(partition.rows(Split::test), "rare"), 2) << seed;
    EXPECT_EQ(count(partition.rows(Split::test), "common"), 50) << seed;
  }
}

TEST_F(Splits, ThePaperValidatesOnATenthOfTheImages) {
  for (const char* sample : {"a", "b", "c", "d"}) add(100, "wool", sample);
  EXPECT_EQ(split().rows(Split::validation).size(), 100);
  const Partition paper = split({.validate_by_image = true});
  EXPECT_EQ(paper.rows(Split::validation).size(), 30);
  EXPECT_EQ(paper.rows(Split::test).back() - paper.rows(Split::test).front(), 99);
}

TEST_F(Splits, FiveFoldsTestEachLabelledImageOnce) {
  add(25, "a");
  add(10, "b");
  add(5, "");
  std::multiset<int64_t> tested;
  for (int fold = 1; fold <= 5; ++fold) {
    const Partition partition = split({.fold = fold});
    EXPECT_EQ(count(partition.rows(Split::test), "a"), 5);
    EXPECT_EQ(count(partition.rows(Split::test), "b"), 2);
    for (const int32_t row : partition.rows(Split::test)) tested.insert(row);
  }
  EXPECT_EQ(tested.size(), 35);
  EXPECT_EQ(std::set(tested.begin(), tested.end()).size(), 35);
}

TEST_F(Splits, UnlabelledImagesAreHeldOutOnlyIfAllAreUnlabelled) {
  add(10, "");
  EXPECT_EQ(split().rows(Split::test).size(), 2);
  EXPECT_THAT(split().labels, Each(-1));
  add(10, "a");
  EXPECT_EQ(count(split().rows(Split::train), ""), 10);
}

TEST_F(Splits, ClassesMatchByName) {
  add(1, "10", "", Split::train);
  add(1, "9", "", Split::train);
  add(1, "10", "", Split::test);
  add(1, "1", "", Split::test);
  const Partition partition = split();
  EXPECT_THAT(partition.classes, ElementsAre("9", "10"));
  EXPECT_THAT(partition.labels, ElementsAre(1, 0, 1, -1));
  EXPECT_THAT(notes, AllOf(HasSubstr("unseen by the model: 1"), HasSubstr("Not in the test set: 9")));
}

TEST_F(Splits, TestLabelsInfluenceNothingOnTheTrainingSide) {
  for (int i = 0; i < 90; ++i) add(1, text(i % 4), text('g', i / 3), i / 3 % 3 == 0 ? Split::test : Split::train);
  const Partition before = split();
  for (Item& item : dataset.items) {
    if (item.split == Split::test) item.label = item.label == "1" ? "" : "-" + item.label;
  }
  const Partition after = split();
  EXPECT_FALSE(before.rows(Split::validation).empty());
  EXPECT_EQ(after.rows(Split::validation), before.rows(Split::validation));
  EXPECT_EQ(after.rows(Split::train), before.rows(Split::train));
  EXPECT_EQ(after.classes, before.classes);
  EXPECT_EQ(after.units, before.units);
  for (const int64_t row : before.rows(Split::train)) EXPECT_EQ(after.labels[row], before.labels[row]);
}

TEST_F(Splits, WhatAGivenSplitLeaksIsNotScored) {
  add(4, "a", "g", Split::train);
  add(2, "a", "", Split::validation);
  add(1, "b", "", Split::test);
  add(1, "a", "g", Split::test);
  add(1, "a", "", Split::test);
  make_copy(4, 0);
  make_copy(6, 5);
  const Partition partition = split();
  EXPECT_THAT(partition.rows(Split::train), Contains(4));
  EXPECT_THAT(partition.rows(Split::validation), ElementsAre(5));
  EXPECT_THAT(partition.rows(Split::none), ElementsAre(6, 7));
  EXPECT_THAT(partition.rows(Split::test), ElementsAre(8));
  EXPECT_THAT(notes, HasSubstr("Copies under two labels: 5.png (a) and 6.png (b)"));
  make_copy(8, 0);
  EXPECT_REFUSED(split(), "nothing to score");
}

TEST_F(Splits, AGivenSplitWithoutATestSetIsScoredOnItsValidationSet) {
  add(10, "a", "", Split::train);
  add(2, "a", "", Split::validation);
  EXPECT_THAT(split().rows(Split::test), ElementsAre(10, 11));
  EXPECT_REFUSED(split({.fold = 1}), "its own split");
}

TEST_F(Splits, AGivenSideWithNoLabelsIsNeitherScoredNorLearnt) {
  add(2, "", "", Split::test);
  add(20, "a", "", Split::train);
  EXPECT_EQ(split().description, "Split by image: 14 train, 2 validation, 4 test, 2 left out (drawn with seed 0)");
  EXPECT_THAT(notes, HasSubstr("The given test side has no labels"));
  add(2, "a", "", Split::validation);
  EXPECT_THAT(split().rows(Split::test), ElementsAre(22, 23));
  EXPECT_THAT(split().rows(Split::none), ElementsAre(0, 1));
  for (Item& item : dataset.items) item.label.clear();
  EXPECT_THAT(split().rows(Split::test), ElementsAre(0, 1));
}

}  // namespace
}  // namespace dren::testing
