#pragma once

#include <dren/nn/dren/recipe.h>

namespace dren {

/// How unlike the known samples another is, from 0 to 1. Any thread may call it.
///
/// It is 1 - likeness (3 + confidence) / 4. Likeness is the mean cosine to the three nearest reference points, and
/// confidence is the largest of the head's probabilities.
class Novelty {
 public:
  /// Of samples like those it was fitted to, this share is past the threshold.
  static constexpr double unknown_share = 0.05;

  struct Training {
    Examples examples;  ///< If any has a label, only those that have one are known.
    /// For each example, from a head that had not seen it, and from one that had not seen its group. Without these,
    /// confidence plays no part.
    std::vector<float> confidence, confidence_without_group;
    /// The examples before this one shaped the features themselves, so they would set too low a threshold.
    int64_t first_unseen = 0;
  };
  struct Fitted;

  static Fitted fit(const FeatureSet& features, const Training& training, uint64_t seed, Backend& backend,
                    const Progress& progress = {});
  Novelty(const NamedTensors& state, const FeatureShape& shape, Backend& backend);
  /// Adds what a state of format version 1 lacks, with the values that leave its scores as they were.
  static void upgrade_version_1(NamedTensors& state);

  /// One score for each row of `pooled`. `probabilities` may be absent.
  Tensor operator()(const Tensor& pooled, const Tensor& probabilities) const;

  /// One in twenty samples was above it when their groups were held out. A model of version 1 has none.
  std::optional<float> threshold() const;

  /// The places, with each sample moved out of its class as far as its score is above the usual.
  Tensor moved_out(const Placement& placed, const Tensor& scores) const;

  NamedTensors state() const { return tensors_.state(); }

 private:
  Novelty(const Scope& scope, const FeatureShape& shape, int64_t references);

  /// Fits all that likeness() needs.
  static Novelty of_known(const FeatureSet& features, const Examples& known, const NamedTensors& standardiser,
                          uint64_t seed, Backend& backend);
  Tensor likeness(const Tensor& pooled) const;
  Tensor score(const Tensor& likeness, const Tensor& confidence) const;

  Module tensors_;
  Standardiser standardise_;
  Tensor axes_;        ///< Principal axes, which keep the model small at no cost in AUROC.
  Tensor whitening_;   ///< So that what varies within a class anyway counts for less.
  Tensor references_;  ///< Whitened, and each of length 1 together with its lift.
  /// One more coordinate, the same for all samples. Among few columns it makes the cosine fall with distance; among
  /// many it is too small to matter.
  Tensor lift_;
  Tensor exponent_;  ///< Of the likeness, which for few columns would otherwise always be near 1.
  Tensor confidence_weight_;
  Tensor median_, threshold_;  ///< Of the held-out samples' scores.
};

struct Novelty::Fitted {
  Novelty novelty;
  std::vector<float> scores;  ///< Of each example, when it does not vouch for itself.
};

}  // namespace dren
