#include <dren/data/loader.h>
#include <dren/engine/parallel.h>

namespace dren {

void summarise_images(Dataset& dataset) {
  if (dataset.is_table()) return;
  parallel_for(dataset.size(), [&](int64_t item) {
    const std::string bytes = dataset.image(item).read();
    dataset.items[item].summary = naming_file(dataset.file(item), [&] { return summarise_image(bytes); });
  });
}

ImageLoader::ImageLoader(const Dataset& dataset, const Partition& partition, Split side, LoaderOptions options)
    : dataset_(dataset),
      options_(std::move(options)),
      training_(side == Split::train),
      items_(partition.rows(side)),
      labels_(partition.labels) {
  require(!dataset.is_table(), "ImageLoader: the data set is a table, not images");
  require(std::ssize(labels_) == dataset.size(), "ImageLoader: the partition is of another data set");
  require(options_.batch_size > 0 && options_.preprocessing.size > 0,
          "ImageLoader: the batch size and the size of the images must be positive");
  std::vector<ImageSummary> summaries;
  for (const int32_t item : partition.rows(Split::train)) summaries.push_back(dataset.items[item].summary);
  if (!options_.preprocessing.range) options_.preprocessing.range = common_range(summaries);
}

int64_t ImageLoader::steps() const { return ceil_div(std::ssize(items_), options_.batch_size); }

std::vector<Tensor> ImageLoader::operator()(int64_t epoch, int64_t step) {
  require(epoch >= 0 && step >= 0 && step < steps(), "ImageLoader: there is no step ", step, " in epoch ", epoch,
          "; an epoch has ", steps());
  if (prefetched_ != std::pair(epoch, step)) next_ = {};  // This waits for a batch that was not wanted.
  std::vector<Tensor> batch = next_.valid() ? next_.get() : read(epoch, step);
  prefetched_ = {epoch + (step + 1) / steps(), (step + 1) % steps()};
  next_ = std::async(std::launch::async, [this] { return read(prefetched_.first, prefetched_.second); });
  return batch;
}

std::vector<Tensor> ImageLoader::read(int64_t epoch, int64_t step) {
  if (epoch != ordered_epoch_) {
    order_ = items_;
    if (training_) Random({options_.seed, static_cast<uint64_t>(epoch)}).shuffle(order_);
    ordered_epoch_ = epoch;
  }
  const int64_t first = step * options_.batch_size;
  const int64_t count = std::min(options_.batch_size, std::ssize(order_) - first);
  const Preprocessing& preprocessing = options_.preprocessing;
  const Tensor images = Tensor::empty({count, preprocessing.size, preprocessing.size, 3});
  const Tensor labels = Tensor::empty({count}, cpu(), Element::index);
  const int64_t floats = images.count() / count;
  parallel_for(count, [&](int64_t i) {
    const int32_t item = order_[first + i];
    labels.index_data()[i] = labels_[item];
    const Random random({options_.seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(item)});
    const auto write_view = [&](const Image& image) {
      normalise(training_ ? training_view(image, preprocessing, random) : test_view(image, preprocessing),
                std::span(images.data() + i * floats, floats));
    };
    const std::string bytes = dataset_.image(item).read();
    naming_file(dataset_.file(item), [&] { with_image(bytes, preprocessing.decoding(), write_view); });
  });
  return {images, labels};
}

}  // namespace dren
