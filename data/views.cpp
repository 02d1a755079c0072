#include <dren/data/resize.h>
#include <dren/data/views.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace dren {
namespace {

struct Size {
  int64_t width;
  int64_t height;
};

/// 256 for 224.
int64_t with_margin(int64_t size) { return (8 * size + 3) / 7; }

/// The longer side is rounded down, as in torchvision.
Size with_shorter_side(const Image& image, int64_t side) {
  const int64_t shorter = std::max<int64_t>(std::min(image.width, image.height), 1);
  return {side * image.width / shorter, side * image.height / shorter};
}

/// torchvision centres with Python's round(), which takes a half to the even side, as lrint does.
Image centre_square(const Image& image, int64_t shorter_side, int64_t size) {
  const auto [width, height] = with_shorter_side(image, shorter_side);
  return resize(image, width, height,
                {std::lrint((width - size) / 2.0), std::lrint((height - size) / 2.0), size, size});
}

/// torchvision's RandomResizedCrop: ten tries, and then the largest centred window of an allowed aspect.
Region random_window(Size whole, Random& random) {
  constexpr double widest = 4.0 / 3;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = random.uniform(0.8, 1) * whole.width * whole.height;
    const double aspect = std::pow(widest, random.uniform(-1, 1));
    const int64_t width = std::lrint(std::sqrt(area * aspect));
    const int64_t height = std::lrint(std::sqrt(area / aspect));
    if (width <= whole.width && height <= whole.height) {
      return {random.below(whole.width - width + 1), random.below(whole.height - height + 1), width, height};
    }
  }
  const int64_t width = std::min<int64_t>(whole.width, std::lrint(whole.height * widest));
  const int64_t height = std::min<int64_t>(whole.height, std::lrint(whole.width * widest));
  return {(whole.width - width) / 2, (whole.height - height) / 2, width, height};
}

void mirror(Image& image) {
  for (int64_t y = 0; y < image.height; ++y) {
    for (int64_t x = 0; x < image.width / 2; ++x) {
      std::swap_ranges(image.pixel(x, y), image.pixel(x + 1, y), image.pixel(image.width - 1 - x, y));
    }
  }
}

}  // namespace

DecodeOptions Preprocessing::decoding() const {
  return {range, draft ? std::max(2 * with_margin(size), summary_side) : 0, bands};
}

Image test_view(const Image& image, const Preprocessing& preprocessing) {
  const int64_t size = preprocessing.size;
  return preprocessing.fit == Fit::whole ? resize(image, size, size) : centre_square(image, with_margin(size), size);
}

Image training_view(const Image& image, const Preprocessing& preprocessing, Random random) {
  const int64_t side = with_margin(preprocessing.size);
  const Size first = preprocessing.fit == Fit::whole ? Size{side, side} : with_shorter_side(image, side);
  const Image window = resize(image, first.width, first.height, random_window(first, random));
  Image view = resize(window, preprocessing.size, preprocessing.size);
  if (random.below(2) == 1) mirror(view);
  return view;
}

void normalise(const Image& view, std::span<float> input, std::array<float, 3> mean, std::array<float, 3> deviation) {
  require(input.size() == view.rgb.size(), "normalise: ", view.rgb.size(), " samples for ", input.size(), " inputs");
  std::array<std::array<float, 256>, 3> normalised_levels{};
  for (int c = 0; c < 3; ++c) {
    for (int level = 0; level < 256; ++level) normalised_levels[c][level] = (level / 255.F - mean[c]) / deviation[c];
  }
  const uint8_t* levels = view.rgb.data();
  for (size_t at = 0; at < input.size(); at += 3) {
    for (int c = 0; c < 3; ++c) input[at + c] = normalised_levels[c][levels[at + c]];
  }
}

std::string thumbnail_jpeg(const Image& image, int side, int quality) {
  return encode_jpeg(centre_square(image, side, side), quality);
}

}  // namespace dren
