#pragma once

#include <dren/nn/dren/recipe.h>
#include <dren/nn/layers.h>

namespace dren {

/// Draws a sample beside one of several anchors: z = a_c + o_c(x). The anchors a_c are learned points, and one small
/// network gives the offsets o_c from the principal components of x. With a single anchor this is parametric t-SNE.
class AnchorMap : public Module {
 public:
  /// What the map learns from: a row for each sample.
  struct Samples {
    OfRows features;              ///< Those that P is taken from, on the host.
    std::vector<int32_t> labels;  ///< An anchor, or `unlabelled`.
    /// The anchors that the gate likes best, the same number for each sample, starting with its choice.
    std::vector<int32_t> choices;
  };

  AnchorMap(const Scope& scope, int64_t width, int64_t anchors, int64_t dim);

  std::vector<Epoch> fit(const Samples& samples, const Settings& settings, const Progress& progress) const;

  /// N x d: each row of `features` beside the anchor whose index `anchor_of` holds.
  Tensor operator()(const Tensor& features, const Tensor& anchor_of) const;

 private:
  /// Sets the components and the anchors, and returns rows of noise to add to the components in training.
  Tensor start_from(const Samples& samples, uint64_t seed) const;
  Tensor components(const Tensor& features) const;
  /// N x anchors x d: each sample's place beside each anchor.
  Tensor places(const Tensor& components) const;
  /// N x anchors: the nearer an anchor, the higher.
  Tensor logits(const Tensor& z) const;

  Tensor centre_, axes_;
  Tensor anchors_;
  Encoder offsets_;
};

}  // namespace dren
