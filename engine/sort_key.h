#pragma once

#include <cstdint>

namespace dren {

/// An integer that orders as (value, column) does, given the value's bits. -0 equals 0, and NaN comes last.
constexpr uint64_t sort_key(uint32_t bits, int64_t column) {
  constexpr uint32_t sign = 1U << 31;
  constexpr uint32_t infinity = 0x7f800000;
  const uint32_t rank = (bits & ~sign) > infinity ? UINT32_MAX : bits > sign ? ~bits : bits | sign;
  return uint64_t{rank} << 32 | column;
}

}  // namespace dren
