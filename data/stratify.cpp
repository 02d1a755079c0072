#include <dren/data/stratify.h>
#include <dren/engine/error.h>
#include <dren/engine/random.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace dren {
namespace {

/// Rows that go together.
struct Unit {
  std::vector<int64_t> rows;
  std::map<int32_t, int64_t> counts;  ///< Of its rows in each class.
  uint64_t random_key = 0;            ///< Gives its place in the random order.
};

using Order = std::vector<const Unit*>;

std::pair<size_t, uint64_t> size_then_key(const Unit& unit) { return {unit.rows.size(), unit.random_key}; }

/// The units in a random order, which depends on the order of the rows but not on what numbers the units go by.
std::vector<Unit> shuffled_units(std::span<const int32_t> labels, std::span<const int64_t> units, uint64_t seed) {
  require(labels.size() == units.size(), "split: ", labels.size(), " labels for ", units.size(), " rows");
  std::vector<Unit> all;
  std::unordered_map<int64_t, size_t> index_of;
  for (int64_t row = 0; row < std::ssize(units); ++row) {
    const auto [found, is_new] = index_of.try_emplace(units[row], all.size());
    Unit& unit = is_new ? all.emplace_back() : all[found->second];
    unit.rows.push_back(row);
    ++unit.counts[labels[row]];
  }
  Random random({seed});
  for (Unit& unit : all) unit.random_key = random.bits();
  std::ranges::sort(all, {}, &Unit::random_key);
  return all;
}

/// The rows that have been drawn, and how near that brings each class to its share.
class Draw {
 public:
  Draw(const std::vector<Unit>& units, size_t rows, double fraction) : marks(rows), fraction_(fraction) {
    for (const Unit& unit : units) {
      for (const auto& [label, count] : unit.counts) classes_[label].total += count;
    }
  }

  /// Whether it would bring the classes, each weighed by its size, nearer to their shares.
  bool is_improved_by(const Unit& unit) const {
    double gain = 0;
    for (const auto& [label, count] : unit.counts) {
      const auto [drawn, total] = classes_.at(label);
      gain += count * (2 * (fraction_ * total - drawn) - count) / total;
    }
    return gain > 0;
  }

  /// Whether it is an improvement and takes no class far past its share.
  bool stays_near_share(const Unit& unit) const {
    return is_improved_by(unit) && std::ranges::all_of(unit.counts, [&](const auto& entry) {
             const auto [drawn, total] = classes_.at(entry.first);
             return drawn + entry.second <= 1.1 * fraction_ * total + slack;
           });
  }

  bool lacks_class_of(const Unit& unit) const {
    return std::ranges::any_of(unit.counts, [&](const auto& entry) { return classes_.at(entry.first).drawn == 0; });
  }

  /// Goes through `units`, and returns those that it has drawn.
  Order take_where(const Order& units, bool (Draw::*wants)(const Unit&) const) {
    Order taken;
    for (const Unit* unit : units) {
      if (marks[unit->rows[0]] || !(this->*wants)(*unit) || !can_spare(*unit)) continue;
      for (const auto& [label, count] : unit->counts) classes_[label].drawn += count;
      for (const int64_t row : unit->rows) marks[row] = true;
      taken.push_back(unit);
    }
    return taken;
  }

  /// A group of several classes may be drawn for one of them, and take another past its share. This puts back single
  /// rows of that other.
  void trim(const Order& units) {
    std::set<int32_t> with_group;
    for (const Unit* unit : units) {
      for (const auto& [label, count] : unit->counts) {
        if (marks[unit->rows[0]] && unit->counts.size() > 1 && count > slack) with_group.insert(label);
      }
    }
    for (const Unit* unit : units) {
      if (unit->rows.size() > 1 || !marks[unit->rows[0]] || !with_group.contains(unit->counts.begin()->first)) continue;
      auto& [drawn, total] = classes_[unit->counts.begin()->first];
      if (drawn - fraction_ * total <= 0.5) continue;
      --drawn;
      marks[unit->rows[0]] = false;
    }
  }

  std::vector<bool> marks;  ///< For each row.

 private:
  /// The rows by which a class may pass its share, so that a pair of copies is drawn as readily as one row.
  static constexpr int64_t slack = 2;

  bool can_spare(const Unit& unit) const {
    return std::ranges::all_of(unit.counts, [&](const auto& entry) {
      const auto [drawn, total] = classes_.at(entry.first);
      return total - drawn - entry.second >= 2;
    });
  }

  struct Class {
    int64_t drawn = 0;
    int64_t total = 0;
  };

  double fraction_;
  std::map<int32_t, Class> classes_;
};

}  // namespace

std::vector<int> assign_folds(std::span<const int32_t> labels, std::span<const int64_t> units, int folds,
                              uint64_t seed) {
  require(folds > 0, "assign_folds: ", folds, " folds");
  std::vector<Unit> order = shuffled_units(labels, units, seed);
  std::ranges::sort(order, std::greater(), size_then_key);
  std::vector<std::map<int32_t, int64_t>> held(folds);
  std::vector<int64_t> sizes(folds);
  std::vector<int> fold_of(labels.size());
  // Each unit, the largest first, goes to the fold that has least of its classes; among equals, to the smallest.
  for (const Unit& unit : order) {
    std::vector<std::pair<int64_t, int64_t>> crowding(folds);
    for (int fold = 0; fold < folds; ++fold) {
      for (const auto& [label, count] : unit.counts) crowding[fold].first += count * held[fold][label];
      crowding[fold].second = sizes[fold];
    }
    const int best = static_cast<int>(std::ranges::min_element(crowding) - crowding.begin());
    for (const auto& [label, count] : unit.counts) held[best][label] += count;
    sizes[best] += std::ssize(unit.rows);
    for (const int64_t row : unit.rows) fold_of[row] = best;
  }
  return fold_of;
}

std::vector<bool> draw_share(std::span<const int32_t> labels, std::span<const int64_t> units, double fraction,
                             uint64_t seed) {
  if (fraction <= 0) return std::vector<bool>(labels.size());
  std::vector<Unit> all = shuffled_units(labels, units, seed);
  const bool any_labelled = std::ranges::any_of(labels, [](int32_t label) { return label >= 0; });
  Order at_random;
  for (Unit& unit : all) {
    if (any_labelled) unit.counts.erase(-1);
    at_random.push_back(&unit);
  }
  Order smallest_first = at_random;
  std::ranges::stable_sort(smallest_first, {}, [](const Unit* unit) { return unit->rows.size(); });

  // Units that stay near the shares go first: a large one could improve on an empty draw and yet nearly double a share.
  // A class that is still missing then gives its smallest unit. That unit adds to the other classes' shares, so the
  // draw starts again with such units first.
  constexpr int most_rounds = 4;
  Order needed;
  for (int round = 1;; ++round) {
    Draw draw(all, labels.size(), fraction);
    draw.take_where(needed, &Draw::lacks_class_of);
    draw.take_where(at_random, &Draw::stays_near_share);
    draw.take_where(smallest_first, &Draw::is_improved_by);
    const Order late = draw.take_where(smallest_first, &Draw::lacks_class_of);
    if (late.empty() || round == most_rounds) {
      draw.trim(at_random);
      return std::move(draw.marks);
    }
    needed.insert(needed.end(), late.begin(), late.end());
  }
}

}  // namespace dren
