#include <dren/apps/report/markup.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace dren {
namespace {

/// The length of the UTF-8 character that `bytes` starts with, or 0 if it is ill-formed or one that XML forbids.
size_t allowed_length(std::string_view bytes) {
  const auto first = static_cast<uint8_t>(bytes[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return first >= ' ' || first == '\t' || first == '\n' || first == '\r' ? 1 : 0;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  uint32_t code = first & (0xff >> length);
  for (size_t at = 1; at < length; ++at) {
    if ((bytes[at] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[at] & 0x3f);
  }
  constexpr std::array<uint32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code >= least[length] && !reserved ? length : 0;
}

}  // namespace

std::string escape_markup(std::string_view content) {
  std::string escaped;
  while (!content.empty()) {
    const size_t length = allowed_length(content);
    switch (content[0]) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += length > 0 ? content.substr(0, length) : "\xef\xbf\xbd";
    }
    content.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

}  // namespace dren
