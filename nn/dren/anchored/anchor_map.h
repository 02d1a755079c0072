#pragma once

#include <dren/nn/dren/recipe.h>
#include <dren/nn/layers.h>

namespace dren {

/// Draws a sample beside the anchor of its class: z = a_c + o_c(x). The anchors a_c are learned points, and one small
/// network gives the offsets o_c from the principal components of x. With a single anchor this is parametric t-SNE.
class AnchorMap : public Module {
 public:
  /// What the map learns from: a row for each sample.
  struct Samples {
    OfRows features;               ///< On the host.
    std::vector<int32_t> anchors;  ///< As a gate that had not seen the sample chose.
    float skill = 0;               ///< That gate's: see CrossValidation.
  };

  AnchorMap(const Scope& scope, int64_t width, int64_t anchors, int64_t dim);
  static void upgrade_version_1(NamedTensors& state);

  int64_t anchors() const { return anchors_.size(0); }

  std::vector<Epoch> fit(const Samples& samples, const Settings& settings, const Progress& progress) const;

  Tensor components(const Tensor& features) const;
  /// N x d: each row of `components` beside the anchor whose index `anchor_of` holds.
  Tensor operator()(const Tensor& components, const Tensor& anchor_of) const;

 private:
  void start_from(const Samples& samples, uint64_t seed, const Progress& progress) const;

  Tensor centre_, axes_;
  Tensor anchors_;
  Encoder hidden_;
  /// An offset is linear in the hidden layer. One part is shared, so that a class of a few samples needs to learn
  /// little.
  Linear shared_offset_;
  Tensor own_offsets_;  ///< anchors x (hidden + 1) x d, the bias last.
};

}  // namespace dren
