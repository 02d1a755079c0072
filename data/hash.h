#pragma once

#include <dren/engine/tensor.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace dren {

/// A quick hash that finds copies among pixels or features. Unlike std::hash it is the same in every build, so that a
/// model can keep it; unlike SHA-256 it would not stop a forger.
inline uint64_t content_hash(std::string_view bytes, uint64_t seed = 0) {
  uint64_t hash = seed ^ bytes.size();
  const auto mix = [&](uint64_t word) {
    word *= 0x9e3779b97f4a7c15;
    hash = std::rotl(hash ^ word ^ word >> 32, 27) * 0xbf58476d1ce4e5b9;
  };
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    mix(word);
  }
  for (const unsigned char byte : bytes) mix(byte);
  return hash ^ hash >> 31;
}

/// One for each tensor, of its name, shape and values.
std::vector<uint64_t> content_hashes(const NamedTensors& named);

}  // namespace dren
