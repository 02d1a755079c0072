#include <dren/data/codecs/decoders.h>
#include <dren/data/io/bytes.h>

#if DREN_LIBWEBP
#include <webp/decode.h>
#endif

namespace dren {

#if DREN_LIBWEBP

namespace {

/// After its 12-byte header the file is chunks: a name, a length, and the data padded to an even length.
int webp_orientation(std::string_view bytes) {
  for (uint64_t at = 12, length = 0; at + 8 <= bytes.size(); at += 8 + length + length % 2) {
    length = unsigned_at(bytes, at + 4, 4, ByteOrder::little);
    if (bytes.substr(at, 4) == "EXIF") return exif_orientation(bytes.substr(at + 8, length));
  }
  return 1;
}

}  // namespace

Raster decode_webp(std::string_view bytes, Reservation& reservation) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features;
  require(WebPGetFeatures(data, bytes.size(), &features) == VP8_STATUS_OK, "a damaged or cut-off WebP file");
  if (features.has_animation != 0) throw several_images("frames");
  reservation.make(features.width, features.height, 8);
  require(unsigned_at(bytes, 4, 4, ByteOrder::little) + 8 <= bytes.size(), "the file is cut off");

  Raster raster = Raster::with_channels(features.width, features.height, features.has_alpha != 0 ? 4 : 3);
  std::vector<uint8_t> samples(raster.width * raster.height * raster.channels);
  const auto decode = raster.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  require(decode(data, bytes.size(), samples.data(), samples.size(), features.width * raster.channels) != nullptr,
          "a damaged WebP file");
  raster.samples = std::move(samples);
  raster.orientation = webp_orientation(bytes);
  return raster;
}

#else

Raster decode_webp(std::string_view /*bytes*/, Reservation& /*reservation*/) {
  throw missing_library("WebP", "libwebp");
}

#endif

}  // namespace dren
