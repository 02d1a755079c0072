#pragma once

// Guards on the part of a file that describes its tensors, be it JSON, a pickle or a zip directory.

#include <dren/engine/error.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace dren::weights {

constexpr uint64_t most_header_bytes = 100'000'000;
constexpr int most_nesting = 64;
/// Each takes tens of bytes once parsed. A ResNet50 has about 10,000.
constexpr int64_t most_header_items = 2'000'000;

inline void require_header_size(uint64_t bytes) {
  require(bytes <= most_header_bytes, "its header is larger than the limit of ", most_header_bytes / 1'000'000, " MB");
}
inline void require_nesting(int64_t depth) {
  require(depth <= most_nesting, "its header is nested deeper than the limit of ", most_nesting);
}
inline void require_header_items(int64_t count) {
  require(count <= most_header_items, "its header has more items than the limit of ", most_header_items);
}

/// A file's own text, made short and harmless enough for a message.
inline std::string printable(std::string_view name) {
  std::string result(name.substr(0, 200));
  for (char& c : result) c = c >= ' ' && c <= '~' ? c : '?';
  return result;
}

}  // namespace dren::weights
