#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/extraction.h>

#include <algorithm>
#include <future>

namespace dren {
namespace {

/// Small enough for little memory on two cores, and large enough to fill a GPU, which comes with many.
int64_t batch_size() { return std::clamp(16 * thread_count(), 32, 256); }

bool is_finite(Half half) { return (half & 0x7c00) != 0x7c00; }

/// Fills in an extraction: from the cache where it can, and else a batch at a time from the trunk.
class Pass {
 public:
  Pass(const Extractor& extractor, const ViewMaker& view, const ExtractOptions& options, Extraction& result)
      : extractor_(extractor), view_(view), options_(options), peers_(options.peers), result_(result) {}

  void run() {
    const std::vector<int32_t> missing = recall();
    total_ = std::ssize(missing);
    // After each chunk the results are shared and cached, so a crash loses little. Peers must agree on its size.
    const int64_t chunk = peers_.count == 1 ? 8 * batch_size() : 256 * peers_.count;
    for_each_batch(missing, chunk, [&](Rows images) {
      compute(share_of(peers_.rank, images));
      if (peers_.count > 1) exchange(images);
      if (options_.cache != nullptr && !stopped(images)) store(images);
    });
    if (total_ > 0 && options_.report) options_.report(total_, total_);
  }

 private:
  std::span<Half> row(int64_t image) const {
    const int64_t width = extractor_.shape().values();
    return std::span(result_.features).subspan(image * width, width);
  }

  /// An image as bytes, for the cache and for other processes: its summary, whether it has features, and then either
  /// those and its thumbnail, or any error.
  std::string record_of(int64_t i) const {
    static_assert(std::is_trivially_copyable_v<ImageSummary>);
    const ExtractedImage& image = result_.images[i];
    std::string record(bytes_of(std::span(&image.summary, 1)));
    record += static_cast<char>(image.has_features);
    return image.has_features ? record.append(bytes_of(row(i))) + image.thumbnail : record + image.error;
  }

  void take_record(int64_t i, std::string_view record) const {
    ByteReader reader(record);
    ExtractedImage& image = result_.images[i];
    image = {reader.read<ImageSummary>(), reader.read<char>() != 0};
    if (image.has_features) std::memcpy(row(i).data(), reader.take(row(i).size_bytes()).data(), row(i).size_bytes());
    (image.has_features ? image.thumbnail : image.error) = reader.rest();
  }

  /// Takes what the cache has, and returns the images that any process still lacks: all must work from one list.
  std::vector<int32_t> recall() const {
    std::string present;
    for (const ExtractedImage& image : result_.images) present += static_cast<char>(image.has_features);
    if (options_.cache != nullptr) {
      options_.cache->find(options_.context, options_.digests, [&](int64_t i, std::string_view record) {
        take_record(i, record);
        present[i] = 1;
      });
    }
    const std::vector<std::string> everywhere = peers_.all_gather(present);
    std::vector<int32_t> missing = rows_where(std::ssize(present), [&](int32_t i) {
      return std::ranges::any_of(everywhere, [&](const std::string& theirs) { return theirs.at(i) == 0; });
    });
    // Files that could not even be opened go first, so that they stop a run before the trunk has worked for nothing.
    if (!options_.digests.empty()) {
      std::ranges::stable_partition(missing, [&](int32_t i) { return options_.digests[i] == Digest{}; });
    }
    return missing;
  }

  Rows share_of(int rank, Rows images) const {
    const size_t begin = images.size() * rank / peers_.count;
    return images.subspan(begin, images.size() * (rank + 1) / peers_.count - begin);
  }

  Image look_at(int64_t i) const {
    ExtractedImage& image = result_.images[i];
    try {
      View view = view_(i);
      image = {view.summary, !view.pixels.rgb.empty() && !stopped_};
      if (!image.has_features) return {};
      if (options_.thumbnails) image.thumbnail = thumbnail_jpeg(view.pixels);
      return std::move(view.pixels);
    } catch (const InputError& error) {
      image = {.error = error.what()};
      return {};
    }
  }

  /// Whether the trunk has stopped, counting the errors among `images` too.
  bool stopped(Rows images) {
    const auto failed = [&](int32_t i) { return !result_.images[i].error.empty(); };
    return stopped_ = stopped_ || (!options_.skip_bad && std::ranges::any_of(images, failed));
  }

  void compute(Rows images) {
    std::future<void> running;
    for_each_batch(images, batch_size(), [&](Rows batch) {
      const Tensor input = extractor_.input(std::ssize(batch), [&](int64_t i) { return look_at(batch[i]); });
      if (running.valid()) running.get();
      if (options_.report) options_.report(std::min(done_, total_), total_);
      done_ += std::ssize(batch) * peers_.count;
      if (stopped(batch) || !input.defined()) return;
      const auto run = [this, batch, input] { keep(batch, extractor_.features(input)); };
      // A GPU works on this batch while the host decodes the next.
      if (extractor_.on_host()) return run();
      running = std::async(std::launch::async, run);
    });
    if (running.valid()) running.get();
  }

  void keep(Rows batch, std::span<const Half> features) const {
    for (const int32_t i : batch) {
      if (!result_.images[i].has_features) continue;
      std::ranges::copy(features.first(row(i).size()), row(i).begin());
      features = features.subspan(row(i).size());
    }
  }

  void exchange(Rows images) const {
    std::string mine;
    for (const int32_t i : share_of(peers_.rank, images)) {
      const std::string record = record_of(i);
      const uint64_t length = record.size();
      mine.append(bytes_of(std::span(&length, 1))).append(record);
    }
    for (int rank = 0; const std::string& theirs : peers_.all_gather(mine)) {
      ByteReader reader(theirs);
      for (const int32_t i : share_of(rank++, images)) take_record(i, reader.take(reader.read<uint64_t>()));
    }
  }

  void store(Rows images) const {
    std::vector<std::string> records(images.size());
    std::vector<ShardRecord> readable;
    for (size_t at = 0; at < images.size(); ++at) {
      const Digest& digest = options_.digests[images[at]];
      if (digest == Digest{} || !result_.images[images[at]].error.empty()) continue;
      records[at] = record_of(images[at]);
      readable.push_back({digest, records[at]});
    }
    options_.cache->insert(options_.context, readable);
  }

  const Extractor& extractor_;
  const ViewMaker& view_;
  const ExtractOptions& options_;
  const Peers& peers_;
  Extraction& result_;
  int64_t done_ = 0, total_ = 0;
  bool stopped_ = false;
};

}  // namespace

View view_of(const std::filesystem::path& file, const Preprocessing& preprocessing, const Digest& digest,
             const std::optional<Random>& random) {
  const std::string bytes = read_image_file(file);
  return naming_file(file, [&] {
    require(digest == Digest{} || digest == sha256(bytes), "it changed during the run");
    View view;
    if (random) {
      with_image(bytes, preprocessing.decoding(),
                 [&](const Image& image) { view.pixels = training_view(image, preprocessing, *random); });
    } else {
      view.summary = summarise_image(bytes, preprocessing.decoding(),
                                     [&](const Image& image) { view.pixels = test_view(image, preprocessing); });
    }
    return view;
  });
}

std::vector<int64_t> Extraction::drop_empty() {
  const int64_t width = std::ssize(features) / std::max<int64_t>(std::ssize(images), 1);
  std::vector<int64_t> dropped;
  for (int64_t i = 0; i < std::ssize(images); ++i) {
    if (!images[i].has_features) {
      dropped.push_back(i);
    } else if (!dropped.empty()) {
      std::copy_n(features.begin() + i * width, width, features.begin() + (i - std::ssize(dropped)) * width);
    }
  }
  std::erase_if(images, [](const ExtractedImage& image) { return !image.has_features; });
  features.resize(images.size() * width);
  return dropped;
}

FeatureSet::Matrix Extraction::whole() && {
  for (const ExtractedImage& image : images) require(image.error.empty(), image.error);
  return std::move(features);
}

std::vector<uint64_t> Extraction::contents() const {
  std::vector<uint64_t> contents(images.size());
  std::ranges::transform(images, contents.begin(), [](const ExtractedImage& image) { return image.summary.content; });
  return contents;
}

Extractor::Extractor(std::shared_ptr<const Trunk> trunk, int64_t size, const FeatureRequest& request, Backend& backend,
                     Precision precision)
    : trunk_(std::move(trunk)),
      size_(size),
      request_(request),
      shape_(trunk_->feature_shape(size, request)),
      backend_(&backend),
      precision_(precision) {}

std::shared_ptr<const Extractor> Extractor::with(std::shared_ptr<const Trunk> trunk) const {
  return std::make_shared<Extractor>(std::move(trunk), size_, request_, *backend_, precision_);
}

Extraction Extractor::operator()(int64_t count, const ViewMaker& view, const ExtractOptions& options,
                                 Extraction earlier) const {
  earlier.images.resize(count);
  earlier.features.resize(count * shape_.values());
  Pass(*this, view, options, earlier).run();
  return earlier;
}

Tensor Extractor::input(int64_t count, const std::function<Image(int64_t)>& view) const {
  const PixelStatistics statistics = trunk_->pixel_statistics();
  Tensor images = Tensor::empty({count, size_, size_, 3});
  const size_t values = size_ * size_ * 3;
  std::vector<char> viewed(count);
  parallel_for(count, [&](int64_t i) {
    const Image image = view(i);
    viewed[i] = static_cast<char>(!image.rgb.empty());
    if (viewed[i] != 0) normalise(image, {images.data() + i * values, values}, statistics.mean, statistics.deviation);
  });
  const std::vector<int32_t> kept = rows_where(count, [&](int32_t i) { return viewed[i] != 0; });
  if (std::ssize(kept) == count) return images;
  return kept.empty() ? Tensor() : rows_of(images, kept);
}

std::vector<Tensor> Extractor::outputs(const Tensor& input) const {
  const NoGrad no_grad;
  {
    const std::scoped_lock lock(preparing_);
    if (!plan_) {
      if (const auto frozen = trunk_->frozen(size_, request_)) plan_.emplace(*frozen, *backend_, precision_);
    }
  }
  if (plan_) return (*plan_)(input);
  const auto [pooled, map] = trunk_->features(input.to(trunk_->backend()), request_);
  return map.defined() ? std::vector{map, pooled} : std::vector{pooled};
}

FeatureSet::Matrix Extractor::features(const Tensor& input) const {
  const int64_t count = input.size(0);
  FeatureSet::Matrix matrix(count * shape_.values());
  int64_t column = 0;
  for (const Tensor& on_device : outputs(input)) {
    const Tensor output = on_device.to(cpu());
    const size_t width = output.count() / count;
    column += static_cast<int64_t>(width);
    require(column <= shape_.values(), "trunk: it gives more features than its feature_shape() says");
    for (int64_t i = 0; i < count; ++i) {
      to_half({output.data() + i * width, width}, &matrix[i * shape_.values() + column - width]);
    }
  }
  require(column == shape_.values(), "trunk: it gives fewer features than its feature_shape() says");
  require(std::ranges::all_of(matrix, is_finite), "--weights: they give features that are too large or not numbers");
  return matrix;
}

Tensor ImageSource::input(Rows rows, std::optional<int64_t> draw) const {
  return extractor->input(std::ssize(rows), [&](int64_t i) { return view(rows[i], draw).pixels; });
}

Features ImageSource::features(Rows rows, int64_t draw) const {
  const auto make_view = [&](int64_t i) { return view(rows[i], draw); };
  const int64_t count = std::ssize(rows);
  return FeatureSet(extractor->shape(), {}, (*extractor)(count, make_view).whole()).read(first_rows(count));
}

FeatureSet ImageSource::features_from(std::shared_ptr<const Trunk> trunk, int64_t count,
                                      const Progress& progress) const {
  const auto other = std::make_shared<ImageSource>(ImageSource{extractor->with(std::move(trunk)), view});
  const auto report = [&](int64_t done, int64_t total) { progress.step("Computing features", done, total); };
  Extraction extraction = (*other->extractor)(count, [&](int64_t i) { return view(i, {}); }, {.report = report});
  return {other->extractor->shape(), extraction.contents(), std::move(extraction).whole(), {}, other};
}

}  // namespace dren
