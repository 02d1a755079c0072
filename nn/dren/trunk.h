#pragma once

// From images to features.

#include <dren/data/views.h>
#include <dren/engine/progress.h>
#include <dren/nn/dren/features.h>
#include <dren/nn/dren/settings.h>
#include <dren/nn/resnet.h>

#include <mutex>

namespace dren {

/// The file, Hugging Face model or "random" that `settings` ask for.
std::string weights_source(const Settings& settings);

/// The trunk that `settings` ask for, on the CPU. Its weights are downloaded if need be.
ResNet load_trunk(const Settings& settings, const Progress& progress = {});

/// A trunk from its tensors, which may be of any width. Throws InputError if one is missing or has the wrong shape.
ResNet saved_trunk(NamedTensors state, const std::string& backbone, Backend& backend = cpu());

ResNetOutputs trunk_outputs(const FeatureRequest& request);

/// Of what the recipe of `settings` reads from such a trunk.
FeatureShape feature_shape(const ResNetLayout& layout, const Settings& settings);

Preprocessing preprocessing_of(const Settings& settings, Precision precision, std::optional<SampleRange> range);

/// Makes the view of image `i`, or an empty image to pass it over. It is called from several threads.
using ViewMaker = std::function<Image(int64_t i)>;

/// The views `begin` ... `end` - 1, whose side is `size`, as a trunk's input on the host. Absent if all are passed
/// over.
Tensor trunk_input(int64_t begin, int64_t end, int64_t size, const ViewMaker& view);

/// Runs a trunk on a back end's plan, which it prepares on first use. Any thread may call it.
class FrozenTrunk {
 public:
  /// It gives what the recipe of `settings` reads.
  FrozenTrunk(ResNet trunk, const Settings& settings, Backend& backend, Precision precision);

  const FeatureShape& shape() const { return shape_; }

  /// How many images to ask for at a time: enough to keep the hardware busy, and few enough to lose little to a crash.
  static int64_t chunk(int peers);

  /// A record for each of the views `begin` ... `end` - 1: the bytes of `shape().width()` halves and then, if asked
  /// for, a thumbnail, which costs little while the image is decoded; nothing for a view that is passed over. Fresh
  /// features take the same rounding as cached ones, so that the cache never changes a result. `on_batch` is told how
  /// many are done.
  std::vector<std::string> operator()(int64_t begin, int64_t end, const ViewMaker& view, bool thumbnails = false,
                                      const std::function<void(int64_t done)>& on_batch = {}) const;

  /// The two parts of a record.
  std::vector<Half> halves(std::string_view record) const;
  std::string_view thumbnail(std::string_view record) const { return record.substr(shape_.width() * sizeof(Half)); }
  /// Of the records that are not empty.
  FeatureSet::View halves(const std::vector<std::string>& records) const;

 private:
  const PreparedNetwork& plan() const;
  void append_records(std::vector<Tensor> outputs, std::vector<std::string>& records) const;

  ResNet trunk_;
  int64_t size_;
  FeatureRequest request_;
  FeatureShape shape_;
  Backend* backend_;
  Precision precision_;
  mutable std::mutex preparing_;
  mutable std::optional<PreparedNetwork> plan_;
};

}  // namespace dren
