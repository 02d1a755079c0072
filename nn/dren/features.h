#pragma once

#include <dren/engine/half.h>
#include <dren/engine/tensor.h>
#include <dren/nn/dren/batches.h>
#include <dren/nn/rows.h>

#include <functional>
#include <span>
#include <vector>

namespace dren {

/// What a head reads from the trunk, besides the last block's average.
struct FeatureRequest {
  bool every_block = false;  ///< The averages of the earlier blocks too.
  int map_stage = 0;         ///< The stage whose whole map it reads, or 0 for none.
};

/// A batch of inputs for a head.
struct Features {
  /// The global averages of the blocks that were asked for, side by side from shallow to deep; or rows of a table.
  Tensor averages;
  Tensor map;  ///< N x H x W x C, or absent.

  Features to(Backend& backend) const;
};

/// The shape of one sample's features.
struct FeatureShape {
  int64_t averages = 0;
  int64_t last_block = 0;  ///< How many of the averages, at the end, are the last block's. For a table, all.
  Shape map;               ///< H x W x C, or empty.
  bool table = false;      ///< Whether they come from a feature table, and so may be negative and of any scale.

  int64_t width() const { return averages + (map.empty() ? 0 : map.count()); }
};

/// The columns of `averages` that are the last block's: what maps are judged against, whatever the recipe.
Tensor last_block(const Tensor& averages, const FeatureShape& shape);

/// The features of every sample of a data set, on the host. Copies share them, and any thread may read them.
class FeatureSet {
 public:
  /// One view of each image: its averages, then its map, in half precision.
  using View = std::vector<std::vector<Half>>;
  /// Computes new random views of some images.
  using FreshViews = std::function<View(std::span<const int32_t> rows, int64_t epoch)>;

  FeatureSet() = default;
  /// From a matrix with a row for each sample.
  explicit FeatureSet(const Tensor& table);
  /// The first of `views` is the test view. Training takes them in turn, or calls `fresh` if that is given.
  FeatureSet(FeatureShape shape, std::vector<View> views, FreshViews fresh = {});

  const FeatureShape& shape() const { return shape_; }
  int64_t size() const;
  /// How many views of each sample it holds.
  int64_t views() const { return shape_.table ? 1 : std::ssize(*views_); }
  /// The same features, for a head that has no use for the maps and should not pay for them.
  FeatureSet without_maps() const;

  Features test_view(std::span<const int32_t> rows) const;
  /// Each image's view depends on the image and the epoch alone. If `room` has tensors of the right shapes, the result
  /// may be written there.
  Features training_view(std::span<const int32_t> rows, int64_t epoch, const Features& room = {}) const;
  /// Of the test view, without the cost of its maps.
  Tensor averages(std::span<const int32_t> rows) const;
  Tensor last_block(std::span<const int32_t> rows) const;
  /// Of the held view whose number `views` gives for each row.
  Tensor averages(std::span<const int32_t> rows, std::span<const int32_t> views) const;

 private:
  FeatureShape shape_;
  Tensor table_;
  std::shared_ptr<const std::vector<View>> views_;
  FreshViews fresh_;
};

}  // namespace dren
