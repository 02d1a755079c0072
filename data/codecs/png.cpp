// stb_image decodes PNG. This walks the chunks first for what it passes over: checksums, animation and orientation.

#include <dren/data/codecs/decoders.h>
#include <dren/data/io/bytes.h>

#include <array>

namespace dren {
namespace {

/// Row k holds the CRC-32 remainder of each byte when k zero bytes follow it, so eight bytes can be taken at once.
constexpr auto remainders = [] {
  std::array<std::array<uint32_t, 256>, 8> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& row : table) {
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder & 1) * 0xedb88320;
      row[byte] = remainder;
    }
  }
  return table;
}();

uint32_t crc32(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t before = crc;
    crc = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= remainders[7 - i][static_cast<uint8_t>(bytes[i] ^ before >> 8 * i)];
  }
  for (const char byte : bytes) crc = crc >> 8 ^ remainders[0][static_cast<uint8_t>(byte ^ crc)];
  return ~crc;
}

}  // namespace

Raster decode_png(std::string_view bytes, Reservation& reservation) {
  const auto word = [&](uint64_t at) { return static_cast<int64_t>(unsigned_at(bytes, at, 4, ByteOrder::big)); };
  const int64_t width = word(16);
  const int64_t height = word(20);
  require(bytes.substr(12, 4) != "CgBI", "Apple's private variant of PNG (CgBI), which dren cannot read");
  require(bytes.substr(12, 4) == "IHDR", "a damaged PNG file: it does not start with its header");
  reservation.make(width, height, word(24) >> 24 == 16 ? 16 : 8);

  int orientation = 1;
  std::string_view type;
  for (int64_t at = 8; type != "IEND"; at += word(at) + 12) {
    const int64_t length = word(at);
    const int64_t checksum = word(at + 8 + length);
    type = bytes.substr(at + 4, 4);
    const bool holds_pixels = type == "IHDR" || type == "PLTE" || type == "tRNS" || type == "IDAT";
    require(!holds_pixels || crc32(bytes.substr(at + 4, length + 4)) == checksum, "a damaged PNG file: its ", type,
            " chunk fails its checksum");
    if (type == "acTL" && word(at + 8) > 1) throw several_images("frames");
    if (type == "eXIf") orientation = exif_orientation(bytes.substr(at + 8, length));
  }
  Raster raster = decode_with_stb(bytes, width * height);
  raster.orientation = orientation;
  return raster;
}

}  // namespace dren
