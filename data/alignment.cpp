#include <dren/data/alignment.h>
#include <dren/data/image.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace dren {
namespace {

constexpr double pi = std::numbers::pi;
constexpr int fine_side = 96;
constexpr int reduction = 3;
constexpr int coarse_side = fine_side / reduction;
constexpr int coarse_margin = 4;  ///< The largest shift, an eighth of the side.

/// A square of grey values.
template <int side, class Value = int16_t>
struct Plane : std::array<Value, size_t{side} * side> {
  Value& at(int x, int y) { return (*this)[y * side + x]; }
  const Value& at(int x, int y) const { return (*this)[y * side + x]; }
};
using Grey = Plane<fine_side, float>;

/// The mean of the square that reaches `radius` pixels around each, with the edges repeated.
template <int radius>
Grey blurred(const Grey& grey) {
  Grey result{};
  for (int y = 0; y < fine_side; ++y) {
    std::array<float, fine_side + 2 * radius> columns{};
    for (int dy = -radius; dy <= radius; ++dy) {
      const float* row = &grey.at(0, std::clamp(y + dy, 0, fine_side - 1));
      for (int x = 0; x < fine_side; ++x) columns[radius + x] += row[x] * (1.F / ((2 * radius + 1) * (2 * radius + 1)));
    }
    std::fill_n(columns.begin(), radius, columns[radius]);
    std::fill_n(columns.rbegin(), radius, columns[radius + fine_side - 1]);
    for (int x = 0; x < fine_side; ++x)
      result.at(x, y) = std::accumulate(&columns[x], &columns[x + 2 * radius] + 1, 0.F);
  }
  return result;
}

/// What is left of a picture without its lighting and its finest noise, at two sizes.
struct Detail {
  Plane<fine_side> fine{};
  Plane<coarse_side> coarse{};
  std::array<int, 3> colour{};  ///< The sum of each channel.

  explicit Detail(const std::string& thumbnail) {
    const Image image = decode_image(thumbnail, {});
    require(image.width == fine_side && image.height == fine_side, "find_near_copies: a thumbnail is not ", fine_side,
            " pixels square");
    Grey grey{};
    for (size_t i = 0; i < grey.size(); ++i) {
      const uint8_t* rgb = &image.rgb[3 * i];
      grey[i] = static_cast<float>(77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) / 256;
      for (int c = 0; c < 3; ++c) colour[c] += rgb[c];
    }
    grey = blurred<1>(grey);
    std::ranges::transform(grey, blurred<4>(grey), grey.begin(), std::minus());
    // Contrast is evened out, so that one strong edge cannot outweigh the rest. Noise of a few levels stays faint.
    Grey contrast{};
    std::ranges::transform(grey, contrast.begin(), [](float value) { return std::abs(value) + 3; });
    std::ranges::transform(grey, blurred<4>(contrast), grey.begin(), std::divides());
    // Sums of products of these levels fit in 32 bits.
    const auto level = [](float value) { return static_cast<int16_t>(std::min(std::max(64 * value, -255.F), 255.F)); };
    std::ranges::transform(grey, fine.begin(), level);
    grey = blurred<2>(grey);  // Or fine stripes would alias.
    for (int y = 0; y < coarse_side; ++y) {
      for (int x = 0; x < coarse_side; ++x) coarse.at(x, y) = level(grey.at(reduction * x + 1, reduction * y + 1));
    }
  }
};

constexpr int64_t rings = spectrum_rings;
constexpr int64_t angles = 48;  ///< In half a turn, after which the magnitudes repeat.
constexpr int64_t harmonics = spectrum_harmonics;

/// Takes a row of coarse pixels to the real and imaginary parts of its transform, at each ring and angle.
Tensor polar_waves() {
  std::vector<float> waves;
  for (int row = 0; row < coarse_side; ++row) {
    for (int column = 0; column < coarse_side; ++column) {
      const double x = (column + 0.5) / coarse_side - 0.5;
      const double y = (row + 0.5) / coarse_side - 0.5;
      const double window = std::max(1 - 4 * (x * x + y * y), 0.);  // Hides what a turn or a shift brings in.
      std::array<std::complex<double>, angles> lowest;
      for (int a = 0; a < angles; ++a)
        lowest[a] = std::polar(1., 2 * pi * (x * std::cos(pi * a / angles) + y * std::sin(pi * a / angles)));
      // Ring r has r + 2 cycles across the picture.
      std::array wave = lowest;
      for (int point = 0; point < rings * angles; ++point) {
        const std::complex value = wave[point % angles] *= lowest[point % angles];
        waves.insert(waves.end(),
                     {static_cast<float>(window * value.real()), static_cast<float>(window * value.imag())});
      }
    }
  }
  return Tensor::from(waves, {int64_t{coarse_side} * coarse_side, 2 * rings * angles});
}

/// Takes one ring to the real and imaginary parts of its Fourier series.
Tensor ring_waves() {
  std::vector<float> waves;
  for (int a = 0; a < angles; ++a) {
    for (int m = 0; m < harmonics; ++m) {
      const std::complex<float> wave(std::polar(1 / std::sqrt(angles), 2 * pi * m * a / angles));
      waves.insert(waves.end(), {wave.real(), wave.imag()});
    }
  }
  return Tensor::from(waves, {angles, 2 * harmonics});
}

/// A way to lay one picture over another, and how well they then agree.
struct Pose {
  bool mirrored = false;
  int degrees = 0;
  int x = 0;  ///< The shift, after mirroring and turning.
  int y = 0;
  float correlation = 0;
};

/// By how much the second picture must turn, up to half a turn, for its spectrum to agree best with the first's.
int best_angle(const Spectrum& first, const Spectrum& second, bool mirrored) {
  std::array<std::complex<float>, harmonics> products{};
  for (size_t i = 0; i < first.size(); ++i)
    products[i % harmonics] += first[i] * (mirrored ? second[i] : std::conj(second[i]));
  const auto agreement = [&](int degrees) {
    const std::complex step = std::polar(1.F, static_cast<float>(degrees * pi / 90));
    std::complex<float> sum;
    for (int m = harmonics - 1; m > 0; --m) sum = (sum + products[m]) * step;
    return sum.real();
  };
  std::array<float, 180> all{};
  for (int degrees = 0; degrees < 180; ++degrees) all[degrees] = agreement(degrees);
  const int best = static_cast<int>(std::ranges::max_element(all) - all.begin());
  const int right_angle = (best + 45) / 90 * 90;
  return std::abs(best - right_angle) <= 1 ? right_angle : best;  // The estimate is no surer than that.
}

/// Mirrored and turned about its centre, with bilinear interpolation. What comes from outside is zero.
template <int side>
Plane<side> turned(const Plane<side>& plane, const Pose& pose) {
  constexpr float centre = (side - 1) / 2.F;
  const auto cosine = static_cast<float>(std::cos(pose.degrees * pi / 180));
  const auto sine = static_cast<float>(std::sin(pose.degrees * pi / 180));
  Plane<side> result{};
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const float u = centre + (pose.mirrored ? -1.F : 1.F) * (cosine * (x - centre) - sine * (y - centre));
      const float v = centre + sine * (x - centre) + cosine * (y - centre);
      if (u < 0 || v < 0 || u >= side - 1 || v >= side - 1) continue;
      const int left = static_cast<int>(u);
      const int top = static_cast<int>(v);
      const auto along = [&](int row) {
        return plane.at(left, row) + (u - left) * (plane.at(left + 1, row) - plane.at(left, row));
      };
      result.at(x, y) = static_cast<int16_t>(along(top) + (v - top) * (along(top + 1) - along(top)));
    }
  }
  return result;
}

/// The sum of the products of two windows, each the size of a plane without its margin.
template <int side>
float product(const int16_t* first, const int16_t* second) {
  constexpr int window = side - 2 * coarse_margin * side / coarse_side;
  int32_t sum = 0;
  for (int y = 0; y < window; ++y) {
    for (int x = 0; x < window; ++x) sum += first[y * side + x] * second[y * side + x];
  }
  return static_cast<float>(sum);
}

/// The pose at the shift, within `radius` of its own, where the middle of the first plane agrees best with the second.
template <int side>
Pose best_shift(const Plane<side>& first, const Plane<side>& unturned, const Pose& start, int radius) {
  constexpr int margin = coarse_margin * side / coarse_side;
  const Plane<side> second = turned(unturned, start);
  const int16_t* middle = &first.at(margin, margin);
  Pose best = {.correlation = -INFINITY};
  for (int y = std::max(start.y - radius, -margin); y <= std::min(start.y + radius, margin); ++y) {
    for (int x = std::max(start.x - radius, -margin); x <= std::min(start.x + radius, margin); ++x) {
      const float sum = product<side>(middle, &second.at(margin + x, margin + y));
      if (sum > best.correlation) best = {start.mirrored, start.degrees, x, y, sum};
    }
  }
  const int16_t* window = &second.at(margin + best.x, margin + best.y);
  best.correlation /= std::sqrt(product<side>(middle, middle) * product<side>(window, window) + 1);
  return best;
}

/// How many independent details a picture has: the share of it that they cover, times how fast they vary. It is about
/// 0.1 for a handwritten digit and above 0.2 for a photograph of a texture.
float richness(const Plane<fine_side>& plane) {
  constexpr int margin = reduction * coarse_margin;
  constexpr int pixels = (fine_side - 2 * margin) * (fine_side - 2 * margin);
  Plane<fine_side> signs{};
  std::ranges::transform(plane, signs.begin(), [](int16_t value) { return value < 0 ? -1 : 1; });
  const int16_t* middle = &plane.at(margin, margin);
  const float energy = product<fine_side>(middle, middle) + 1;
  const float magnitude = product<fine_side>(middle, &signs.at(margin, margin));
  const float with_neighbours = product<fine_side>(middle, middle + 1) + product<fine_side>(middle, middle + fine_side);
  return magnitude * magnitude / (energy * pixels) * (4 - 2 * with_neighbours / energy);
}

}  // namespace

std::vector<Spectrum> spectra_of(std::span<const std::string> thumbnails, const Progress& progress) {
  constexpr int64_t batch = 512;
  constexpr int64_t points = rings * angles;
  const Tensor to_polar = polar_waves();
  const Tensor to_series = ring_waves();
  const int64_t total = std::ssize(thumbnails);
  std::vector<Spectrum> spectra(total);
  for (int64_t first = 0; first < total; first += batch) {
    progress.step("Looking for copies", first, total);
    const int64_t count = std::min(batch, total - first);
    const Tensor pixels = Tensor::empty({count, to_polar.size(0)});
    parallel_for(count, [&](int64_t i) {
      std::ranges::copy(Detail(thumbnails[first + i]).coarse, pixels.data() + i * pixels.size(1));
    });
    const Tensor transforms = matmul(pixels, to_polar);
    const Tensor magnitudes = Tensor::empty({count * rings, angles});
    parallel_for(count, [&](int64_t i) {
      const std::span row(magnitudes.data() + i * points, points);
      const float* parts = transforms.data() + 2 * i * points;
      for (int64_t p = 0; p < points; ++p)
        row[p] = std::sqrt(parts[2 * p] * parts[2 * p] + parts[2 * p + 1] * parts[2 * p + 1]);
      // Roots of shares make a vector of length 1, in which a strong periodic pattern does not drown the rest.
      const float sum = std::accumulate(row.begin(), row.end(), 1e-9F);
      for (float& magnitude : row) magnitude = std::sqrt(magnitude / sum);
    });
    const Tensor series = matmul(magnitudes, to_series);
    std::copy_n(series.data(), series.count(), reinterpret_cast<float*>(&spectra[first]));
  }
  progress.step("Looking for copies", total, total);
  return spectra;
}

bool are_near_copies(const std::string& one, const Spectrum& of_one, const std::string& other,
                     const Spectrum& of_other) {
  const Detail first(one);
  const Detail second(other);
  std::vector<Pose> poses;
  for (const bool mirrored : {false, true}) {
    const int degrees = best_angle(of_one, of_other, mirrored);
    for (const int half_turn : {0, 180})
      poses.push_back(best_shift(first.coarse, second.coarse, {mirrored, degrees + half_turn}, coarse_margin));
  }
  std::ranges::stable_sort(poses, std::greater(), &Pose::correlation);
  const auto mismatch = [&](const Pose& pose) {
    const Pose start = {pose.mirrored, pose.degrees, reduction * pose.x, reduction * pose.y};
    return 1 - best_shift(first.fine, second.fine, start, reduction - 1).correlation;
  };
  const float best = mismatch(poses[0]);
  // Simple shapes agree by chance, so they must agree far more closely than rich pictures.
  if (best > 0.5F || std::sqrt(std::max(best, 0.F)) >= 2 * richness(first.fine)) return false;
  // So do regular patterns, such as stripes, and then they do in a second pose too. Those must be all but equal.
  const auto near = [](int a, int b) { return std::abs(a - b) < 3 * fine_side * fine_side; };
  return 2 * best + 0.005F < mismatch(poses[1]) ||
         (best < 0.02F && std::ranges::equal(first.colour, second.colour, near));
}

}  // namespace dren
