// Netpbm's bitmaps (P1, P4), greymaps (P2, P5) and pixmaps (P3, P6), as text or as bytes.

#include <dren/data/codecs/decoders.h>
#include <dren/data/io/bytes.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

void skip_comment(std::string_view& rest) {
  if (rest.starts_with('#')) rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
}

void skip_spaces(std::string_view& rest) {
  for (skip_comment(rest); !rest.empty() && is_space(rest[0]); skip_comment(rest)) rest.remove_prefix(1);
}

int64_t take_number(std::string_view& rest, int most_digits = 12) {
  skip_spaces(rest);
  require(!rest.empty(), "the file is cut off");
  int64_t number = 0;
  int digits = 0;
  for (; digits < most_digits && !rest.empty() && rest[0] >= '0' && rest[0] <= '9'; ++digits, rest.remove_prefix(1)) {
    number = number * 10 + (rest[0] - '0');
  }
  require(digits > 0, "a damaged PNM file: something else stands where a number should");
  return number;
}

struct Header {
  bool plain = false;  ///< The samples are text.
  bool bitmap = false;
  int64_t row_samples = 0;
  int64_t rows = 0;
  int64_t white = 1;

  /// As text a sample takes at least a byte.
  int64_t row_bytes() const {
    if (plain) return row_samples;
    return bitmap ? (row_samples + 7) / 8 : row_samples * (white > 255 ? 2 : 1);
  }
};

/// `rest` starts at the row if the samples are bytes, and at the sample itself, which it loses, if they are text.
int64_t sample_at(std::string_view& rest, const Header& header, int64_t x) {
  if (header.plain) return take_number(rest, header.bitmap ? 1 : 12);
  if (header.bitmap) return rest[x / 8] >> (7 - x % 8) & 1;
  const int size = header.white > 255 ? 2 : 1;
  return unsigned_at(rest, x * size, size, ByteOrder::big);
}

/// Reads the samples, and leaves in `rest` what follows them.
template <class Sample>
std::vector<Sample> take_samples(std::string_view& rest, const Header& header) {
  std::vector<Sample> samples(header.rows * header.row_samples);
  for (int64_t y = 0; y < header.rows; ++y) {
    Sample* row = &samples[y * header.row_samples];
    if (!header.plain && header.white == 255) {
      std::copy_n(rest.begin(), header.row_samples, row);
    } else {
      for (int64_t x = 0; x < header.row_samples; ++x) {
        const int64_t value = sample_at(rest, header, x);
        require(value <= header.white, "a damaged PNM file: a sample is above its maximum of ", header.white);
        const double share = static_cast<double>(header.bitmap ? 1 - value : value) / header.white;
        row[x] = static_cast<Sample>(header.white > 255 ? value : std::lrint(share * 255));
      }
    }
    if (!header.plain) rest.remove_prefix(header.row_bytes());
  }
  return samples;
}

}  // namespace

Raster decode_pnm(std::string_view bytes, Reservation& reservation) {
  require(bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6', "not a PNM file");
  const int kind = bytes[1] - '1';
  std::string_view rest = bytes.substr(2);
  const int64_t width = take_number(rest);
  const int64_t height = take_number(rest);
  Raster raster = Raster::with_channels(width, height, kind % 3 == 2 ? 3 : 1);
  Header header{kind < 3, kind % 3 == 0, width * raster.channels, height};
  if (!header.bitmap) header.white = take_number(rest);
  require(header.white >= 1 && header.white <= 65535, "a damaged PNM file: its maximum is ", header.white);
  reservation.make(width, height, 3 + 2 * raster.channels);

  // One space ends the header. Programs on Windows write two, which only the file's length gives away.
  const int64_t needed = header.row_bytes() * height;
  skip_comment(rest);
  if (rest.starts_with("\r\n") && std::ssize(rest) == needed + 2) rest.remove_prefix(1);
  require(std::ssize(rest) > needed, "the file is cut off");
  rest.remove_prefix(1);

  if (header.white > 255) {
    raster.samples = take_samples<uint16_t>(rest, header);
    raster.type_range = {0, static_cast<float>(header.white)};
  } else {
    raster.samples = take_samples<uint8_t>(rest, header);
  }
  skip_spaces(rest);
  if (rest.size() > 2 && rest[0] == 'P' && rest[1] >= '1' && rest[1] <= '6') throw several_images("images");
  return raster;
}

}  // namespace dren
