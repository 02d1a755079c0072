#include <dren/data/io/bytes.h>
#include <dren/data/strings.h>
#include <dren/engine/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

namespace dren {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_utf8(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const auto lead = static_cast<uint8_t>(bytes[at]);
    if (lead < 0x80) {
      ++at;
      continue;
    }
    const size_t length = std::countl_one(lead);
    // A character is valid if encoding its bits again gives the same bytes.
    const std::string_view character = bytes.substr(at, length);
    uint32_t code = lead & 0x7f >> length;
    for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
    std::string again;
    append_utf8(again, code);
    if (again != character) return false;
    at += length;
  }
  return true;
}

std::string from_utf16(std::string_view bytes, ByteOrder order) {
  const auto unit = [&](size_t at) -> uint32_t { return unsigned_at(bytes, at, 2, order); };
  std::string out;
  for (size_t at = 0; at + 2 <= bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 4 <= bytes.size() && unit(at + 2) >> 10 == 0x37) {  // A surrogate pair.
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    append_utf8(out, code);
  }
  return out;
}

std::string from_windows_1252(std::string_view bytes) {
  // The code page departs from Unicode only from 0x80 to 0x9f.
  constexpr std::u16string_view departures = u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
  static_assert(departures.size() == 32);
  std::string out;
  for (const unsigned char byte : bytes) append_utf8(out, byte >> 5 == 4 ? departures[byte - 0x80] : byte);
  return out;
}

/// Removes the digits at the start of `string`, and returns them without leading zeros.
std::string_view take_digits(std::string_view& string) {
  std::string_view digits(string.begin(), std::ranges::find_if_not(string, is_digit));
  string.remove_prefix(digits.size());
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return digits;
}

}  // namespace

void append_utf8(std::string& out, uint32_t code_point) {
  if (code_point < 0x80) return out.push_back(static_cast<char>(code_point));
  if (code_point > 0x10ffff || code_point >> 11 == 0x1b) code_point = 0xfffd;
  const int continuations = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>(0xff80 >> continuations | code_point >> 6 * continuations));
  for (int left = continuations - 1; left >= 0; --left) {
    out.push_back(static_cast<char>(0x80 | (code_point >> 6 * left & 0x3f)));
  }
}

std::string to_utf8(std::string bytes) {
  const bool zero_first = bytes.size() > 1 && bytes[0] == 0;
  const bool zero_second = bytes.size() > 1 && bytes[1] == 0;
  if (bytes.starts_with("\xfe\xff") || bytes.starts_with("\xff\xfe") || zero_first != zero_second) {
    bytes = from_utf16(bytes, bytes[0] == '\xfe' || zero_first ? ByteOrder::big : ByteOrder::little);
  }
  if (bytes.starts_with("\ufeff")) bytes.erase(0, 3);
  if (is_utf8(bytes)) return bytes;
  // Line by line, because lists that were joined end to end need not share an encoding.
  std::string out;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size()) + 1);
    out += is_utf8(line) ? std::string(line) : from_windows_1252(line);
    rest.remove_prefix(line.size());
  }
  return out;
}

std::string_view trimmed(std::string_view string) {
  constexpr std::array<std::string_view, 8> spaces = {" ", "\t", "\r", "\n", "\u00a0", "\u200b", "\u3000", "\ufeff"};
  const auto visible = [](char c) { return c > ' ' && c <= '~'; };
  while (!string.empty() && !(visible(string.front()) && visible(string.back()))) {
    const size_t before = string.size();
    for (const std::string_view space : spaces) {
      if (string.starts_with(space)) string.remove_prefix(space.size());
      if (string.ends_with(space)) string.remove_suffix(space.size());
    }
    if (string.size() == before) break;
  }
  return string;
}

std::string lower_case(std::string_view string) {
  std::string lower(string);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  std::string with_point;
  if (const size_t comma = cell.find(','); comma != std::string_view::npos) {
    with_point = cell;
    with_point[comma] = '.';
    cell = with_point;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc() || end != cell.end()) return std::nullopt;
  return value;
}

bool naturally_before(std::string_view first, std::string_view second) {
  std::string_view a = first;
  std::string_view b = second;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view x = take_digits(a);
      const std::string_view y = take_digits(b);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else {
      if (a[0] != b[0]) return a < b;
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? first < second : a.empty();
}

std::string with_commas(int64_t number) {
  std::string digits = std::to_string(number);
  for (int64_t at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return text(with_commas(count), ' ', count == 1 ? one : many);
}

std::string some_of(const std::vector<std::string>& names, size_t most) {
  std::string list;
  for (size_t i = 0; i < std::min(most, names.size()); ++i) list += (i > 0 ? ", " : "") + names[i];
  return names.size() > most ? text(list, " and ", with_commas(names.size() - most), " more") : list;
}

}  // namespace dren
