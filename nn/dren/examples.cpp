#include <dren/data/stratify.h>
#include <dren/nn/dren/examples.h>
#include <dren/nn/losses.h>
#include <dren/nn/statistics/sampling.h>

#include <map>
#include <set>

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

Examples operator+(Examples first, const Examples& second) {
  first.rows.insert(first.rows.end(), second.rows.begin(), second.rows.end());
  first.labels.insert(first.labels.end(), second.labels.begin(), second.labels.end());
  first.groups.insert(first.groups.end(), second.groups.begin(), second.groups.end());
  return first;
}

Folds deal_folds(const Examples& examples, uint64_t seed) {
  std::map<int32_t, std::set<int32_t>> groups_in;
  for (int64_t i = 0; i < examples.size(); ++i) groups_in[examples.labels[i]].insert(examples.groups[i]);
  // A group is named by its first position here, since its own number may depend on the test set.
  std::map<int32_t, int64_t> first_of;
  std::vector<int64_t> units;
  units.reserve(examples.size());
  for (int64_t i = 0; i < examples.size(); ++i) {
    const bool is_only_group = groups_in[examples.labels[i]].size() == 1;
    units.push_back(is_only_group ? i : first_of.emplace(examples.groups[i], i).first->second);
  }
  // Each fold costs a fit, and a large set loses little by holding out more.
  const int count = examples.size() > 2000 ? 3 : 5;
  return {count, assign_folds(examples.labels, units, count, seed)};
}

}  // namespace dren
