#pragma once

#include <string>
#include <string_view>

namespace dren {

/// `content` as it must be written in HTML or SVG to stay text. Bytes that XML forbids become U+FFFD.
std::string escape_markup(std::string_view content);

}  // namespace dren
