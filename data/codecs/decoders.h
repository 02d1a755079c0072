#pragma once

// One decoder for each format. Each makes its reservation before it allocates, and throws InputError with the cause.

#include <dren/data/codecs/raster.h>

namespace dren {

/// The memory that all threads together may hold in decoded images. One image that needs more has it all to itself.
constexpr int64_t decoding_budget = int64_t{512} << 20;

struct TooManyPixels : InputError {
  using InputError::InputError;
};

/// One image's share of the decoding budget, which goes back when the object dies.
class Reservation {
 public:
  Reservation() = default;
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  /// A decoder calls this once, when it has read the header and allocated nothing. It throws TooManyPixels past the
  /// pixel limit, and otherwise waits until the budget allows it.
  void make(int64_t width, int64_t height, int64_t bytes_per_pixel);

 private:
  int64_t bytes_ = 0;
};

Raster decode_png(std::string_view bytes, Reservation& reservation);
Raster decode_bmp(std::string_view bytes, Reservation& reservation);
Raster decode_pnm(std::string_view bytes, Reservation& reservation);
Raster decode_webp(std::string_view bytes, Reservation& reservation);
/// For `bands` and `enough_side`, see DecodeOptions.
Raster decode_tiff(std::string_view bytes, Reservation& reservation, std::span<const int> bands);
Raster decode_npy(std::string_view bytes, Reservation& reservation, std::span<const int> bands);
Raster decode_jpeg(std::string_view bytes, Reservation& reservation, int64_t enough_side);

/// Hands a file that its own decoder has checked to stb_image. `channels` is 0 to keep the file's.
Raster decode_with_stb(std::string_view bytes, int64_t pixels, int channels = 0);

/// Whether a zlib stream inflates, to at most `most_bytes`, and has the right checksum.
bool is_sound_zlib(std::string_view stream, int64_t most_bytes);

/// The pixels of a JPEG file that decode_jpeg() has checked, at 1 / `reduction` of their size.
Raster decode_with_libjpeg(std::string_view bytes, int reduction);

/// Two bytes of ones in a JPEG's coded data. They are rare in a sound file, and the code that no table has is all ones.
constexpr std::string_view jpeg_run_of_ones("\xff\0\xff\0", 4);

/// The refusal for a file that holds more than one image.
inline InputError several_images(std::string_view what) {
  return InputError(text("it holds several ", what, ", and dren will not pick one; save each as a file of its own"));
}

/// The refusal for a format whose library this build lacks.
inline InputError missing_library(std::string_view format, std::string_view library) {
  return InputError(text("a ", format, " file, but dren was built without ", library, "; install it and build again"));
}

}  // namespace dren
