#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace dren {

/// Union-find over the numbers from 0 to `count` - 1. Each set is known by its first member.
class DisjointSets {
 public:
  explicit DisjointSets(int64_t count) : parent_(count) { std::iota(parent_.begin(), parent_.end(), 0); }

  int64_t first(int64_t member) {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }

  void join(int64_t one, int64_t other) {
    const auto [earlier, later] = std::minmax({first(one), first(other)});
    parent_[later] = earlier;
  }

  /// first() of every member.
  std::vector<int64_t> firsts() {
    for (int64_t& parent : parent_) parent = parent_[parent];  // A parent comes first, and so is already done.
    return parent_;
  }

 private:
  std::vector<int64_t> parent_;
};

}  // namespace dren
