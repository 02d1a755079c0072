#include <dren/data/disjoint_sets.h>
#include <dren/data/split.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace dren {
namespace {

using Items = std::vector<int64_t>;

// For progress, since millions of rows take seconds.
constexpr const char* stage = "Splitting";
constexpr int64_t steps = 4;

bool brings_a_split(const Dataset& dataset) {
  return std::ranges::any_of(dataset.items, [](const Item& item) { return item.split != Split::none; });
}

Items rows_on(const std::vector<Split>& sides, std::initializer_list<Split> wanted) {
  Items rows;
  for (int64_t row = 0; row < std::ssize(sides); ++row) {
    if (std::ranges::count(wanted, sides[row]) > 0) rows.push_back(row);
  }
  return rows;
}

/// Pictures from a fixed camera look like near copies, but a set of them holds much of a class. Returns the first item
/// of each item's set, without such scenes. The test side is not counted, so that its labels steer nothing.
Items without_fixed_scenes(const Dataset& dataset, std::span<const int64_t> near_copies,
                           const std::vector<Split>& sides) {
  if (near_copies.empty()) return {};
  std::unordered_map<std::string_view, int64_t> class_size;
  std::map<std::pair<int64_t, std::string_view>, int64_t> members;  // By set and class.
  for (const int64_t row : rows_on(sides, {Split::train, Split::validation})) {
    ++class_size[dataset.items[row].label];
    ++members[{near_copies[row], dataset.items[row].label}];
  }
  std::vector<bool> is_scene(near_copies.size());
  for (const auto& [key, count] : members) {
    if (count >= 5 && 5 * count >= 2 * class_size[key.second]) is_scene[key.first] = true;
  }
  Items sets(near_copies.size());
  for (int64_t row = 0; row < std::ssize(sets); ++row) sets[row] = is_scene[near_copies[row]] ? row : near_copies[row];
  return sets;
}

/// For each of `rows`, the position among them of the first that is joined to it, through copies and perhaps groups.
Items find_units(const Dataset& dataset, const Items& near_copies, const Items& rows, bool with_groups) {
  DisjointSets units(std::ssize(rows));
  std::unordered_map<uint64_t, int64_t> first_copy;
  std::unordered_map<int64_t, int64_t> first_near_copy;
  std::unordered_map<std::string_view, int64_t> first_of_group;
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const auto join = [&](auto& firsts, const auto& key) { units.join(i, firsts.try_emplace(key, i).first->second); };
    const Item& item = dataset.items[rows[i]];
    if (item.summary.content != 0) join(first_copy, item.summary.content);
    if (!near_copies.empty()) join(first_near_copy, near_copies[rows[i]]);
    if (with_groups && !item.group.empty()) join(first_of_group, item.group);
  }
  return units.firsts();
}

std::vector<std::string> classes_among(const Dataset& dataset, const Items& rows) {
  std::set<std::string_view> names;
  for (const int64_t row : rows) names.insert(dataset.items[row].label);
  names.erase("");
  std::vector<std::string> classes(names.begin(), names.end());
  std::ranges::sort(classes, naturally_before);
  return classes;
}

std::vector<int32_t> labels_of(const Dataset& dataset, const Items& rows, const std::vector<std::string>& classes) {
  std::unordered_map<std::string_view, int32_t> index_of;
  for (const std::string& name : classes) index_of.emplace(name, index_of.size());
  std::vector<int32_t> labels;
  for (const int64_t row : rows) labels.push_back(index_of.try_emplace(dataset.items[row].label, -1).first->second);
  return labels;
}

/// Moves items from side to side. Each draw sees only the items that are still on the training side, so that nothing
/// about the test set can steer it.
class Splitter {
 public:
  Splitter(const Dataset& dataset, const SplitOptions& options, const Progress& progress)
      : sides(dataset.size(), Split::train), dataset_(dataset), options_(options), progress_(progress) {
    // A drawn test set needs them first, and a given one must not count towards them.
    near_copies = without_fixed_scenes(dataset, options.near_copies, sides);
    const double test_share = choose_test();
    if (origin.starts_with("as given") || origin.starts_with("official"))
      near_copies = without_fixed_scenes(dataset, options.near_copies, sides);
    progress.step(stage, 1, steps);
    set_aside_leaks(Split::test, Split::none, true);
    set_aside_leaks(Split::validation, Split::train, !options.validate_by_image);
    progress.step(stage, 2, steps);
    if (!has(Split::validation) && options.test_fraction != 0.0) {
      // A tenth of everything in a drawn 70/10/20, and otherwise a tenth of the training images.
      const double share = options.validate_by_image ? 0.1 : std::min(0.1 / (1 - test_share), 0.25);
      draw(Split::validation, share, !options.validate_by_image);
    }
  }

  std::vector<Split> sides;  ///< Split::none stands for left out.
  Items near_copies;
  std::string origin;

 private:
  bool has(Split side) const { return std::ranges::find(sides, side) != sides.end(); }

  bool has_labels(Split side) const { return !classes_among(dataset_, rows_on(sides, {side})).empty(); }

  /// Returns the share that was drawn, or 0 if the data brought its own test set.
  double choose_test() {
    const int fold = options_.fold;
    const bool given = brings_a_split(dataset_);
    const double fraction = options_.test_fraction.value_or(0.2);
    if (fold > 0 || (dataset_.layout == Layout::dtd && !options_.test_fraction)) {
      take_fold(std::max(fold, 1));
      return 0;
    }
    if (given && !options_.test_fraction && take_given()) return 0;
    if (given && options_.test_fraction)
      progress_.note("--test-fraction takes the place of the split that the data brings");
    origin = text("drawn with seed ", options_.seed);
    draw(Split::test, fraction, true);
    return fraction;
  }

  void take_fold(int fold) {
    origin = text(dataset_.official_folds > 0 ? "official " : "", "fold ", fold, " of ", dataset_.folds());
    if (dataset_.official_folds > 0) {
      for (int64_t row = 0; row < dataset_.size(); ++row) {
        if ((dataset_.items[row].test_folds >> (fold - 1) & 1) != 0) sides[row] = Split::test;
      }
    } else {
      const Items rows = rows_on(sides, {Split::train});
      const std::vector<std::string> classes = classes_among(dataset_, rows);
      const std::vector<int32_t> labels = labels_of(dataset_, rows, classes);
      const Items units = find_units(dataset_, near_copies, rows, true);
      const std::vector<int> folds = assign_folds(labels, units, dataset_.folds(), options_.seed);
      std::vector<bool> scored(rows.size(), classes.empty());
      for (const int64_t row : rows) scored[units[row]] = scored[units[row]] || labels[row] >= 0;
      for (const int64_t row : rows) {
        if (folds[row] == fold - 1 && scored[units[row]]) sides[row] = Split::test;
      }
    }
    require(has(Split::test) && has(Split::train), "--fold ", fold, ": it leaves nothing to ",
            has(Split::test) ? "train" : "test", " on; there are too few images or groups");
  }

  /// Returns false if a test set must be drawn after all.
  bool take_given() {
    origin = "as given";
    for (int64_t row = 0; row < dataset_.size(); ++row) {
      if (dataset_.items[row].split != Split::none) sides[row] = dataset_.items[row].split;
    }
    const bool holds_out = has(Split::test) || has(Split::validation);
    // A side with no labels, such as a competition's test set, can score nothing. Nor was it meant to be learnt from.
    for (const Split side : {Split::test, Split::validation}) {
      if (!has(side) || has_labels(side) || !has_labels(Split::train)) continue;
      progress_.note("The given ", split_name(side),
                     " side has no labels, so it is left out, and only gets predictions");
      std::ranges::replace(sides, side, Split::none);
    }
    if (has(Split::validation) && !has(Split::test)) {
      origin = "as given, with val as the test set";
      std::ranges::replace(sides, Split::validation, Split::test);
    }
    return has(Split::test) || !holds_out;
  }

  void draw(Split side, double share, bool with_groups) {
    const Items rows = rows_on(sides, {Split::train});
    const uint64_t seed = options_.seed * 4 + static_cast<uint64_t>(side);
    const std::vector<bool> drawn = draw_share(labels_of(dataset_, rows, classes_among(dataset_, rows)),
                                               find_units(dataset_, near_copies, rows, with_groups), share, seed);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (drawn[i]) sides[rows[i]] = side;
    }
  }

  /// Moves the items of a held-out side that have a copy, or one of their group, on a side that is learnt from.
  void set_aside_leaks(Split side, Split destination, bool with_groups) {
    const Items rows = rows_on(sides, {Split::train, Split::validation, side});
    const Items units = find_units(dataset_, near_copies, rows, with_groups);
    std::vector<bool> learnt(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) learnt[units[i]] = learnt[units[i]] || sides[rows[i]] != side;
    std::vector<std::string> moved;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (sides[rows[i]] != side || !learnt[units[i]]) continue;
      sides[rows[i]] = destination;
      moved.push_back(dataset_.items[rows[i]].path);
    }
    if (moved.empty()) return;
    const std::string leaks = text(counted(moved.size(), "image has", "images have"),
                                   " a copy or a group on the training side: ", some_of(moved, 3));
    require(side != Split::test || has(side), "the given split leaves nothing to score, since all ", leaks,
            ". --test-fraction 0.2 draws a new split; --group-by '.*/?' sets the groups aside");
    progress_.note(side == Split::test ? "Left out of the test score, as " : "Moved from validation to training, as ",
                   leaks);
  }

  const Dataset& dataset_;
  const SplitOptions& options_;
  const Progress& progress_;
};

void note_copies(const Dataset& dataset, const Items& first_copy, const Progress& progress) {
  std::unordered_map<int64_t, const Item*> first_labelled;
  constexpr int64_t most_listed = 100;
  int64_t copies = 0;
  int64_t conflicts = 0;
  for (int64_t row = 0; row < dataset.size(); ++row) {
    const Item& item = dataset.items[row];
    copies += first_copy[row] != row ? 1 : 0;
    if (item.label.empty()) continue;
    const Item& first = *first_labelled.try_emplace(first_copy[row], &item).first->second;
    if (first.label != item.label && ++conflicts <= most_listed) {
      progress.note("Copies under two labels: ", first.path, " (", first.label, ") and ", item.path, " (", item.label,
                    ")");
    }
  }
  if (conflicts > most_listed) progress.note("Copies under two labels: ", conflicts - most_listed, " more");
  if (copies > 0)
    progress.note(counted(copies, "image is a copy", "images are copies"), " of another",
                  dataset.is_table() ? "" : ", or nearly so; a run lists them in copies.csv");
}

void note_missing_classes(const Dataset& dataset, const Partition& partition, const Progress& progress) {
  const Items test = rows_on(partition.sides, {Split::test});
  const std::vector<std::string> tested = classes_among(dataset, test);
  std::vector<std::string> unseen;
  std::vector<std::string> untested;
  std::ranges::set_difference(tested, partition.classes, std::back_inserter(unseen), naturally_before);
  std::ranges::set_difference(partition.classes, tested, std::back_inserter(untested), naturally_before);
  if (!unseen.empty()) progress.note("Only in the test set, and so unseen by the model: ", some_of(unseen, 10));
  if (!untested.empty() && !test.empty()) progress.note("Not in the test set: ", some_of(untested, 10));
}

std::string describe(const Dataset& dataset, const SplitOptions& options, const Partition& partition) {
  std::unordered_set<std::string_view> groups;
  bool grouped = false;
  for (const Item& item : dataset.items) grouped |= !item.group.empty() && !groups.insert(item.group).second;
  const auto count = [&](Split side) { return std::ranges::count(partition.sides, side); };
  return text("Split by ",
              grouped              ? "group"
              : dataset.is_table() ? "row"
                                   : "image",
              grouped && options.validate_by_image ? " (validation by image)" : "", ": ",
              with_commas(count(Split::train)), " train, ", with_commas(count(Split::validation)), " validation, ",
              with_commas(count(Split::test)), " test",
              count(Split::none) == 0 ? "" : text(", ", with_commas(count(Split::none)), " left out"));
}

}  // namespace

std::vector<int32_t> Partition::rows(Split side) const {
  const Items items = rows_on(sides, {side});
  return {items.begin(), items.end()};
}

void check_split(const Dataset& dataset, const SplitOptions& options) {
  const int fold = options.fold;
  const double fraction = options.test_fraction.value_or(0);
  require(fraction >= 0 && fraction < 1, "--test-fraction ", fraction, ": it must be at least 0 and below 1");
  require(fold >= 0 && fold <= dataset.folds(), "--fold ", fold, ": this data has folds 1 to ", dataset.folds());
  require(fold == 0 || !options.test_fraction, "--fold: it cannot be combined with --test-fraction");
  require(fold == 0 || !brings_a_split(dataset), "--fold: this data brings its own split, and so has no folds");
  const auto trains = [](const Item& item) { return item.split == Split::none || item.split == Split::train; };
  require(options.test_fraction || std::ranges::any_of(dataset.items, trains),
          "the given split has nothing to train on; --test-fraction 0.2 draws a new one");
}

Partition split_dataset(const Dataset& dataset, const SplitOptions& options, const Progress& progress) {
  check_split(dataset, options);
  progress.step(stage, 0, steps);
  const Splitter splitter(dataset, options, progress);
  progress.step(stage, 3, steps);
  const std::vector<Split>& sides = splitter.sides;
  Partition partition = {sides};
  Items all(dataset.size());
  std::iota(all.begin(), all.end(), 0);
  const Items learnt = rows_on(sides, {Split::train, Split::validation});
  partition.classes = classes_among(dataset, learnt);
  partition.labels = labels_of(dataset, all, partition.classes);

  // The units of what is learnt from are found, and numbered, without a look at the rest.
  partition.units = find_units(dataset, splitter.near_copies, all, true);
  for (int64_t& unit : partition.units) unit += dataset.size();
  const Items learnt_units = find_units(dataset, splitter.near_copies, learnt, true);
  for (size_t i = 0; i < learnt.size(); ++i) partition.units[learnt[i]] = learnt_units[i];

  progress.step(stage, steps, steps);
  partition.description = text(describe(dataset, options, partition), " (", splitter.origin, ")");
  progress.note(partition.description);
  if (partition.rows(Split::test).empty() && options.test_fraction != 0.0 && !splitter.origin.starts_with("as given")) {
    progress.note("Nothing can be held out for a test: a class needs at least 3 images, in at least 2 groups");
  }
  partition.copies = find_units(dataset, splitter.near_copies, all, false);
  note_copies(dataset, partition.copies, progress);
  if (!std::ranges::equal(splitter.near_copies, options.near_copies)) {
    progress.note("Much of a class shows one scene, as from a fixed camera, so those images do not count as copies");
  }
  note_missing_classes(dataset, partition, progress);
  return partition;
}

}  // namespace dren
