// Windows and OS/2 bitmaps. stb_image fills a cut-off one with black, lacks run-length coding and misreads palettes.

#include <dren/data/codecs/decoders.h>
#include <dren/data/io/bytes.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace dren {
namespace {

enum Compression { uncompressed, runs_of_bytes, runs_of_nibbles, bit_masks };

uint32_t field(std::string_view bytes, int64_t at, int size) { return unsigned_at(bytes, at, size, ByteOrder::little); }

struct Header {
  explicit Header(std::string_view bytes) : start(field(bytes, 10, 4)), size(field(bytes, 14, 4)) {
    const bool short_fields = size == 12;
    width = short_fields ? field(bytes, 18, 2) : with_sign(field(bytes, 18, 4), 32);
    height = short_fields ? field(bytes, 20, 2) : with_sign(field(bytes, 22, 4), 32);
    top_row_first = height < 0;
    height = std::abs(height);
    bits = field(bytes, short_fields ? 24 : 28, 2);
    compression = size >= 40 ? field(bytes, 30, 4) : 0;
    colours = size >= 40 ? field(bytes, 46, 4) : 0;
    // Some writers forget the palette when they say where the pixels start.
    if (bits <= 8 && start == 14 + size) start += 4 * (colours > 0 ? colours : 1 << bits);
  }

  int64_t start;  ///< Of the pixels.
  int64_t size;
  int64_t width;
  int64_t height;
  bool top_row_first;
  int64_t bits;
  int64_t compression;
  int64_t colours;  ///< In the palette, or 0 for as many as the bits can name.

  int64_t row_bytes() const { return (width * bits + 7) / 8; }
  int64_t stride() const { return (row_bytes() + 3) / 4 * 4; }
};

/// Run-length coded palette indices, a byte for each pixel. Pixels that the runs skip are 0.
std::string expand_runs(std::string_view bytes, const Header& header) {
  std::string indices(header.width * header.height, 0);
  int64_t at = header.start;
  int64_t x = 0;
  int64_t y = 0;
  const auto put = [&](uint32_t byte, uint32_t nth) {
    if (header.bits == 4) byte = nth % 2 == 0 ? byte >> 4 : byte & 15;
    if (x < header.width) indices[y * header.width + x++] = static_cast<char>(byte);
  };
  while (y * header.width + std::min(x, header.width) < std::ssize(indices)) {
    const uint32_t count = field(bytes, at++, 1);
    const uint32_t value = field(bytes, at++, 1);
    if (count > 0) {
      for (uint32_t i = 0; i < count; ++i) put(value, i);
    } else if (value < 2) {  // The end of the row, or of the image.
      x = 0;
      y = value == 0 ? y + 1 : header.height;
    } else if (value == 2) {  // A jump.
      x += field(bytes, at++, 1);
      y += field(bytes, at++, 1);
    } else {  // That many pixels as they are, padded to an even length.
      for (uint32_t i = 0; i < value; ++i) put(field(bytes, at + i * header.bits / 8, 1), i);
      at += (value * header.bits + 15) / 16 * 2;
    }
  }
  return indices;
}

/// Calls `convert(row, x, out)` for each pixel from the top.
template <class Convert>
Raster read_rows(const Header& header, const char* rows, int64_t stride, int channels, const Convert& convert) {
  std::vector<uint8_t> samples(header.width * header.height * channels);
  uint8_t* out = samples.data();
  for (int64_t y = 0; y < header.height; ++y) {
    const auto* row =
        reinterpret_cast<const uint8_t*>(rows) + (header.top_row_first ? y : header.height - 1 - y) * stride;
    for (int64_t x = 0; x < header.width; ++x, out += channels) convert(row, x, out);
  }
  Raster raster = Raster::with_channels(header.width, header.height, channels);
  raster.samples = std::move(samples);
  return raster;
}

Raster read_indexed(std::string_view bytes, const Header& header) {
  const int64_t entry_size = header.size == 12 ? 3 : 4;
  const int64_t entries = std::min({header.colours > 0 ? header.colours : 256, int64_t{1} << header.bits,
                                    (header.start - 14 - header.size) / entry_size});
  require(entries > 0, "a damaged BMP file: it has no palette");
  std::array<uint32_t, 256> palette{};
  for (int64_t i = 0; i < entries; ++i) palette[i] = field(bytes, 14 + header.size + i * entry_size, 3);

  const bool coded = header.compression != uncompressed;
  const std::string expanded = coded ? expand_runs(bytes, header) : "";
  const int64_t bits = coded ? 8 : header.bits;
  return read_rows(header, coded ? expanded.data() : &bytes[header.start], coded ? header.width : header.stride(), 3,
                   [&](const uint8_t* row, int64_t x, uint8_t* out) {
                     const uint32_t colour =
                         palette[row[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1)];
                     for (int c = 0; c < 3; ++c) out[c] = colour >> (16 - 8 * c);
                   });
}

/// Without masks, a pixel's fourth byte is padding and not alpha.
Raster read_direct(std::string_view bytes, const Header& header) {
  std::array<uint32_t, 4> masks = {0xff0000, 0xff00, 0xff};
  if (header.bits == 16) masks = {0x7c00, 0x3e0, 0x1f};
  if (header.compression == bit_masks && field(bytes, 54, 4) != 0) {
    for (int c = 0; c < (header.size >= 56 ? 4 : 3); ++c) masks[c] = field(bytes, 54 + 4 * c, 4);
  }
  require(masks[1] != 0 && masks[2] != 0, "a damaged BMP file: a colour has no bits");
  const int channels = masks[3] != 0 ? 4 : 3;
  const int64_t size = header.bits / 8;
  return read_rows(header, &bytes[header.start], header.stride(), channels,
                   [&](const uint8_t* row, int64_t x, uint8_t* out) {
                     uint64_t pixel = 0;
                     for (int64_t i = 0; i < size; ++i) pixel |= uint64_t{row[x * size + i]} << 8 * i;
                     for (int c = 0; c < channels; ++c) {
                       const int shift = std::countr_zero(masks[c]);
                       const uint64_t most = masks[c] >> shift;
                       out[c] = most == 255 ? pixel >> shift : (pixel >> shift & most) * 255 / most;
                     }
                   });
}

}  // namespace

Raster decode_bmp(std::string_view bytes, Reservation& reservation) {
  const Header header(bytes);
  reservation.make(header.width, header.height, 7);
  const int64_t bits = header.bits;
  const bool indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
  const bool direct = bits == 16 || bits == 24 || bits == 32;
  const bool coded =
      (header.compression == runs_of_bytes && bits == 8) || (header.compression == runs_of_nibbles && bits == 4);
  const bool masked = header.compression == bit_masks && direct;
  require(coded || masked || (header.compression == uncompressed && (indexed || direct)), "a BMP of ", bits,
          " bits and compression ", header.compression, ", which dren cannot read");
  require(header.start >= 14 + header.size, "a damaged BMP file: its pixels lie inside its header");
  require(coded || header.start + header.stride() * (header.height - 1) + header.row_bytes() <= std::ssize(bytes),
          "the file is cut off");
  return indexed ? read_indexed(bytes, header) : read_direct(bytes, header);
}

}  // namespace dren
