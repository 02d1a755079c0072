// Which values stand for black and white in images of more than 8 bits a sample.

#include <dren/data/codecs/raster.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

double width_of(SampleRange range) { return static_cast<double>(range.white) - range.black; }

/// Outliers are the values that lie outside the bulk by more than its own width. A bulk of one value has none.
bool is_outlier(float value, SampleRange bulk) {
  const double width = width_of(bulk);
  return width > 0 && (value < bulk.black - width || value > bulk.white + width);
}

void widen(SampleRange& range, float value) { range = {std::min(range.black, value), std::max(range.white, value)}; }

float ranked(std::vector<float>& values, size_t rank) {
  std::ranges::nth_element(values, values.begin() + static_cast<int64_t>(rank));
  return values[rank];
}

/// Without the highest and lowest thousandth.
SampleRange middle_of(std::vector<float>& values) {
  const size_t tail = values.size() / 1000;
  return {ranked(values, tail), ranked(values, values.size() - 1 - tail)};
}

/// A no-data value or saturated glare may fill much of an image, but it is one exact value, the lowest or the highest,
/// far from all the others.
void remove_fill_values(std::vector<float>& values) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  SampleRange others = {highest, lowest};
  for (const float value : values) {
    if (value != lowest && value != highest) widen(others, value);
  }
  std::erase_if(values, [&](float value) { return is_outlier(value, others); });
}

/// Calls `use` with each finite colour sample of every `stride`th pixel, unless it is transparent or marked as missing.
template <class Use>
void for_each_sample(const Raster& raster, int64_t stride, const Use& use) {
  const int colours = static_cast<int>(raster.colour);
  std::visit(
      [&](const auto& samples) {
        for (size_t at = 0; at < samples.size(); at += stride * raster.channels) {
          if (raster.alpha != Raster::Alpha::none && samples[at + colours] == 0) continue;
          for (int c = 0; c < colours; ++c) {
            if (const float sample = samples[at + c]; std::isfinite(sample) && sample != raster.no_data) use(sample);
          }
        }
      },
      raster.samples);
}

/// Floats follow no standard, but nearly all keep to one of three conventions.
std::optional<SampleRange> conventional_range(SampleRange occupied) {
  for (const float white : {1.F, 255.F, 65535.F}) {
    if (occupied.black >= -white / 4 && occupied.white <= 2 * white) return SampleRange{0, white};
  }
  return std::nullopt;
}

}  // namespace

ImageSummary summarise_samples(const Raster& raster) {
  std::vector<float> some;
  for_each_sample(raster, raster.width * raster.height / 100'000 | 1, [&](float sample) { some.push_back(sample); });
  ImageSummary summary;
  SampleRange range;
  if (!some.empty()) {
    remove_fill_values(some);
    summary.median = ranked(some, some.size() / 2);
    const SampleRange bulk = range = middle_of(some);
    for_each_sample(raster, 1, [&](float sample) {
      if (!is_outlier(sample, bulk)) widen(range, sample);
    });
  }
  summary.range = range;
  summary.default_range = raster.type_range ? raster.type_range : conventional_range(range);
  return summary;
}

std::optional<SampleRange> common_range(std::span<const ImageSummary> images) {
  // An image of one value, such as a tile with no data, counts only if all are like it.
  const auto varies = [](const ImageSummary& image) { return image.range && width_of(*image.range) > 0; };
  const bool any_varies = std::ranges::any_of(images, varies);
  std::vector<float> blacks;
  std::vector<float> whites;
  for (const ImageSummary& image : images) {
    if (!image.range || (any_varies && !varies(image))) continue;
    blacks.push_back(image.range->black);
    whites.push_back(image.range->white);
  }
  if (blacks.empty()) return std::nullopt;

  // More than a twentieth of the images at one end would be a bright or dark kind, and no accident.
  const size_t few = blacks.size() < 3 ? 0 : (blacks.size() + 19) / 20;
  const SampleRange bulk = {ranked(blacks, few), ranked(whites, whites.size() - 1 - few)};
  SampleRange range = bulk;
  for (const std::vector<float>* ends : {&blacks, &whites}) {
    for (const float end : *ends) {
      if (!is_outlier(end, bulk)) widen(range, end);
    }
  }
  return width_of(range) > 0 ? std::optional(range) : std::nullopt;
}

void require_contrast(const ImageSummary& image, const std::optional<SampleRange>& range, float least_span) {
  if (!image.range) return;
  const std::optional<SampleRange> used = range ? range : image.default_range;
  const auto refuse = [&](const auto&... cause) {
    throw InputError(text("its samples run from ", image.range->black, " to ", image.range->white, ", ", cause...,
                          "; give the values for black and white with --range LOW,HIGH"));
  };
  if (!used) return refuse("and a model trained on 8-bit images has no range to read them by");
  // 12-bit samples in a 16-bit range fill a sixteenth of it. An image of one value has no contrast to lose.
  const double width = width_of(*used);
  const bool squeezed = width_of(*image.range) < std::min(width / 12, least_span / 2.);
  const bool clipped = image.median < used->black - width / 4 || image.median > used->white + width / 4;
  if (width_of(*image.range) > 0 && (squeezed || clipped)) {
    refuse("so the model's range of ", used->black, " to ", used->white, " would turn it nearly flat");
  }
}

}  // namespace dren
