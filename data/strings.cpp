#include <dren/data/strings.h>
#include <dren/engine/error.h>

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <memory>

namespace dren {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_ascii(char c) { return static_cast<uint8_t>(c) < 0x80; }

std::string converted(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<intptr_t>(opened) != -1, "--encoding ", encoding,
          ": iconv does not have it on this machine; check the name with `iconv -l`, or save the file as UTF-8");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string out;
  char* in = bytes.data();
  for (size_t left = bytes.size(); left > 0;) {
    std::array<char, 4096> buffer;
    char* end = buffer.data();
    size_t space = buffer.size();
    const bool valid = iconv(opened, &in, &left, &end, &space) != static_cast<size_t>(-1) || errno == E2BIG;
    out.append(buffer.data(), end);
    if (!valid) {
      throw InputError(text("line ", std::ranges::count(out, '\n') + 1, " is not ", encoding,
                            "; give --encoding the one that the file was saved in, or save it as UTF-8"));
    }
  }
  // Some encodings hold back a last letter, in case an accent follows.
  std::array<char, 16> last;
  char* end = last.data();
  size_t space = last.size();
  iconv(opened, nullptr, nullptr, &end, &space);
  return out.append(last.data(), end);
}

/// Removes the digits at the start of `string`, and returns them without leading zeros.
std::string_view take_digits(std::string_view& string) {
  std::string_view digits(string.begin(), std::ranges::find_if_not(string, is_digit));
  string.remove_prefix(digits.size());
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return digits;
}

}  // namespace

std::optional<std::string> composed(std::string_view string) {
  if (std::ranges::all_of(string, is_ascii)) return std::string(string);
  utf8proc_uint8_t* result = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(string.data()), std::ssize(string), &result,
                                 static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) return std::nullopt;
  return std::string(result, result + size);
}

std::string to_utf8(std::string bytes, const std::string& encoding) {
  // The mark settles it, so a file that dren saved can be read beside one that needs --encoding.
  constexpr std::string_view mark = "\ufeff";
  if (!encoding.empty() && !bytes.starts_with(mark)) bytes = converted(std::move(bytes), encoding);
  if (bytes.starts_with(mark)) bytes.erase(0, mark.size());
  int64_t number = 1;
  for (std::string_view rest = bytes; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size()) + 1);
    const bool has_zero = line.find('\0') != std::string_view::npos;
    require(!has_zero && composed(line), "line ", number, has_zero ? " holds a zero byte, and so" : "",
            " is not UTF-8 text; save the file as UTF-8, or give --encoding the one that it has, such as utf-16, "
            "windows-1252 (Western European), windows-1251 (Cyrillic) or cp932 (Japanese)");
    rest.remove_prefix(line.size());
  }
  return bytes;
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
  for (char& c : lower) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::vector<std::string> words_of(std::string_view name) {
  const auto in_word = [](char c) { return is_digit(c) || is_upper(c) || is_lower(c) || !is_ascii(c); };
  std::vector<std::string> words;
  char before = ' ';
  for (const char c : name) {
    if (in_word(c)) {
      if (!in_word(before) || is_digit(c) != is_digit(before) || (is_upper(c) && is_lower(before)))
        words.emplace_back();
      words.back() += lower_case({&c, 1});
    }
    before = c;
  }
  return words;
}

bool is_one_of(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(' '), list.size());
    if (list.substr(0, end) == word) return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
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
