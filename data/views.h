#pragma once

// The square pictures that a trunk sees of an image.

#include <dren/data/image.h>
#include <dren/engine/random.h>

#include <array>
#include <span>

namespace dren {

/// How an image becomes square: by losing its edges, as in the paper, or by being squeezed whole.
enum class Fit { crop, whole };

/// All that decides a view, besides the file and the random draw.
struct Preprocessing {
  int64_t size = 224;
  Fit fit = Fit::crop;
  std::optional<SampleRange> range;  ///< See common_range().
  /// Lets a JPEG several times larger than the view be decoded at a reduced size, which halves the time and moves the
  /// view by less than one level on average.
  bool draft = false;
  std::vector<int> bands;  ///< See DecodeOptions.

  /// For with_image() and decode_image().
  DecodeOptions decoding() const;
};

/// The shorter side goes to 8/7 of the size (256 for 224) and the centre is cut out; or the whole image is squeezed.
Image test_view(const Image& image, const Preprocessing& preprocessing);

/// After the same first resize: a random window of 80-100% of the area and an aspect of 3/4 to 4/3, resized to a square
/// and mirrored half of the time.
Image training_view(const Image& image, const Preprocessing& preprocessing, Random random);

/// Writes a view as a trunk's input, height x width x 3, with each colour's mean and deviation taken out. They are on a
/// scale of 0 to 1, and by default ImageNet's.
void normalise(const Image& view, std::span<float> input, std::array<float, 3> mean = {0.485F, 0.456F, 0.406F},
               std::array<float, 3> deviation = {0.229F, 0.224F, 0.225F});

/// The centre square of an image as a small JPEG.
std::string thumbnail_jpeg(const Image& image, int side = 96, int quality = 65);

}  // namespace dren
