#include <dren/data/split.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/anchored/sampling.h>

#include <algorithm>
#include <map>
#include <set>

namespace dren {
namespace {

Examples examples_at(const Examples& examples, std::span<const int32_t> positions) {
  return {items_at(examples.rows, positions), items_at(examples.labels, positions),
          items_at(examples.groups, positions)};
}

Examples examples_where(const Examples& examples, bool labelled) {
  std::vector<int32_t> positions;
  for (int32_t i = 0; i < examples.size(); ++i) {
    if ((examples.labels[i] != unlabelled) == labelled) positions.push_back(i);
  }
  return examples_at(examples, positions);
}

}  // namespace

Examples labelled_of(const Examples& examples) { return examples_where(examples, true); }

Examples unlabelled_of(const Examples& examples) { return examples_where(examples, false); }

std::vector<int32_t> stratified_sample(std::span<const int32_t> labels, int64_t limit, uint64_t seed) {
  // A class of a few samples is kept whole, since each of them says more than one of a large class does.
  constexpr int64_t fewest = 5;
  std::map<int32_t, std::vector<int32_t>> members;
  for (int32_t i = 0; i < std::ssize(labels); ++i) members[labels[i]].push_back(i);
  Random random({seed});
  std::vector<int32_t> sample;
  for (auto& [label, positions] : members) {
    const int64_t share = std::max(ceil_div(std::ssize(positions) * limit, std::ssize(labels)), fewest);
    random.shuffle(positions);
    sample.insert(sample.end(), positions.begin(), positions.begin() + std::min(share, std::ssize(positions)));
  }
  std::ranges::sort(sample);
  return sample;
}

Examples sample_of(const Examples& examples, int64_t limit, uint64_t seed) {
  return examples_at(examples, stratified_sample(examples.labels, limit, seed));
}

Folds deal_folds(const Examples& labelled, uint64_t seed) {
  std::map<int32_t, std::set<int32_t>> groups_in;
  for (int64_t i = 0; i < labelled.size(); ++i) groups_in[labelled.labels[i]].insert(labelled.groups[i]);
  // A unit is named by its first position here, since a group's own number may depend on the test set.
  std::map<int32_t, int64_t> first_of;
  std::vector<int64_t> units;
  units.reserve(labelled.size());
  for (int64_t i = 0; i < labelled.size(); ++i) {
    units.push_back(groups_in[labelled.labels[i]].size() == 1 ? i
                                                              : first_of.emplace(labelled.groups[i], i).first->second);
  }
  // Each fold costs a fit, and a large set loses little by holding out more.
  const int count = labelled.size() > 2000 ? 3 : 5;
  return {count, assign_folds(labelled.labels, units, count, seed)};
}

}  // namespace dren
