// The one file that compiles stb_image and stb_image_write.

#include <dren/data/codecs/decoders.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

namespace {

/// stb_image inflates a PNG's data to whatever size it has. This stops it at what the header accounts for.
thread_local size_t growth_limit = 0;

}  // namespace

// Its PNM decoder is left out because it overruns the heap on a valid 16-bit file.
#define STBI_ONLY_PNG
#if !DREN_LIBJPEG
#define STBI_ONLY_JPEG
#endif
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_MALLOC std::malloc
#define STBI_FREE std::free
#define STBI_REALLOC(memory, size) (static_cast<size_t>(size) > growth_limit ? nullptr : std::realloc(memory, size))
#define STBI_WRITE_NO_STDIO
#define STB_IMAGE_STATIC
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_image.h>
#include <stb_image_write.h>

namespace dren {
namespace {

template <class Sample, class Load>
Raster load_with(Load load, std::string_view bytes, int wanted) {
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<Sample, decltype(&stbi_image_free)> samples(
      load(reinterpret_cast<const stbi_uc*>(bytes.data()), bytes.size(), &width, &height, &channels, wanted),
      stbi_image_free);
  if (!samples) {
    const char* reason = stbi_failure_reason();
    throw InputError(text("it is damaged, or of a kind that stb_image cannot read (", reason ? reason : "", ")"));
  }
  Raster raster = Raster::with_channels(width, height, wanted > 0 ? wanted : channels);
  raster.samples = std::vector<Sample>(samples.get(), samples.get() + raster.width * height * raster.channels);
  raster.type_range = {0, std::numeric_limits<Sample>::max()};
  return raster;
}

void append(void* bytes, void* more, int size) {
  static_cast<std::string*>(bytes)->append(static_cast<const char*>(more), size);
}

}  // namespace

Raster decode_with_stb(std::string_view bytes, int64_t pixels, int channels) {
  require(bytes.size() <= INT_MAX, "the file is past stb_image's limit of 2 GB");
  growth_limit = 2 * bytes.size() + 20 * pixels + (1 << 20);
  return stbi_is_16_bit_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), bytes.size()) != 0
             ? load_with<uint16_t>(stbi_load_16_from_memory, bytes, channels)
             : load_with<uint8_t>(stbi_load_from_memory, bytes, channels);
}

bool is_sound_zlib(std::string_view stream, int64_t most_bytes) {
  if (stream.size() > INT_MAX) return true;  // Too long for stb_image to check.
  const int capacity = static_cast<int>(std::min<int64_t>(most_bytes, INT_MAX));
  const auto bytes = std::make_unique_for_overwrite<uint8_t[]>(capacity);
  const int count = stbi_zlib_decode_buffer(reinterpret_cast<char*>(bytes.get()), capacity, stream.data(),
                                            static_cast<int>(stream.size()));
  // Adler-32. The sums cannot overflow within a piece.
  constexpr int64_t modulus = 65521, piece = 1 << 20;
  int64_t low = 1, high = 0;
  for (int64_t start = 0; start < count; start += piece) {
    for (int64_t i = start; i < std::min<int64_t>(start + piece, count); ++i) high += low += bytes[i];
    low %= modulus;
    high %= modulus;
  }
  const std::string checksum = {static_cast<char>(high >> 8), static_cast<char>(high), static_cast<char>(low >> 8),
                                static_cast<char>(low)};
  return count >= 0 && stream.rfind(checksum) != std::string_view::npos;  // Padding may follow it.
}

std::string encode_png(const Image& image) {
  std::string bytes;
  if (stbi_write_png_to_func(append, &bytes, image.width, image.height, 3, image.rgb.data(), 0) == 0) {
    throw Error("encode_png: out of memory");
  }
  return bytes;
}

#if !DREN_LIBJPEG
std::string encode_jpeg(const Image& image, int quality) {
  std::string bytes;
  require(std::max(image.width, image.height) <= 65500 &&
              stbi_write_jpg_to_func(append, &bytes, image.width, image.height, 3, image.rgb.data(), quality) != 0,
          "encode_jpeg: no JPEG holds ", image.width, " x ", image.height, " pixels");
  return bytes;
}
#endif

}  // namespace dren
