#pragma once

#include <dren/nn/dren/recipe.h>

namespace dren {

/// The core of each class on the map, from which position comes to show doubt.
class Cores : public Module {
 public:
  Cores(const Scope& scope, int64_t classes, int64_t dim);

  /// From the places `z` of the training samples, and the classes that they are drawn in. The more `skill` the gate
  /// has, the farther apart it sets the cores.
  void fit(const Tensor& z, const std::vector<int32_t>& classes, float skill) const;

  /// Moves each place with its core, and toward the runner-up's core as far as `logits` are in doubt between the two.
  /// It leaves the probabilities absent.
  Placement operator()(const Tensor& z, const Tensor& logits) const;

 private:
  Tensor medians_;  ///< Of each class's places, as they were fitted.
  Tensor cores_;    ///< Where those are moved to.
  Tensor radii_;    ///< The median distance from them.
  Tensor gaps_;     ///< From each core to the nearest other.
};

}  // namespace dren
