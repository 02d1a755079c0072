#include <dren/engine/parallel.h>
#include <dren/nn/rows.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <map>

namespace dren {

std::vector<int32_t> sample_indices(int64_t count, int64_t limit, uint64_t seed) {
  std::vector<int32_t> indices = first_rows(count);
  if (count <= limit) return indices;
  Random({seed, static_cast<uint64_t>(count)}).shuffle(indices);
  indices.resize(limit);
  std::ranges::sort(indices);
  return indices;
}

std::vector<int32_t> sample_of(std::span<const int32_t> rows, int64_t limit, uint64_t seed) {
  std::vector<int32_t> sample = sample_indices(std::ssize(rows), limit, seed);
  for (int32_t& row : sample) row = rows[row];
  return sample;
}

std::vector<int32_t> balanced_sample(std::span<const int32_t> labels, int64_t limit, uint64_t seed) {
  constexpr int64_t fewest = 5;
  std::map<int32_t, std::vector<int32_t>> members;
  for (int32_t i = 0; i < std::ssize(labels); ++i) members[labels[i]].push_back(i);
  std::vector<std::vector<int32_t>> classes;
  classes.reserve(members.size());
  for (auto& [label, positions] : members) classes.push_back(std::move(positions));
  std::ranges::stable_sort(classes, {}, &std::vector<int32_t>::size);

  // From the smallest class up, each may take an equal share of what the others have left.
  Random random({seed});
  std::vector<int32_t> sample;
  for (int64_t classes_left = std::ssize(classes); std::vector<int32_t>& positions : classes) {
    const int64_t share = std::max(ceil_div(limit - std::ssize(sample), classes_left--), fewest);
    random.shuffle(positions);
    sample.insert(sample.end(), positions.begin(), positions.begin() + std::min(share, std::ssize(positions)));
  }
  std::ranges::sort(sample);
  return sample;
}

}  // namespace dren
