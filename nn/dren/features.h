#pragma once

#include <dren/engine/half.h>
#include <dren/nn/rows.h>
#include <dren/nn/trunk.h>

namespace dren {

struct ImageSource;

/// The columns of `pooled` that are the embedding.
Tensor embedding_of(const Tensor& pooled, const FeatureShape& shape);

/// The features of every sample of a data set, on the host. Copies share them, and any thread may read them.
class FeatureSet {
 public:
  /// A row for each image: its map, if there is one, and then its pooled features.
  using Matrix = std::vector<Half>;

  FeatureSet() = default;
  /// From a table with a row for each sample, which is shared and not copied.
  explicit FeatureSet(const Tensor& table);
  /// From the test view of some images, and any number of random views of them.
  FeatureSet(FeatureShape shape, std::vector<uint64_t> contents, Matrix test_view,
             std::vector<Matrix> random_views = {}, std::shared_ptr<const ImageSource> source = {});

  const FeatureShape& shape() const { return shape_; }
  int64_t size() const;
  int64_t views() const { return views_ ? std::ssize(*views_) : 1; }
  /// How many samples a model must average into each point that it keeps. A table's rows are the data itself, and none
  /// may be read back from a model.
  int64_t samples_per_reference() const { return views_ ? 1 : 3; }
  /// The images behind them, if those may be needed again; else null.
  const ImageSource* source() const { return source_.get(); }

  /// A table as `trunk` gives it. The features of images have been through their trunk already, and stay as they are.
  FeatureSet through(std::shared_ptr<const Trunk> trunk) const;

  /// The same with a copy of images' features on a GPU, if they leave it room to work. read() and pooled() then give
  /// their results there, and upload only the rows' numbers.
  FeatureSet held_on(Backend& backend) const;

  Features read(Rows rows, int64_t view = 0) const;
  /// These spare the cost of the maps.
  Tensor pooled(Rows rows, int64_t view = 0) const;
  Tensor embeddings(Rows rows) const;
  /// A hash of a sample's pixels or values, by which a model recognises it.
  uint64_t content(int32_t row) const;

 private:
  Tensor widened(Rows rows, int64_t view, int64_t first_column, Shape part) const;

  FeatureShape shape_;
  Tensor table_;
  std::shared_ptr<const Trunk> table_trunk_;
  std::shared_ptr<const std::vector<Matrix>> views_;
  std::shared_ptr<const std::vector<uint64_t>> contents_;
  std::vector<Features> held_;  ///< For each view, or none.
  std::shared_ptr<const ImageSource> source_;
};

}  // namespace dren
