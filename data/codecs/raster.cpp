#include <dren/data/codecs/raster.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace dren {
namespace {

/// Maps a range to 0-255, rounding and clipping. Not-a-number becomes 0.
class Levels {
 public:
  explicit Levels(SampleRange range)
      : black_(range.black), scale_(255 / (static_cast<double>(range.white) - range.black)) {}

  int operator()(uint8_t sample) const { return sample; }
  int operator()(auto sample) const {
    const double level = (sample - black_) * scale_ + 0.5;
    return level > 0 ? static_cast<int>(std::min(level, 255.0)) : 0;
  }

 private:
  double black_;
  double scale_;
};

SampleRange default_range(const Raster& raster) {
  if (raster.type_range) return *raster.type_range;
  const ImageSummary summary = summarise_samples(raster);
  if (!summary.default_range) require_contrast(summary, std::nullopt);
  return summary.default_range.value_or(SampleRange());
}

/// The product of two levels, each of which stands for a share of 255.
int times(int level, int other) { return (level * other + 127) / 255; }

template <class Sample>
void convert(const Raster& raster, const std::vector<Sample>& samples, Levels level, Image& image) {
  const Levels opacity(raster.type_range.value_or(SampleRange{0, 1}));
  const int colours = static_cast<int>(raster.colour);
  const int step = raster.colour == Raster::Colour::grey ? 0 : 1;
  uint8_t* out = image.rgb.data();
  for (size_t at = 0; at < samples.size(); at += raster.channels) {
    const Sample* pixel = &samples[at];
    std::array<int, 3> rgb = {level(pixel[0]), level(pixel[step]), level(pixel[2 * step])};
    if (raster.colour == Raster::Colour::cmyk) {
      const int paper = 255 - level(pixel[3]);
      for (int& value : rgb) value = paper - times(value, paper);
    }
    if (raster.alpha != Raster::Alpha::none) {
      const int alpha = opacity(pixel[colours]);
      for (int& value : rgb) {
        if (raster.alpha == Raster::Alpha::premultiplied && alpha > 0) value = std::min(255 * value / alpha, 255);
        value = times(value, alpha) + 255 - alpha;
      }
    }
    for (const int value : rgb) *out++ = static_cast<uint8_t>(value);
  }
}

/// Whether the one band after the colours is padding or transparency. Writers also tag a measurement, such as near
/// infrared, as alpha, but that is hardly ever opaque.
template <class Sample>
bool is_padding_or_alpha(const Raster& raster, const std::vector<Sample>& samples) {
  const int colours = raster.channels - 1;
  const double white = raster.type_range ? raster.type_range->white : 1;
  int64_t visible = 0;
  int64_t opaque = 0;
  double lowest = INFINITY;  // Of the visible pixels.
  double highest = 0;
  bool constant = true;
  bool within_alpha = true;  // As premultiplied colours are.
  for (size_t at = 0; at < samples.size(); at += raster.channels) {
    const Sample alpha = samples[at + colours];
    constant = constant && alpha == samples[colours];
    for (int c = 0; c < colours; ++c) within_alpha = within_alpha && samples[at + c] <= alpha;
    if (alpha == 0) continue;
    ++visible;
    opaque += alpha >= 0.99 * white && alpha <= white;
    lowest = std::min<double>(lowest, alpha);
    highest = std::max<double>(highest, alpha);
  }
  if (raster.alpha == Raster::Alpha::none) return constant;
  if (raster.alpha == Raster::Alpha::premultiplied && within_alpha) return true;
  // An empty tile is clear all over, and holds no picture.
  if (visible == 0) return std::equal(samples.begin() + raster.channels, samples.end(), samples.begin());
  return 100 * opaque >= visible || (lowest == highest && 2 * highest >= white);
}

}  // namespace

Raster Raster::with_channels(int64_t width, int64_t height, int channels) {
  return {width, height, channels, channels < 3 ? Colour::grey : Colour::rgb,
          channels % 2 == 0 ? Alpha::straight : Alpha::none};
}

Raster select_bands(Raster raster, std::span<const int> bands) {
  if (bands.empty()) return raster;
  require(bands.size() == 1 || bands.size() == 3, "--bands takes one band or three");
  for (const int band : bands) {
    require(band >= 1 && band <= raster.channels, "--bands asks for band ", band, ", and it has ", raster.channels);
  }
  const auto select = [&]<class Sample>(std::vector<Sample>& samples) {
    std::vector<Sample> selected;
    selected.reserve(raster.width * raster.height * bands.size());
    for (size_t at = 0; at < samples.size(); at += raster.channels) {
      for (const int band : bands) selected.push_back(samples[at + band - 1]);
    }
    samples = std::move(selected);
  };
  std::visit(select, raster.samples);
  raster.channels = static_cast<int>(bands.size());
  raster.colour = bands.size() == 1 ? Raster::Colour::grey : Raster::Colour::rgb;
  raster.alpha = Raster::Alpha::none;
  return raster;
}

void require_no_band_is_lost(const Raster& raster) {
  const int extra = raster.channels - static_cast<int>(raster.colour);
  if (extra == 0 && raster.alpha == Raster::Alpha::none) return;
  constexpr const char* advice = "; choose one or three with --bands, such as --bands 1,2,3";
  require(extra == 1 && (raster.alpha != Raster::Alpha::none || raster.colour == Raster::Colour::rgb), "it has ",
          raster.channels, " bands that are not grey, RGB or CMYK with alpha", advice);
  require(std::visit([&](const auto& samples) { return is_padding_or_alpha(raster, samples); }, raster.samples),
          "the last of its ", raster.channels, " bands ",
          raster.alpha == Raster::Alpha::none ? "is unspecified" : "is tagged as alpha but is hardly ever opaque",
          advice);
}

Image to_image(Raster raster, const std::optional<SampleRange>& range) {
  Image image{raster.width, raster.height};
  if (!raster.deep() && raster.channels == 3 && raster.colour == Raster::Colour::rgb) {
    image.rgb = std::get<0>(std::move(raster.samples));
  } else {
    // CMYK samples are amounts of ink, so a range of light does not apply to them.
    const Levels level(range && raster.colour != Raster::Colour::cmyk ? *range : default_range(raster));
    image = Image::black(raster.width, raster.height);
    std::visit([&](const auto& samples) { convert(raster, samples, level, image); }, raster.samples);
    raster.samples = {};
  }
  return upright(std::move(image), raster.orientation);
}

}  // namespace dren
