#pragma once

// What every decoder gives: a file's samples as they are stored, from which raster.cpp alone makes an Image.

#include <dren/data/image.h>

#include <variant>

namespace dren {

struct Raster {
  enum class Colour { grey = 1, rgb = 3, cmyk = 4 };  ///< The value is the number of channels.
  enum class Alpha { none, straight, premultiplied };

  int64_t width = 0;
  int64_t height = 0;
  int channels = 3;  ///< The colours, then alpha or any other bands.
  Colour colour = Colour::rgb;
  Alpha alpha = Alpha::none;
  /// Pixel after pixel. Bytes span 0-255.
  std::variant<std::vector<uint8_t>, std::vector<uint16_t>, std::vector<float>> samples;
  /// What the file's type can hold. Floats have no such thing.
  std::optional<SampleRange> type_range = SampleRange{0, 255};
  std::optional<float> no_data;  ///< The value that the file says stands for a missing measurement.
  int orientation = 1;           ///< As EXIF numbers it.

  /// A raster, yet without samples, of grey, grey and alpha, RGB or RGBA.
  static Raster with_channels(int64_t width, int64_t height, int channels);
  bool deep() const { return samples.index() != 0; }
};

/// The orientation, 1 to 8, in an EXIF block. It is 1, upright, if there is none or the block is damaged.
int exif_orientation(std::string_view block);

/// Turns and mirrors stored pixels as their orientation asks.
Image upright(Image stored, int orientation);

/// Upright RGB on white. `range` applies to deep rasters.
Image to_image(Raster raster, const std::optional<SampleRange>& range);

/// The one or three `bands`, counted from 1, as grey or RGB. With none it changes nothing.
Raster select_bands(Raster raster, std::span<const int> bands);

/// Throws InputError, advising --bands, if a raster holds more than colours and their transparency.
void require_no_band_is_lost(const Raster& raster);

/// All of a deep raster's summary but its hash. Stray samples are left out, such as hot pixels and a no-data value.
ImageSummary summarise_samples(const Raster& raster);

}  // namespace dren
