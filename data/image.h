#pragma once

// Images in memory, and the files that they come from and go to.

#include <dren/data/io/files.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// The most pixels in one image, and along one of its sides.
constexpr int64_t pixel_limit = 100'000'000;
constexpr int64_t side_limit = 1'000'000;

/// 8-bit RGB pixels, row after row from the top.
struct Image {
  int64_t width = 0;
  int64_t height = 0;
  std::vector<uint8_t> rgb;

  static Image black(int64_t width, int64_t height) {
    return {width, height, std::vector<uint8_t>(width * height * 3)};
  }
  uint8_t* pixel(int64_t x, int64_t y) { return rgb.data() + (y * width + x) * 3; }
  const uint8_t* pixel(int64_t x, int64_t y) const { return rgb.data() + (y * width + x) * 3; }
  bool operator==(const Image&) const = default;
};

/// The values that stand for black and for white in images of more than 8 bits a sample.
struct SampleRange {
  float black = 0;
  float white = 0;
  bool operator==(const SampleRange&) const = default;
};

/// Reads the value of --range, such as "0,4095". Throws InputError.
SampleRange parse_range(std::string_view value);

/// Reads the value of --bands, such as "4,3,2": one number or three, counted from 1. Throws InputError.
std::vector<int> parse_bands(std::string_view value);

struct DecodeOptions {
  /// Without one, up to 16 bits span their whole type, and the rest the first of 0-1, 0-255 and 0-65535 that fits.
  std::optional<SampleRange> range;
  /// If set, a large JPEG may come at a half, a quarter or an eighth of its size, but with no side shorter than this.
  int64_t enough_side = 0;
  /// The one band to show as grey, or the three to show as red, green and blue, counted from 1. In a TIFF of several
  /// pages they are pages. With none, a file is refused if it holds more than colours and their transparency.
  std::vector<int> bands;
};

/// An image file's bytes: read and not mapped, since another program may rewrite the file. A large file that is past
/// the pixel limit is refused from its first bytes, and by its name.
std::string read_image_file(const std::filesystem::path& path);

/// An image file, on the disk or in memory.
struct ImageFile {
  std::filesystem::path path;              ///< For one in memory, only its name in messages.
  std::function<std::string()> in_memory;  ///< If given, it makes the file's bytes. Any thread may call it.

  std::string read() const { return in_memory ? in_memory() : read_image_file(path); }
  /// See file_stamp().
  std::string stamp() const { return in_memory ? "" : file_stamp(path); }
};

/// Decodes a PNG, JPEG, BMP, PNM, TIFF, WebP or NPY file, told apart by content, to upright RGB with any transparency
/// laid on white. Throws InputError with the cause alone: wrap the call in naming_file().
Image decode_image(std::string_view bytes, const DecodeOptions& options = {});

/// Decodes a file and lends the image to `use`, which must not decode another. All threads share one memory budget,
/// and wait for each other when their images are large; an image that decode_image() has returned is outside it.
void with_image(std::string_view bytes, const DecodeOptions& options, const std::function<void(const Image&)>& use);

/// What a data set needs to know of an image before training.
struct ImageSummary {
  uint64_t content = 0;              ///< A hash of the pixels, which copies share whatever their format and metadata.
  std::optional<SampleRange> range;  ///< What the samples span, outliers aside, if they have more than 8 bits.
  float median = 0;                  ///< Of those samples.
  std::optional<SampleRange> default_range;  ///< What they are read by when no range is given, if any fits.
};

/// One range for all the deep images among these: what they span together, except for a few that reach far beyond the
/// rest, as with glare or another bit depth.
std::optional<SampleRange> common_range(std::span<const ImageSummary> images);

/// Throws InputError, with the cause alone, if a model's range would turn a deep image nearly flat. A model that was
/// trained on faint images expects them: `least_span` is the narrowest range that any of those had.
void require_contrast(const ImageSummary& image, const std::optional<SampleRange>& range, float least_span = INFINITY);

/// The `enough_side` of a summary. All of a large JPEG's data is still checked, in half the time.
constexpr int64_t summary_side = 512;

/// Decodes the whole file, and so throws as decode_image() does. It also lends the image to `use`, if given, as
/// with_image() would. One decoding serves both, except for a JPEG with another `enough_side` than the summary's.
/// A deep image is not lent if it has no range to be read by.
ImageSummary summarise_image(std::string_view bytes, const DecodeOptions& options = {.enough_side = summary_side},
                             const std::function<void(const Image&)>& use = {});

/// Whether a file's first 256 bytes are those of an image, even of a kind that dren cannot read.
bool looks_like_image(std::string_view start);

/// The formats that this build reads, each with its decoder: "JPEG (libjpeg-turbo)".
std::vector<std::string> image_codecs();

std::string encode_png(const Image& image);

/// A baseline JPEG with the standard Huffman tables. Chroma is halved up to quality 90.
std::string encode_jpeg(const Image& image, int quality = 90);

}  // namespace dren
