#include <dren/data/stratify.h>
#include <dren/nn/dren/examples.h>
#include <dren/nn/losses.h>
#include <dren/nn/statistics/sampling.h>

#include <map>
#include <set>
#include <unordered_map>

namespace dren {

Examples Examples::at(Rows positions) const {
  return {items_at(rows, positions), items_at(labels, positions), items_at(groups, positions)};
}

Examples Examples::with_labels() const {
  return at(rows_where(size(), [&](int32_t i) { return labels[i] != unlabelled; }));
}

Examples Examples::without_labels() const {
  return at(rows_where(size(), [&](int32_t i) { return labels[i] == unlabelled; }));
}

Examples Examples::sample(int64_t limit, uint64_t seed) const { return at(balanced_sample(labels, limit, seed)); }

std::vector<int64_t> Examples::class_sizes(int64_t classes) const {
  std::vector<int64_t> sizes(classes);
  for (const int32_t label : labels) {
    if (label != unlabelled) ++sizes[label];
  }
  return sizes;
}

bool Examples::has_large_groups() const {
  constexpr int64_t large = 10;
  return std::ssize(std::set(groups.begin(), groups.end())) * large <= size();
}

Examples operator+(Examples first, const Examples& second) {
  append(first.rows, second.rows);
  append(first.labels, second.labels);
  append(first.groups, second.groups);
  return first;
}

std::vector<int32_t> held_out_units(const Examples& examples) {
  std::map<int32_t, std::set<int32_t>> groups_in;
  for (int64_t i = 0; i < examples.size(); ++i) groups_in[examples.labels[i]].insert(examples.groups[i]);
  // A group is named by its first position here, since its own number may depend on the test set.
  std::map<int32_t, int64_t> first_of;
  std::vector<int32_t> units;
  units.reserve(examples.size());
  for (int64_t i = 0; i < examples.size(); ++i) {
    const bool is_only_group = groups_in[examples.labels[i]].size() == 1;
    units.push_back(is_only_group ? i : first_of.emplace(examples.groups[i], i).first->second);
  }
  return units;
}

Folds deal_folds(const Examples& examples, uint64_t seed, int most) {
  // Each fold costs a fit, and a large set loses little by holding out more.
  if (most == 0) most = examples.size() > 2000 ? 3 : 10;
  const std::vector<int32_t> units = held_out_units(examples);
  Folds folds = {.of = assign_folds(examples.labels, std::vector<int64_t>(units.begin(), units.end()), most, seed)};
  std::map<int32_t, int32_t> numbers;  // There may be too few groups to fill them all.
  for (int32_t& fold : folds.of) fold = numbers.try_emplace(fold, numbers.size()).first->second;
  folds.count = static_cast<int32_t>(numbers.size());
  return folds;
}

OfRows held_out_logits(const CrossValidation& fitted, const Examples& learned, const OfRows& input) {
  std::unordered_map<int32_t, int32_t> judge_of_row;
  for (int64_t i = 0; i < learned.size(); ++i) judge_of_row[learned.rows[i]] = fitted.judge_of[i];
  return [classifiers = fitted.classifiers, judge_of_row, input](Rows rows) {
    std::vector<int32_t> judges;
    for (const int32_t row : rows) {
      judges.push_back(judge_of_row.contains(row) ? judge_of_row.at(row) : std::ssize(classifiers) - 1);
    }
    return held_out_scores(classifiers, input(rows), judges);
  };
}

}  // namespace dren
