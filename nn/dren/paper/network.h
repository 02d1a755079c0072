#pragma once

#include <dren/nn/dren/features.h>
#include <dren/nn/dren/settings.h>
#include <dren/nn/histogram.h>

#include <optional>

namespace dren {

/// The paper's layers after the trunk: features X (the global average, or HistRes), the encoder that makes Z, and a
/// linear classifier.
class PaperNetwork : public Module {
 public:
  struct Outputs {
    Tensor features, z, logits;
  };

  PaperNetwork(const Scope& scope, const FeatureShape& shape, int64_t classes, const Settings& settings);

  Outputs operator()(const Features& inputs) const;

  /// The first weights and the rate suit a ResNet's activations. Other features may have any offset and scale, so this
  /// sets the shift and the one divisor that bring `rows` to unit size, and leave their neighbourhoods as they are.
  void fit_input(const FeatureSet& features, Rows rows) const;

 private:
  int64_t width(const FeatureShape& shape) const { return histres_ ? histres_->width() : shape.pooled; }

  Tensor input_mean_, input_deviation_;
  std::optional<HistRes> histres_;
  std::optional<Encoder> encoder_;
  Linear classifier_;
};

}  // namespace dren
