#pragma once

// From images to features. Every command goes this one way.

#include <dren/data/dataset.h>
#include <dren/data/views.h>
#include <dren/engine/frozen.h>
#include <dren/nn/dren/features.h>
#include <dren/nn/dren/resources.h>

#include <atomic>
#include <mutex>

namespace dren {

class FeatureCache;

/// The square that a trunk sees of an image, and what was learned in decoding it.
struct View {
  Image pixels;  ///< Empty to pass the image over.
  ImageSummary summary;
};

/// Makes the view of image `i`, or throws InputError. It is called from several threads.
using ViewMaker = std::function<View(int64_t i)>;

/// Decodes an image file into its test view, or with `random` into a training view, which has no summary. Unless
/// `version` is empty, the file must still be in it.
View view_of(const ImageFile& file, const Preprocessing& preprocessing, const FileVersion& version = {},
             const std::optional<Random>& random = {});

/// Passes over an image of more than 8 bits, whose features depend on a range and so are cached apart.
View unless_deep(View view);

struct ExtractedImage {
  ImageSummary summary;
  bool has_features = false;
  std::string thumbnail;  ///< A small JPEG, if asked for.
  std::string error;      ///< Why it cannot be read, if so.
};

struct Extraction {
  std::vector<ExtractedImage> images;
  /// A row for each image. Fresh features are rounded as cached ones are, so that the cache never changes a result.
  FeatureSet::Matrix features;

  /// Removes the images that have no features, and returns where they were.
  std::vector<int64_t> drop_empty();
  /// The features. Throws the first error, if there is one.
  FeatureSet::Matrix whole() &&;
  std::vector<uint64_t> contents() const;
};

struct ExtractOptions {
  bool thumbnails = false;
  /// Otherwise the trunk stops at the first unreadable image, and the rest are only decoded, to find their errors.
  bool skip_bad = false;
  std::function<void(int64_t done, int64_t total)> report;
  Peers peers;

  /// If this is one of many calls: the images of them all, by which an accelerator is judged worth its start.
  int64_t images_in_all = 0;

  FeatureCache* cache = nullptr;
  std::string context;          ///< All that decides a cached record, besides the image's bytes and the back end.
  std::vector<Digest> digests;  ///< Of each image's file. Zero if it could not be opened.
};

/// The views of a batch, end to end, as 8-bit RGB.
struct Pixels {
  std::shared_ptr<void> memory;
  std::span<uint8_t> bytes;
};

/// Runs a frozen trunk, which it prepares for a back end on first use. Any thread may call it.
class Extractor {
 public:
  Extractor(std::shared_ptr<const Trunk> trunk, int64_t size, const FeatureRequest& request,
            const Resources& resources);

  const Trunk& trunk() const { return *trunk_; }
  const FeatureShape& shape() const { return shape_; }
  const Resources& resources() const { return resources_; }
  /// For one image. 0 if the trunk has no frozen form.
  double flops() const;
  /// The same, with another trunk.
  std::shared_ptr<const Extractor> with(std::shared_ptr<const Trunk> trunk) const;

  /// Of `count` images. Those that have features in `earlier` keep them; the others come from the cache or the trunk,
  /// and all from one back end: if the accelerator fails, the CPU starts again.
  Extraction operator()(int64_t count, const ViewMaker& view, const ExtractOptions& options = {},
                        Extraction earlier = {}) const;

  /// Of `count` images. Their views are made on all threads; empty ones are left out.
  Pixels pixels(int64_t count, const std::function<Image(int64_t)>& view) const;
  /// The same as the trunk's input.
  Tensor input(std::span<const uint8_t> pixels, Backend& backend) const;
  /// A row of features for each image. A GPU's first batch, and any larger one, is compared with the CPU on one image.
  FeatureSet::Matrix features(std::span<const uint8_t> pixels, Backend& backend) const;

 private:
  /// The map, if there is one, and then the pooled features, as matrices on the host.
  std::vector<Tensor> outputs(std::span<const uint8_t> pixels, Backend& backend) const;

  std::shared_ptr<const Trunk> trunk_;
  int64_t size_;
  FeatureRequest request_;
  FeatureShape shape_;
  Resources resources_;
  mutable std::mutex preparing_;
  mutable std::optional<double> flops_;
  mutable std::map<const Backend*, PreparedNetwork> plans_;
  mutable std::atomic<int64_t> largest_compared_ = 0;  ///< Of the batches that a GPU has got right.
};

/// Images that can be viewed again, for fresh views and for fine-tuning.
struct ImageSource {
  std::shared_ptr<const Extractor> extractor;
  /// An image's test view, or with `draw` its random view of that number.
  std::function<View(int64_t image, std::optional<int64_t> draw)> view;
  int64_t draws_in_all = 0;  ///< The random views that a training will ask for.

  Tensor input(Rows rows, std::optional<int64_t> draw, Backend& backend) const;
  Features features(Rows rows, int64_t draw) const;
  /// The features that another trunk gives the test views of all `count` images.
  FeatureSet features_from(std::shared_ptr<const Trunk> trunk, int64_t count, const Progress& progress) const;
};

}  // namespace dren
