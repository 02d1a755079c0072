#include <dren/engine/ops.h>
#include <dren/nn/dren/paper/network.h>

#include <algorithm>

namespace dren {
namespace {

std::optional<HistRes> make_histres(const Scope& scope, const FeatureShape& shape, const Settings& settings) {
  if (!settings.histogram) return std::nullopt;
  require(!shape.map.empty(), "--histogram: it needs images, and a feature table has none");
  const Window window = {settings.histogram_window, settings.histogram_stride, settings.histogram_padding};
  require(shape.map[0] + 2 * window.padding >= window.size, "--histogram-window: ", window.size, " is wider than the ",
          shape.map[0], " x ", shape.map[1], " map that --size ", settings.size, " gives");
  return HistRes(scope, shape.map, settings.pooled_half ? shape.pooled : 0,
                 {settings.bins, window, settings.normalise_bins, settings.sum_votes});
}

}  // namespace

PaperNetwork::PaperNetwork(const Scope& scope, const FeatureShape& shape, int64_t classes, const Settings& settings)
    : Module(scope),
      histres_(make_histres(scope / "histres", shape, settings)),
      classifier_(scope / "classifier", settings.encoder ? settings.dim : width(shape), std::max<int64_t>(classes, 1)) {
  if (settings.encoder) encoder_.emplace(scope / "encoder", width(shape), settings.dim);
  if (shape.scaling != Scaling::activations) {
    input_mean_ = scope.buffer("table_mean", {shape.pooled}, all_equal_to(0));
    input_deviation_ = scope.buffer("table_deviation", {}, all_equal_to(1));
  }
}

PaperNetwork::Outputs PaperNetwork::operator()(const Features& inputs) const {
  Tensor features = inputs.pooled;
  if (input_mean_.defined()) features = (features - input_mean_) / input_deviation_;
  if (histres_) features = (*histres_)(inputs.map, inputs.pooled);
  const Tensor z = encoder_ ? (*encoder_)(features) : features;
  return {features, z, classifier_(z)};
}

void PaperNetwork::fit_input(const FeatureSet& features, Rows rows) const {
  if (!input_mean_.defined()) return;
  const Tensor x = features.pooled(rows);
  const Tensor centre = mean(x, 0);
  const float deviation = mean(abs(x - centre)).item();
  input_mean_.assign(centre);
  input_deviation_.assign(Tensor::full({}, deviation > 0 ? deviation : 1));
}

}  // namespace dren
