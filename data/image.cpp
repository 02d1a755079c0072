#include <dren/data/codecs/decoders.h>
#include <dren/data/hash.h>
#include <dren/data/image.h>
#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/data/npy.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <condition_variable>
#include <mutex>

namespace dren {
namespace {

using namespace std::string_view_literals;

// The decoding budget.
std::mutex budget_mutex;
std::condition_variable budget_returned;
int64_t reserved_bytes = 0;

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG\r\n\x1a\n"); }

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xff\xd8\xff"); }

/// A text may begin with "BM" too, but it has no zero bytes where the header's length has them.
bool is_bmp(std::string_view bytes) { return bytes.starts_with("BM") && has_at(bytes, 15, "\0\0\0"sv); }

bool is_pnm(std::string_view bytes) {
  if (bytes.size() < 4 || bytes[0] != 'P' || bytes[1] < '1' || bytes[1] > '6') return false;
  const size_t next = bytes.find_first_not_of(" \t\r\n", 2);
  return next > 2 && next < bytes.size() && (bytes[next] == '#' || (bytes[next] >= '0' && bytes[next] <= '9'));
}

bool is_tiff(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

bool is_webp(std::string_view bytes) { return bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP"); }

/// The name of an image format that dren knows but does not read; empty for anything else.
std::string_view foreign_format(std::string_view bytes) {
  struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view name;
  };
  constexpr auto signatures = std::to_array<Signature>({
      {0, "GIF87a", "GIF"},
      {0, "GIF89a", "GIF"},
      {4, "ftyphei", "HEIC"},
      {4, "ftypmif1", "HEIF"},
      {4, "ftypavi", "AVIF"},
      {4, "jP  \r\n", "JPEG 2000"},
      {0, "\xff\x4f\xff\x51", "JPEG 2000"},
      {4, "JXL \r\n", "JPEG XL"},
      {0, "\xff\x0a", "JPEG XL"},
      {0, "8BPS", "Photoshop"},
      {0, "v/1\x01", "OpenEXR"},
      {0, "P7\nWIDTH", "PAM"},
      {0, "PF\n", "PFM"},
      {0, "Pf\n", "PFM"},
      {128, "DICM", "DICOM"},
  });
  for (const Signature& signature : signatures) {
    if (has_at(bytes, signature.offset, signature.bytes)) return signature.name;
  }
  return {};
}

std::string why_no_image(std::string_view bytes) {
  if (bytes.empty()) return "the file is empty";
  if (const std::string_view name = foreign_format(bytes); !name.empty()) {
    return text("an image in the ", name, " format, which dren cannot read; save it as PNG, JPEG or TIFF");
  }
  if (bytes.starts_with("version https://git-lfs")) return "a Git LFS pointer, not the image; run `git lfs pull`";
  if (trimmed(bytes.substr(0, 64)).starts_with('<')) return "HTML or XML, not an image; perhaps a download failed";
  return "not a PNG, JPEG, BMP, PNM, TIFF or WebP image, or cut off at its very start";
}

Raster decode_format(std::string_view bytes, Reservation& reservation, const DecodeOptions& options) {
  if (is_jpeg(bytes)) return decode_jpeg(bytes, reservation, options.enough_side);
  if (is_png(bytes)) return decode_png(bytes, reservation);
  if (is_bmp(bytes)) return decode_bmp(bytes, reservation);
  if (is_pnm(bytes)) return decode_pnm(bytes, reservation);
  if (is_webp(bytes)) return decode_webp(bytes, reservation);
  throw InputError(why_no_image(bytes));
}

Raster decode_raster(std::string_view bytes, Reservation& reservation, const DecodeOptions& options) {
  errno = 0;
  try {
    if (looks_like_npy(bytes)) return decode_npy(bytes, reservation, options.bands);
    if (is_tiff(bytes)) return decode_tiff(bytes, reservation, options.bands);
    return select_bands(decode_format(bytes, reservation, options), options.bands);
  } catch (const InputError&) {
    // The C libraries report a failed allocation as they do damage, and --skip-bad would drop a sound image for it.
    if (errno == ENOMEM) throw OutOfMemory("there is not enough memory to decode an image");
    throw;
  }
}

/// The numbers between commas, or none if anything else stands there.
template <class Number>
std::vector<Number> numbers_in(std::string_view list) {
  std::vector<Number> numbers;
  for (size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const std::string_view cell = trimmed(list.substr(start, end - start));
    const auto [stop, error] = std::from_chars(cell.data(), cell.data() + cell.size(), numbers.emplace_back());
    if (error != std::errc() || stop != cell.data() + cell.size()) return {};
  }
  return numbers;
}

}  // namespace

void Reservation::make(int64_t width, int64_t height, int64_t bytes_per_pixel) {
  require(width > 0 && height > 0, "its header gives a size of ", width, " x ", height);
  if (width > pixel_limit / height || std::max(width, height) > side_limit) {
    throw TooManyPixels(text(width, " x ", height, " pixels is past the limit of ", pixel_limit / 1'000'000,
                             " megapixels, or of ", side_limit, " on a side"));
  }
  const int64_t wanted = std::min(width * height * bytes_per_pixel, decoding_budget);
  std::unique_lock lock(budget_mutex);
  budget_returned.wait(lock, [&] { return reserved_bytes + wanted <= decoding_budget; });
  reserved_bytes += wanted;
  bytes_ = wanted;
}

Reservation::~Reservation() {
  const std::scoped_lock lock(budget_mutex);
  reserved_bytes -= bytes_;
  budget_returned.notify_all();
}

SampleRange parse_range(std::string_view value) {
  const std::vector<float> ends = numbers_in<float>(value);
  require(ends.size() == 2 && ends[0] < ends[1] && std::isfinite(ends[0]) && std::isfinite(ends[1]), "--range: \"",
          value, "\" is not the value for black and a higher one for white, such as 0,4095");
  return {ends[0], ends[1]};
}

std::vector<int> parse_bands(std::string_view value) {
  std::vector<int> bands = numbers_in<int>(value);
  require((bands.size() == 1 || bands.size() == 3) && std::ranges::min(bands) >= 1, "--bands: \"", value,
          "\" is not one band or three, counted from 1, such as 4,3,2");
  return bands;
}

std::string read_image_file(const std::filesystem::path& path) {
  constexpr uintmax_t large = 64 << 20;
  constexpr uintmax_t file_limit = uintmax_t{4} << 30;
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  if (unknown || size <= large) return read_file(path);
  try {
    decode_image(read_file(path, 1 << 20));
  } catch (const TooManyPixels& error) {
    throw InputError(text(path.string(), ": ", error.what()));
  } catch (const InputError&) {  // As expected of a file's start alone.
    require(size <= file_limit, path.string(), ": it is past the limit of ", file_limit >> 30, " GB for an image file");
  }
  return read_file(path);
}

Image decode_image(std::string_view bytes, const DecodeOptions& options) {
  Reservation reservation;
  return to_image(decode_raster(bytes, reservation, options), options.range);
}

void with_image(std::string_view bytes, const DecodeOptions& options, const std::function<void(const Image&)>& use) {
  Reservation reservation;
  use(to_image(decode_raster(bytes, reservation, options), options.range));
}

ImageSummary summarise_image(std::string_view bytes, const DecodeOptions& options,
                             const std::function<void(const Image&)>& use) {
  if (is_jpeg(bytes) && options.enough_side != summary_side) {
    if (use) with_image(bytes, options, use);
    return summarise_image(bytes, {options.range, summary_side, options.bands});
  }
  Reservation reservation;
  Raster raster = decode_raster(bytes, reservation, options);
  ImageSummary summary;
  if (raster.deep()) {  // Rounding to 8 bits could make copies of two dim images.
    summary = summarise_samples(raster);
    const auto hash = [&](const auto& samples) { return content_hash(bytes_of(samples), raster.width); };
    summary.content = std::visit(hash, raster.samples);
    if (!use || (!options.range && !summary.default_range)) return summary;
  }
  const Image image = to_image(std::move(raster), options.range);
  if (!summary.range) summary.content = content_hash(bytes_of(image.rgb), image.width);
  if (use) use(image);
  return summary;
}

bool looks_like_image(std::string_view start) {
  return is_jpeg(start) || is_png(start) || is_bmp(start) || is_pnm(start) || is_tiff(start) || is_webp(start) ||
         !foreign_format(start).empty();
}

std::vector<std::string> image_codecs() {
  std::vector<std::string> codecs = {"PNG (stb_image)", DREN_LIBJPEG ? "JPEG (libjpeg-turbo)" : "JPEG (stb_image)",
                                     "BMP", "PNM"};
  if (DREN_LIBTIFF) codecs.emplace_back("TIFF (libtiff)");
  if (DREN_LIBWEBP) codecs.emplace_back("WebP (libwebp)");
  return codecs;
}

}  // namespace dren
