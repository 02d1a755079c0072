#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numbers>
#include <utility>
#include <vector>

namespace dren {

/// Random numbers as a hash of a key and a counter. `Random({seed, image, view})` gives the same stream whichever
/// thread asks and whatever was drawn elsewhere, and, unlike <random>'s distributions, on every standard library.
class Random {
 public:
  constexpr explicit Random(std::initializer_list<uint64_t> key) {
    for (const uint64_t part : key) counter_ = bits() ^ part;
    counter_ = bits();
  }

  /// SplitMix64 (Steele, Lea and Flood, 2014).
  constexpr uint64_t bits() {
    uint64_t x = counter_ += increment;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  /// Uniform in [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }

  /// Uniform in [0, 1), from `position` draws ahead, so that many threads can share out one stream.
  constexpr float uniform_at(int64_t position) const {
    Random ahead = *this;
    ahead.counter_ += position * increment;
    return static_cast<float>(ahead.bits() >> 40) * 0x1p-24F;
  }

  /// Uniform among 0 ... count - 1.
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }

  /// Mean 0 and deviation 1.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  static constexpr uint64_t increment = 0x9e3779b97f4a7c15;

  uint64_t counter_ = 0;
};

}  // namespace dren
