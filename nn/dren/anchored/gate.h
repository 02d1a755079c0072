#pragma once

#include <dren/nn/dren/recipe.h>
#include <dren/nn/layers.h>

namespace dren {

/// The classifier that decides each sample's class at full width, before the map draws it.
///
/// It is linear in the standardised features x and in random features |r x| (Rahimi and Recht, 2007), for fixed random
/// directions r among the first principal axes. These let it curve its boundaries, which helps on textures and harms
/// elsewhere, so cross-validation decides how much they count.
class Gate : public Module {
 public:
  Gate(const Scope& scope, const FeatureShape& shape, int64_t classes);

  /// What cross-validation showed.
  struct HeldOutResults {
    /// The logits of any rows of the features, from a gate that had seen nothing of their group but is as sure as the
    /// final one; and from one that had only not seen the row itself.
    OfRows by_group, by_sample;
    float accuracy = NAN;
    float skill = 0;  ///< See CrossValidation.
  };

  /// Learns from every held view of `labelled`.
  HeldOutResults fit(const FeatureSet& features, const Examples& labelled, uint64_t seed,
                     const Progress& progress) const;

  /// Calibrated logits, N x classes.
  Tensor operator()(const Tensor& pooled) const { return classify_(with_random_features(pooled)); }

 private:
  void fit_inputs(const FeatureSet& features, const Examples& examples, uint64_t seed) const;
  Tensor random_features(const Tensor& x) const;
  Tensor with_random_features(const Tensor& pooled) const;

  Standardiser standardise_;
  Tensor axes_, directions_;
  Standardiser standardise_random_;
  Linear classify_;
};

}  // namespace dren
