#pragma once

// Batches of a data set's images, for training one's own network.

#include <dren/data/split.h>
#include <dren/data/views.h>
#include <dren/engine/tensor.h>

#include <future>

namespace dren {

/// Decodes every image once and fills in its summary, from which split_dataset() tells copies and a loader takes the
/// range of deep images. Throws InputError at the first file that cannot be read.
void summarise_images(Dataset& dataset);

struct LoaderOptions {
  int64_t batch_size = 32;
  Preprocessing preprocessing;  ///< If it has no range, deep images take the training side's.
  uint64_t seed = 0;
};

/// Reads one side of a partition. The training side is shuffled and augmented anew in each epoch; the others come in
/// order, as test views. While a batch is in use the next is decoded in the background, and yet each depends on the
/// seed, the epoch and the step alone.
class ImageLoader {
 public:
  /// `dataset` must have been through summarise_images(), and must outlive the loader.
  ImageLoader(const Dataset& dataset, const Partition& partition, Split side, LoaderOptions options = {});
  ImageLoader(const ImageLoader&) = delete;
  ImageLoader& operator=(const ImageLoader&) = delete;

  /// The batches in an epoch. The last may be smaller.
  int64_t steps() const;

  /// Two tensors on the CPU: normalised images, N x size x size x 3, and their N labels from the partition.
  std::vector<Tensor> operator()(int64_t epoch, int64_t step);

 private:
  std::vector<Tensor> read(int64_t epoch, int64_t step);

  const Dataset& dataset_;
  LoaderOptions options_;
  bool training_;
  std::vector<int32_t> items_, labels_;
  std::vector<int32_t> order_;  ///< The items, as epoch `ordered_epoch_` takes them.
  int64_t ordered_epoch_ = -1;
  std::pair<int64_t, int64_t> prefetched_;  ///< The epoch and step of `next_`.
  std::future<std::vector<Tensor>> next_;   ///< It comes last, so that its thread ends before the rest is destroyed.
};

}  // namespace dren
