// An array of height x width, or height x width x bands, as other programs hold an image in memory.

#include <dren/data/codecs/decoders.h>
#include <dren/data/npy.h>

namespace dren {

Raster decode_npy(std::string_view bytes, Reservation& reservation, std::span<const int> bands) {
  constexpr int64_t most_bands = 1024;
  const NpyArray array(bytes);
  const std::vector<int64_t>& shape = array.shape();
  require(shape.size() == 2 || shape.size() == 3,
          "an image has the axes height, width and perhaps bands, but this has ", shape.size());
  const int64_t channels = shape.size() == 3 ? shape[2] : 1;
  require(channels >= 1 && channels <= (bands.empty() ? 4 : most_bands), "its last axis has ", channels,
          " bands; move the colours to that axis, or choose one band or three with --bands");
  reservation.make(shape[1], shape[0], 4 * channels + 3);
  Raster raster = Raster::with_channels(shape[1], shape[0], static_cast<int>(channels));
  if (array.holds<uint8_t>()) {
    raster.samples = array.elements<uint8_t>();
  } else if (array.holds<uint16_t>()) {
    raster.samples = array.elements<uint16_t>();
    raster.type_range = {0, 65535};
  } else {
    raster.samples = array.numbers();
    raster.type_range.reset();
  }
  raster = select_bands(std::move(raster), bands);
  require_no_band_is_lost(raster);
  return raster;
}

}  // namespace dren
