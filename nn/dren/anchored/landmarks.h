#pragma once

#include <dren/nn/module.h>
#include <dren/nn/rows.h>

namespace dren {

/// Training samples with their places on the map. A network that has learned from a few thousand samples draws a new
/// one between their clusters as often as in one, so landmarks move it in among the samples that are most like it.
class Landmarks : public Module {
 public:
  /// Fewer would only draw a small map together.
  static constexpr int64_t fewest = 20;

  /// Each landmark is the mean of a row of `components` and its `samples_each` - 1 nearest of the same anchor.
  Landmarks(const Tensor& components, const Tensor& places, const std::vector<int32_t>& anchors, int64_t samples_each);
  Landmarks(const NamedTensors& state, Backend& backend);

  /// The densest spot among `z` and the places of the nearest landmarks of the same anchor.
  Tensor operator()(const Tensor& components, const std::vector<int32_t>& anchor_of, const Tensor& z) const;

 private:
  Landmarks(const Scope& scope, const Shape& components, const Shape& places);

  Tensor components_, places_, anchors_;
};

}  // namespace dren
