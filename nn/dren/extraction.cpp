#include <dren/data/hash.h>
#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/extraction.h>

#include <algorithm>
#include <deque>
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
      : extractor_(extractor),
        view_(view),
        options_(options),
        peers_(options.peers),
        result_(result),
        given_(result.images) {}

  /// Starts again from what the cache has under a back end's name. Returns the images that any process still lacks:
  /// all must work from one list.
  std::vector<int32_t> recall(const std::string& backend_name) {
    if (recalled_ != backend_name) read_cache(backend_name);
    const std::vector<std::string> everywhere = peers_.all_gather(present_);
    std::vector<int32_t> missing = rows_where(std::ssize(present_), [&](int32_t i) {
      return std::ranges::any_of(everywhere, [&](const std::string& theirs) { return theirs.at(i) == 0; });
    });
    // Files that could not even be opened go first, so that they stop a run before the trunk has worked for nothing.
    if (!options_.digests.empty()) {
      std::ranges::stable_partition(missing, [&](int32_t i) { return options_.digests[i] == Digest{}; });
    }
    return missing;
  }

  /// False if `backend` is an accelerator's, and has failed in any process.
  bool run(Backend& backend, Accelerator* accelerator = nullptr) {
    const std::vector<int32_t> missing = recall(backend.name());
    recalled_.clear();
    total_ = std::ssize(missing);
    done_ = 0;
    // After each chunk the results are shared and cached, so a crash loses little. Peers must agree on its size.
    const int64_t chunk = peers_.count == 1 ? 8 * batch_size() : 256 * peers_.count;
    for (int64_t first = 0; first < total_; first += chunk) {
      const Rows images = Rows(missing).subspan(first, std::min(chunk, total_ - first));
      const auto work = [&] { compute(share_of(peers_.rank, images), backend); };
      if (accelerator == nullptr) work();
      const bool failed = accelerator != nullptr && !accelerator->attempt(backend, work);
      const std::vector<std::string> names = peers_.all_gather(failed ? "" : backend.name());
      if (std::ranges::count(names, "") > 0) return false;
      if (peers_.count > 1) exchange(images);
      if (options_.cache != nullptr && !stopped(images)) store(images, names);
    }
    if (total_ > 0 && options_.report) options_.report(total_, total_);
    return true;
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

  std::string context_on(const std::string& backend_name) const { return options_.context + "; on " + backend_name; }

  void read_cache(const std::string& backend_name) {
    recalled_ = backend_name;
    result_.images = given_;
    present_.clear();
    for (const ExtractedImage& image : given_) present_ += static_cast<char>(image.has_features);
    if (options_.cache == nullptr) return;
    options_.cache->find(context_on(backend_name), options_.digests, [&](int64_t i, std::string_view record) {
      take_record(i, record);
      present_[i] = 1;
    });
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

  /// A GPU has two batches in flight while the host decodes a third: one is uploaded as the other is computed.
  void compute(Rows images, Backend& backend) {
    std::deque<std::future<void>> in_flight;
    const auto leave_in_flight = [&](size_t most) {
      for (; in_flight.size() > most; in_flight.pop_front()) in_flight.front().get();
    };
    for_each_batch(images, batch_size(), [&](Rows batch) {
      const Pixels pixels = extractor_.pixels(std::ssize(batch), [&](int64_t i) { return look_at(batch[i]); });
      leave_in_flight(1);
      if (options_.report) options_.report(std::min(done_, total_), total_);
      done_ += std::ssize(batch) * peers_.count;
      if (stopped(batch) || pixels.bytes.empty()) return;
      const auto run = [this, batch, &backend, pixels] { keep(batch, extractor_.features(pixels.bytes, backend)); };
      if (&backend == &cpu()) return run();
      in_flight.push_back(std::async(std::launch::async, run));
    });
    leave_in_flight(0);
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

  /// `names` are those of the processes' back ends. What another kind has computed does not go under this one's name.
  void store(Rows images, const std::vector<std::string>& names) const {
    std::deque<std::string> records;
    std::vector<ShardRecord> readable;
    for (int rank = 0; rank < peers_.count; ++rank) {
      if (names[rank] != names[peers_.rank]) continue;
      for (const int32_t i : share_of(rank, images)) {
        if (options_.digests[i] == Digest{} || !result_.images[i].error.empty()) continue;
        readable.push_back({options_.digests[i], records.emplace_back(record_of(i))});
      }
    }
    options_.cache->insert(context_on(names[peers_.rank]), readable);
  }

  const Extractor& extractor_;
  const ViewMaker& view_;
  const ExtractOptions& options_;
  const Peers& peers_;
  Extraction& result_;
  std::vector<ExtractedImage> given_;
  std::string recalled_;  ///< The back end whose cached records `result_` holds, and nothing else.
  std::string present_;   ///< For each image, whether it was given or is among those.
  int64_t done_ = 0, total_ = 0;
  bool stopped_ = false;
};

/// The cache keeps the name of the GPU that has filled it, so that its features can be found without opening it.
constexpr const char* gpu_names = "names of GPUs";

Digest gpu_key(const ExtractOptions& options) { return sha256(options.context + hex(options.digests.front())); }

std::string gpu_in_cache(const ExtractOptions& options) {
  std::string name;
  if (options.cache == nullptr) return name;
  const Digest key = gpu_key(options);
  options.cache->find(gpu_names, {&key, 1}, [&](int64_t /*key*/, std::string_view record) { name = record; });
  return name;
}

void remember_gpu(const ExtractOptions& options, const Backend& gpu) {
  if (options.cache == nullptr || &gpu == &cpu() || gpu_in_cache(options) == gpu.name()) return;
  options.cache->insert(gpu_names, {{gpu_key(options), gpu.name()}});
}

}  // namespace

View view_of(const ImageFile& file, const Preprocessing& preprocessing, const FileVersion& version,
             const std::optional<Random>& random) {
  const std::string bytes = file.read();
  return naming_file(file.path, [&] {
    require(version.digest == Digest{} || (version.stamp != 0 && version.stamp == content_hash(file.stamp())) ||
                version.digest == sha256(bytes),
            "it changed during the run");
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

View unless_deep(View view) {
  if (view.summary.range) view.pixels = {};
  return view;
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

Extractor::Extractor(std::shared_ptr<const Trunk> trunk, int64_t size, const FeatureRequest& request,
                     const Resources& resources)
    : trunk_(std::move(trunk)),
      size_(size),
      request_(request),
      shape_(trunk_->feature_shape(size, request)),
      resources_{.backend = resources.backend, .precision = resources.precision, .accelerator = resources.accelerator} {
}

double Extractor::flops() const {
  const std::scoped_lock lock(preparing_);
  if (!flops_) flops_ = trunk_->frozen(size_, request_).value_or(FrozenNetwork()).flops();
  return *flops_;
}

std::shared_ptr<const Extractor> Extractor::with(std::shared_ptr<const Trunk> trunk) const {
  return std::make_shared<Extractor>(std::move(trunk), size_, request_, resources_);
}

Extraction Extractor::operator()(int64_t count, const ViewMaker& view, const ExtractOptions& options,
                                 Extraction earlier) const {
  earlier.images.resize(count);
  earlier.features.resize(count * shape_.values());
  Pass pass(*this, view, options, earlier);
  if (Accelerator* accelerator = resources_.accelerator.get()) {
    const std::string usual = resources_.backend->name();
    const int64_t missing = std::ssize(pass.recall(usual));
    if (missing == 0) return earlier;
    const std::string gpu = gpu_in_cache(options);
    if (pass.recall(gpu.empty() ? usual : gpu).empty()) return earlier;
    const double own_share = flops() * std::max(missing, options.images_in_all) / options.peers.count;
    Backend& chosen = accelerator->choose(own_share, true);
    if (pass.run(chosen, accelerator)) {
      remember_gpu(options, chosen);
      return earlier;
    }
    accelerator->give_up("the GPU of another process has failed");  // If it was this one's, that has been said.
  }
  pass.run(*resources_.backend);
  remember_gpu(options, *resources_.backend);
  return earlier;
}

Pixels Extractor::pixels(int64_t count, const std::function<Image(int64_t)>& view) const {
  const size_t each = size_ * size_ * 3;
  const std::shared_ptr<void> memory(cpu().allocate(count * each), [](void* block) { cpu().release(block); });
  auto* bytes = static_cast<uint8_t*>(memory.get());
  std::vector<char> viewed(count);
  parallel_for(count, [&](int64_t i) {
    const Image image = view(i);
    if (image.rgb.empty()) return;
    require(image.rgb.size() == each, "extractor: a view of ", image.width, " x ", image.height, " for a size of ",
            size_);
    std::ranges::copy(image.rgb, bytes + i * each);
    viewed[i] = 1;
  });
  size_t kept = 0;
  for (const size_t i : rows_where(count, [&](int32_t row) { return viewed[row] != 0; })) {
    if (kept < i) std::copy_n(bytes + i * each, each, bytes + kept * each);
    ++kept;
  }
  return {memory, {bytes, kept * each}};
}

Tensor Extractor::input(std::span<const uint8_t> pixels, Backend& backend) const {
  const PixelStatistics statistics = trunk_->pixel_statistics();
  Image levels = {.width = 256, .height = 1};
  for (int level = 0; level < 256; ++level) levels.rgb.insert(levels.rgb.end(), 3, level);
  const Tensor table = Tensor::empty({256, 3});
  normalise(levels, {table.data(), levels.rgb.size()}, statistics.mean, statistics.deviation);
  return look_up(pixels, table, backend).viewed_as({std::ssize(pixels) / (size_ * size_ * 3), size_, size_, 3});
}

std::vector<Tensor> Extractor::outputs(std::span<const uint8_t> pixels, Backend& backend) const {
  const NoGrad no_grad;
  std::unique_lock lock(preparing_);
  if (!plans_.contains(&backend)) {
    if (const auto frozen = trunk_->frozen(size_, request_))
      plans_.try_emplace(&backend, *frozen, backend, resources_.precision);
  }
  const PreparedNetwork* plan = plans_.contains(&backend) ? &plans_.at(&backend) : nullptr;
  lock.unlock();
  std::vector<Tensor> parts;
  if (plan != nullptr) {
    parts = (*plan)(input(pixels, backend));
  } else {
    const auto [pooled, map] = trunk_->features(input(pixels, trunk_->backend()), request_);
    parts = map.defined() ? std::vector{map, pooled} : std::vector{pooled};
  }
  for (Tensor& part : parts) part = part.to(cpu()).viewed_as({part.size(0), part.count() / part.size(0)});
  return parts;
}

FeatureSet::Matrix Extractor::features(std::span<const uint8_t> pixels, Backend& backend) const {
  const std::vector<Tensor> parts = outputs(pixels, backend);
  const int64_t count = parts.front().size(0);
  FeatureSet::Matrix matrix(count * shape_.values());
  int64_t column = 0;
  for (const Tensor& part : parts) {
    const size_t width = part.size(1);
    column += part.size(1);
    require(column <= shape_.values(), "trunk: it gives more features than its feature_shape() says");
    for (int64_t i = 0; i < count; ++i) {
      to_half({part.data() + i * width, width}, &matrix[i * shape_.values() + column - width]);
    }
  }
  require(column == shape_.values(), "trunk: it gives fewer features than its feature_shape() says");

  const auto broken = std::ranges::find_if_not(matrix, is_finite);
  if (&backend != &cpu() && (count > largest_compared_ || broken != matrix.end())) {
    // The last image, which a fault that needs a large batch would hit; or one that seems to blame the weights.
    const int64_t image = std::min((broken - matrix.begin()) / shape_.values(), count - 1);
    const size_t bytes = pixels.size() / count;
    const FeatureSet::Matrix on_cpu = features(pixels.subspan(image * bytes, bytes), cpu());
    const auto widened = [&](const Half* row) {
      const Tensor values = Tensor::empty({shape_.values()});
      from_half({row, on_cpu.size()}, values.data());
      return values;
    };
    require_as_on_cpu(backend, widened(&matrix[image * shape_.values()]), widened(on_cpu.data()));
    largest_compared_ = std::max<int64_t>(largest_compared_, count);
  }
  require(broken == matrix.end(), "--weights: they give features that are too large or not numbers");
  return matrix;
}

Tensor ImageSource::input(Rows rows, std::optional<int64_t> draw, Backend& backend) const {
  const Pixels pixels = extractor->pixels(std::ssize(rows), [&](int64_t i) { return view(rows[i], draw).pixels; });
  return extractor->input(pixels.bytes, backend);
}

Features ImageSource::features(Rows rows, int64_t draw) const {
  const auto make_view = [&](int64_t i) { return view(rows[i], draw); };
  const int64_t count = std::ssize(rows);
  return FeatureSet(extractor->shape(), {}, (*extractor)(count, make_view, {.images_in_all = draws_in_all}).whole())
      .read(first_rows(count));
}

FeatureSet ImageSource::features_from(std::shared_ptr<const Trunk> trunk, int64_t count,
                                      const Progress& progress) const {
  const auto other = std::make_shared<ImageSource>(ImageSource{extractor->with(std::move(trunk)), view});
  const auto report = [&](int64_t done, int64_t total) { progress.step("Computing features", done, total); };
  Extraction extraction = (*other->extractor)(count, [&](int64_t i) { return view(i, {}); }, {.report = report});
  return {other->extractor->shape(), extraction.contents(), std::move(extraction).whole(), {}, other};
}

}  // namespace dren
