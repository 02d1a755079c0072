#pragma once

// Numbers and signatures in the bytes of an untrusted file.

#include <dren/engine/error.h>
#include <dren/engine/half.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace dren {

static_assert(std::endian::native == std::endian::little, "Little-endian numbers are read and written as they are.");

/// Element `index` of an array that may lie at any alignment. It checks no bounds.
template <class Number>
Number element_at(const void* array, int64_t index) {
  Number number;
  std::memcpy(&number, static_cast<const char*>(array) + index * sizeof number, sizeof number);
  return number;
}

/// Reads forward through bytes, and throws InputError rather than pass their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take(offset); }

  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    require(count <= rest_.size(), "the file is cut off or damaged");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// A little-endian number.
  template <class Number>
  Number read() {
    return element_at<Number>(take(sizeof(Number)).data(), 0);
  }

 private:
  std::string_view rest_;
};

enum class ByteOrder { little, big };

/// The unsigned integer in `size` bytes, at most 8, from `offset` on. Throws as ByteReader does.
inline uint64_t unsigned_at(std::string_view bytes, uint64_t offset, uint64_t size, ByteOrder order) {
  const std::string_view field = ByteReader(bytes, offset).take(size);
  uint64_t value = 0;
  for (uint64_t i = 0; i < size; ++i) {
    value = value << 8 | static_cast<uint8_t>(field[order == ByteOrder::big ? i : size - 1 - i]);
  }
  return value;
}

/// Reads the lowest `bits` bits as a two's complement integer.
inline int64_t with_sign(uint64_t value, int64_t bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// Reads the lowest 16, 32 or 64 bits as an IEEE 754 number.
inline double as_float(uint64_t value, int64_t bits) {
  if (bits == 64) return std::bit_cast<double>(value);
  if (bits == 32) return std::bit_cast<float>(static_cast<uint32_t>(value));
  const auto half = static_cast<Half>(value);
  float widened = 0;
  from_half({&half, 1}, &widened);
  return widened;
}

inline bool has_at(std::string_view bytes, size_t offset, std::string_view signature) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(signature);
}

}  // namespace dren
