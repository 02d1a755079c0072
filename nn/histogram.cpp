#include <dren/engine/ops.h>
#include <dren/nn/histogram.h>

#include <algorithm>

namespace dren {
namespace {

HistogramOptions checked(const HistogramOptions& options) {
  const auto& [size, stride, padding] = options.window;
  require(options.bins >= 1, "histogram: it needs at least one bin, not ", options.bins);
  require(size >= 1 && stride >= 1, "histogram: the window's size and stride must be at least 1");
  require(padding >= 0 && 2 * padding <= size, "histogram: the padding must be between 0 and half the window");
  return options;
}

int64_t reduced_channels(const Shape& map_shape, const HistogramOptions& options) {
  require(map_shape.rank() == 3, "histogram: the map's shape ", map_shape, " is not height x width x channels");
  const Window window = checked(options).window;
  require(std::min(map_shape[0], map_shape[1]) + 2 * window.padding >= window.size, "histogram: a window of ",
          window.size, " does not fit a map of ", map_shape[0], " x ", map_shape[1],
          "; use larger images or a smaller window");
  return std::max<int64_t>(1, map_shape[2] / 4 / options.bins);
}

}  // namespace

Histogram::Histogram(const Scope& scope, int64_t channels, const HistogramOptions& options)
    : Module(scope),
      options(checked(options)),
      centres(scope.parameter("centres", {channels, options.bins}, uniform_within(1))),
      widths(scope.parameter("widths", {channels, options.bins}, uniform_within(1))) {}

Tensor Histogram::operator()(const Tensor& map) const {
  const Tensor votes = soft_bins(map, centres, widths, options.normalise_bins);
  Tensor histograms = average_pool(votes, options.window);
  if (options.sum_votes) histograms = histograms * static_cast<double>(options.window.size * options.window.size);
  return reshape(permute(histograms, {0, 3, 1, 2}), {map.size(0), -1});
}

HistRes::HistRes(const Scope& scope, const Shape& map_shape, int64_t average_channels, const HistogramOptions& options)
    : Module(scope),
      reduce_(scope / "reduce", map_shape.empty() ? 0 : map_shape.back(), reduced_channels(map_shape, options)),
      histogram_(scope / "histogram", reduce_.weight.size(-1), options),
      width_(average_channels + histogram_.centres.count() * options.window.out_side(map_shape[0]) *
                                    options.window.out_side(map_shape[1])) {
  if (average_channels > 0) pool_norm_.emplace(scope / "pool_norm", average_channels);
}

Tensor HistRes::operator()(const Tensor& map, const Tensor& average) const {
  Tensor histograms = histogram_(reduce_(map));
  if (!pool_norm_) return histograms;
  return concatenate({(*pool_norm_)(average.defined() ? average : global_average(map)), histograms}, 1);
}

}  // namespace dren
