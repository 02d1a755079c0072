#pragma once

// Small TIFF files, written without libtiff.

#include <dren/data/io/files.h>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

namespace dren::testing {

/// One strip of pixels and its tags.
struct TiffPage {
  enum Tag : uint16_t { compression = 259, photometric = 262, extra_samples = 338 };
  enum ExtraSample : uint16_t { unspecified, premultiplied_alpha, straight_alpha };

  /// Grey if it has fewer than three bands, and else RGB.
  template <class Sample>
  TiffPage(uint32_t width, uint32_t bands, const std::vector<Sample>& samples, std::map<uint16_t, uint32_t> more = {})
      : strip(bytes_of(samples)), tags(std::move(more)) {
    tags.insert({{256, width},
                 {257, samples.size() / width / bands},
                 {258, 8 * sizeof(Sample)},
                 {photometric, bands < 3 ? 1 : 2},
                 {277, bands},
                 {339, std::is_floating_point_v<Sample> ? 3 : 1}});
  }

  std::string strip;
  std::map<uint16_t, uint32_t> tags;
  std::string no_data;  ///< GDAL's tag, of at least four characters.
};

inline std::string tiff_file(const std::vector<TiffPage>& pages) {
  constexpr uint32_t ascii = 2 << 16, integer = 4 << 16;
  std::string file("II*\0", 4);
  for (const TiffPage& page : pages) {
    const auto strip = static_cast<uint32_t>(file.size() + 4);
    const auto strip_size = static_cast<uint32_t>(page.strip.size());
    const auto text_size = static_cast<uint32_t>(page.no_data.size() + 1);
    std::map<uint16_t, std::array<uint32_t, 3>> entries = {{273, {273 | integer, 1, strip}},
                                                           {279, {279 | integer, 1, strip_size}}};
    for (const auto& [tag, value] : page.tags) entries[tag] = {tag | integer, 1, value};
    if (text_size > 1) entries[42113] = {42113 | ascii, text_size, strip + strip_size};
    file += text(bytes_of(std::array{strip + strip_size + text_size}), page.strip, page.no_data, '\0',
                 bytes_of(std::array{static_cast<uint16_t>(entries.size())}));
    for (const auto& [tag, entry] : entries) file += bytes_of(entry);
  }
  return file + std::string(4, '\0');
}

}  // namespace dren::testing
