#pragma once

// Text as people type it.

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// The string in Unicode's composed form (NFC), in which an accented letter has one spelling. Nothing if it is not
/// UTF-8.
std::optional<std::string> composed(std::string_view string);

/// The bytes as valid UTF-8, without a byte-order mark. `encoding` is a name that iconv knows, or empty for UTF-8.
/// Throws InputError with the cause alone.
std::string to_utf8(std::string bytes, const std::string& encoding = {});

/// Without spaces at either end, including the no-break and zero-width ones that pasting brings.
std::string_view trimmed(std::string_view string);

/// Only ASCII letters change.
std::string lower_case(std::string_view string);

/// The words and numbers of a name, in lower case: "PatientID_2" has "patient", "id" and "2".
std::vector<std::string> words_of(std::string_view name);

/// Whether `word` is in a list that spaces divide: is_one_of(word, "train val test").
bool is_one_of(std::string_view word, std::string_view list);

/// The number that a whole cell spells, with a decimal point or a decimal comma.
std::optional<double> parse_number(std::string_view cell);

inline bool is_number(std::string_view cell) { return parse_number(cell).has_value(); }

/// Compares runs of digits by their value, so that "part2" comes before "part10".
bool naturally_before(std::string_view first, std::string_view second);

/// In the fewest digits that read back as the same value.
template <class Number>
std::string shortest(Number number) {
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

/// "1,234".
std::string with_commas(int64_t number);

/// "1 image", "1,234 images".
std::string counted(int64_t count, std::string_view one, std::string_view many);

/// "a, b, c and 7 more".
std::string some_of(const std::vector<std::string>& names, size_t most = 5);

}  // namespace dren
