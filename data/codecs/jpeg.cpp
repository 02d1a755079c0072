// Walks a JPEG file's markers, so that either decoder sees only whole files of a kind that it reads.

#include <dren/data/codecs/decoders.h>
#include <dren/data/io/bytes.h>

#include <algorithm>

namespace dren {
namespace {

enum Marker : uint8_t { end_of_file = 0, end_of_image = 0xd9, start_of_scan = 0xda, exif_block = 0xe1 };

/// Each scan costs a pass over the image, and encoders write about ten.
constexpr int scan_limit = 1000;

struct Frame {
  int64_t width = 0;
  int64_t height = 0;
  int orientation = 0;
  int scans = 0;
  bool arithmetic = false;
  int64_t coefficients_left = 0;  ///< Of the 64 in each component's blocks, those whose last bit no scan has had.
};

bool starts_frame(int marker) { return marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc; }

/// Moves past the next marker that has a meaning here, over any coded data, and returns it.
int next_marker(std::string_view bytes, size_t& at) {
  while (true) {
    at = bytes.find('\xff', at);
    if (at >= bytes.size() - 1) return end_of_file;
    const auto marker = static_cast<uint8_t>(bytes[++at]);
    const bool restart = marker >= 0xd0 && marker <= 0xd8;
    if (marker >= 0xc0 && marker != 0xff && !restart) {
      ++at;
      return marker;
    }
  }
}

void read_frame(int marker, std::string_view segment, Frame& frame, Reservation& reservation) {
  require(frame.width == 0 && (marker & 4) == 0, "a hierarchical JPEG, which dren cannot read");
  require((marker & 3) != 3, "a lossless JPEG, which dren cannot read");
  require(DREN_LIBJPEG || (marker & 8) == 0, "an arithmetic-coded JPEG, but dren was built without libjpeg-turbo");
  const uint64_t bits = unsigned_at(segment, 0, 1, ByteOrder::big);
  require(bits == 8, "a ", bits, "-bit JPEG, which dren cannot read");
  frame.height = unsigned_at(segment, 1, 2, ByteOrder::big);
  frame.width = unsigned_at(segment, 3, 2, ByteOrder::big);
  require(frame.height > 0, "a JPEG that gives its height only after its pixels (DNL), which dren cannot read");
  frame.arithmetic = (marker & 8) != 0;
  frame.coefficients_left = 64 * unsigned_at(segment, 5, 1, ByteOrder::big);
  reservation.make(frame.width, frame.height, 10);  // The pixels, and a progressive file's coefficients.
}

void read_scan(std::string_view segment, Frame& frame) {
  require(++frame.scans <= scan_limit, "a JPEG of more than ", scan_limit, " scans");
  const auto byte = [&](int64_t at) { return static_cast<int64_t>(unsigned_at(segment, at, 1, ByteOrder::big)); };
  const int64_t components = byte(0);
  const int64_t first = byte(2 * components + 1);
  const int64_t last = byte(2 * components + 2);
  const int64_t bits_to_come = byte(2 * components + 3) & 15;
  if (bits_to_come == 0) frame.coefficients_left -= components * (last - first + 1);
}

/// Some cameras leave out the end marker. The file is whole if it has all its scans and the last does not run out,
/// which only libjpeg's Huffman decoder notices. Zeros would pass for data, and an unfinished copy may end in them.
bool may_be_whole_without_end_marker(std::string_view bytes, const Frame& frame) {
  return DREN_LIBJPEG && !frame.arithmetic && frame.scans > 0 && frame.coefficients_left == 0 &&
         !bytes.ends_with(std::string_view("\0\0\0\0", 4));
}

Frame read_markers(std::string_view bytes, Reservation& reservation) {
  Frame frame;
  size_t at = 2;
  int marker = next_marker(bytes, at);
  for (; marker != end_of_image && marker != end_of_file; marker = next_marker(bytes, at)) {
    const uint64_t length = std::max<uint64_t>(unsigned_at(bytes, at, 2, ByteOrder::big), 2);
    const std::string_view segment = bytes.substr(at + 2, length - 2);
    at += length;
    if (starts_frame(marker)) read_frame(marker, segment, frame, reservation);
    if (marker == exif_block && frame.orientation == 0 && segment.starts_with("Exif")) {
      frame.orientation = exif_orientation(segment);
    }
    if (marker == start_of_scan) read_scan(segment, frame);
  }
  require(marker == end_of_image || may_be_whole_without_end_marker(bytes, frame), "the file is cut off");
  require(frame.width > 0 && frame.scans > 0, "a damaged JPEG file: it holds no pixels");
  return frame;
}

/// The largest that leaves enough pixels. It must divide both sides, or the edge pixels would stand for too little.
[[maybe_unused]] int reduction_for(const Frame& frame, int64_t enough_side) {
  for (int reduction = 8; reduction > 1 && enough_side > 0; reduction /= 2) {
    const bool divides = frame.width % reduction == 0 && frame.height % reduction == 0;
    if (divides && std::min(frame.width, frame.height) / reduction >= enough_side) return reduction;
  }
  return 1;
}

}  // namespace

Raster decode_jpeg(std::string_view bytes, Reservation& reservation, [[maybe_unused]] int64_t enough_side) {
  const Frame frame = read_markers(bytes, reservation);
#if DREN_LIBJPEG
  Raster raster = decode_with_libjpeg(bytes, reduction_for(frame, enough_side));
#else
  Raster raster = decode_with_stb(bytes, frame.width * frame.height, 3);
#endif
  raster.orientation = frame.orientation;
  return raster;
}

}  // namespace dren
