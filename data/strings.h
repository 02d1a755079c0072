#pragma once

// Text as people type it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// A text file's bytes as UTF-8, without a byte-order mark. Unless the file is UTF-16, each line that is not UTF-8 is
/// read as Windows-1252.
std::string to_utf8(std::string bytes);

void append_utf8(std::string& out, uint32_t code_point);

/// Without spaces at either end, including the no-break and zero-width ones that pasting brings.
std::string_view trimmed(std::string_view string);

/// Only ASCII letters change.
std::string lower_case(std::string_view string);

/// The number that a whole cell spells, with a decimal point or a decimal comma.
std::optional<double> parse_number(std::string_view cell);

/// Compares runs of digits by their value, so that "part2" comes before "part10".
bool naturally_before(std::string_view first, std::string_view second);

/// "1,234".
std::string with_commas(int64_t number);

/// "1 image", "1,234 images".
std::string counted(int64_t count, std::string_view one, std::string_view many);

/// "a, b, c and 7 more".
std::string some_of(const std::vector<std::string>& names, size_t most = 5);

}  // namespace dren
