#include <dren/data/hash.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/cache/keys.h>
#include <dren/nn/dren/extraction.h>
#include <dren/nn/dren/model.h>
#include <dren/nn/neighbours/knn.h>

#include <algorithm>

namespace dren {
namespace {

/// The samples that go through the head at once.
constexpr int64_t batch_size = 256;

/// A look in the cache costs the hashing of the weights, and the opening of each of its files. Peers must all agree.
bool cache_saves_time(int64_t count, const std::function<ImageFile(int64_t)>& file, const FeatureCache& cache,
                      const Peers& peers) {
  constexpr int64_t least_work = 32;  // In small images, each of which takes as long as decoding this many bytes:
  constexpr int64_t bytes_for_one = 250'000;
  int64_t work = count;
  for (int64_t i = 0; i < std::min(count, least_work); ++i) {
    const ImageFile image = file(i);
    if (image.in_memory) return false;  // Those seldom come twice.
    std::error_code unknown;
    const auto bytes = static_cast<int64_t>(std::filesystem::file_size(image.path, unknown));
    work += unknown ? 0 : bytes / bytes_for_one;
  }
  const bool here = work >= least_work && 8 * work >= cache.usage().shards;
  return std::ranges::count(peers.all_gather(here ? "yes" : "no"), "no") == 0;
}

/// Gathers the predictions for up to `total` samples as they come, in arrays that are allocated once.
class Gatherer {
 public:
  explicit Gatherer(int64_t total) : total_(total) {}

  int64_t size() const { return size_; }

  /// The samples may come in any order, so long as their `positions` in the result leave no gap in the end.
  void add(const Predictions& more, Rows positions) {
    scatter(more.z, positions, all.z);
    if (more.features.defined()) scatter(more.features, positions, all.features);
    if (more.probabilities.defined()) scatter(more.probabilities, positions, all.probabilities);
    scatter(more.labels, positions, all.labels);
    scatter(more.confidence, positions, all.confidence);
    scatter(more.novelty, positions, all.novelty);
    scatter(more.runner_up, positions, all.runner_up);
    if (!more.unknown.empty()) scatter(more.unknown, positions, all.unknown);
    size_ += std::ssize(positions);
  }

  Predictions finish() {
    for (Tensor* matrix : {&all.z, &all.features, &all.probabilities}) {
      if (matrix->defined() && size_ < total_) *matrix = slice(*matrix, 0, 0, size_);
    }
    return std::move(all);
  }

  Predictions all;

 private:
  void scatter(const Tensor& rows, Rows positions, Tensor& matrix) const {
    const int64_t width = rows.size(1);
    if (!matrix.defined()) matrix = Tensor::empty({total_, width});
    for (size_t i = 0; i < positions.size(); ++i) {
      std::copy_n(rows.data() + i * width, width, matrix.data() + positions[i] * width);
    }
  }

  template <class Value>
  static void scatter(const std::vector<Value>& values, Rows positions, std::vector<Value>& into) {
    into.resize(std::max<size_t>(into.size(), std::ranges::max(positions) + 1));
    for (size_t i = 0; i < positions.size(); ++i) into[positions[i]] = values[i];
  }

  int64_t total_;
  int64_t size_ = 0;
};

/// For a head that has learned no classes: the share of each class among the nearest labelled points of the map. Nearer
/// points weigh more, which also settles ties.
Tensor neighbours_votes(const TrainingMap& training, int64_t classes, const Tensor& z) {
  const std::vector<int32_t> labelled =
      rows_where(std::ssize(training.labels), [&](int32_t row) { return training.labels[row] != unlabelled; });
  const Neighbours neighbours = nearest_neighbours(rows_of(training.z, labelled), z, 10);
  const Tensor votes = Tensor::zeros({z.size(0), classes});
  for (int64_t i = 0; i < z.size(0); ++i) {
    float rank = 0;
    for (const Neighbour& near : neighbours.of(i))
      votes.data()[i * classes + training.labels[labelled[near.index]]] += 1 / ++rank;
  }
  return votes / sum(votes, 1, ReducedAxis::keep);
}

}  // namespace

Model::Model(Parts parts, const Resources& resources)
    : parts_(std::make_shared<Parts>(std::move(parts))),
      extractor_(std::make_shared<Extractor>(parts_->trunk, settings().size,
                                             recipe_of(settings()).input(settings()).request, resources)) {
  std::unordered_map<uint64_t, int32_t> remembered;
  for (int32_t row = 0; row < std::ssize(training().novelty); ++row) remembered.emplace(training().contents[row], row);
  remembered_ = std::make_shared<decltype(remembered)>(std::move(remembered));
}

const FeatureShape& Model::shape() const { return extractor_->shape(); }

Preprocessing Model::preprocessing() const {
  return preprocessing_of(settings(), extractor_->resources().precision, parts_->range);
}

Model Model::reading(const std::string& bands, const std::string& range) const {
  if (bands.empty() && range.empty()) return *this;
  Parts parts = *parts_;
  if (!bands.empty()) parts.settings.bands = bands;
  if (!range.empty()) parts.settings.range = range;
  parts.settings.check();
  return {std::move(parts), extractor_->resources()};
}

void Model::check_contrast(const std::filesystem::path& file, const ImageSummary& summary) const {
  // A range that the user gave may be meant to clip, as a window on a CT scan is.
  if (settings().range.empty())
    naming_file(file, [&] { require_contrast(summary, parts_->range, parts_->least_span); });
}

Image Model::view(const std::filesystem::path& file) const {
  View view = view_of({file}, preprocessing());
  check_contrast(file, view.summary);
  return std::move(view.pixels);
}

int32_t Model::remembered(const FeatureSet& features, int32_t row) const {
  const auto found = remembered_->find(features.content(row));
  return found == remembered_->end() ? -1 : found->second;
}

Predictions Model::predict_rows(const FeatureSet& features, Rows rows, const PredictOptions& options) const {
  const NoGrad no_grad;
  const Features inputs = features.read(rows);
  const Features on_device = inputs.to(*extractor_->resources().backend);
  const Novelty& novelty = *parts_->novelty;
  std::vector<int32_t> known;
  for (const int32_t row : rows) known.push_back(remembered(features, row));

  Predictions result;
  Tensor probabilities;
  if (std::ranges::count(known, -1) == 0) {
    probabilities = parts_->head->probabilities(on_device);
    result = {.z = Tensor::empty({std::ssize(rows), training().z.size(1)}), .novelty = std::vector<float>(rows.size())};
  } else {
    const Placement placed = (*parts_->head)(on_device);
    probabilities = placed.probabilities;
    const Tensor scores = novelty(on_device.pooled, probabilities);
    result = {.z = novelty.moved_out(placed, scores).to(cpu()).clone(), .novelty = scores.values()};
  }
  const int64_t dim = result.z.size(1);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (known[i] < 0) continue;
    std::copy_n(training().z.data() + known[i] * dim, dim, result.z.data() + i * dim);
    result.novelty[i] = training().novelty[known[i]];
  }
  if (const std::optional<float> threshold = novelty.threshold()) {
    for (const float score : result.novelty) result.unknown.push_back(score > *threshold ? 1 : 0);
  }
  if (options.features) result.features = embedding_of(inputs.pooled, shape()).to(cpu());

  result.labels = result.runner_up = std::vector<int32_t>(rows.size(), unlabelled);
  result.confidence.resize(rows.size());
  if (classes().empty()) return result;
  if (!probabilities.defined()) probabilities = neighbours_votes(training(), std::ssize(classes()), result.z);
  const int64_t ranks = std::min<int64_t>(2, std::ssize(classes()));
  const std::vector<int32_t> best = top_k(probabilities, ranks).indices();
  for (size_t i = 0; i < rows.size(); ++i) {
    result.labels[i] = best[i * ranks];
    if (ranks > 1) result.runner_up[i] = best[i * ranks + 1];
  }
  result.confidence = max(probabilities, 1).values();
  if (options.probabilities) result.probabilities = probabilities.to(cpu());
  return result;
}

Predictions Model::predict_all(const FeatureSet& features, const PredictOptions& options) const {
  require(features.shape().pooled == shape().pooled, "the features have ", features.shape().pooled,
          " columns, and the model was trained on ", shape().pooled);
  // A workload's features come from the trunk as it was before a fine-tune.
  const ImageSource* images = settings().finetune ? features.source() : nullptr;
  const FeatureSet inputs = images != nullptr ? images->features_from(parts_->trunk, features.size(), options.progress)
                                              : features.through(parts_->trunk);
  Gatherer predictions(inputs.size());
  // A batch that holds only remembered samples needs no search among landmarks and references.
  std::vector<int32_t> order = first_rows(inputs.size());
  std::ranges::stable_partition(order, [&](int32_t row) { return remembered(inputs, row) < 0; });
  for_each_batch(order, batch_size, [&](Rows rows) {
    predictions.add(predict_rows(inputs, rows, options), rows);
    options.progress.step("Placing", predictions.size(), inputs.size());
  });
  predictions.all.inputs = inputs;
  return predictions.finish();
}

Predictions Model::predict_images(int64_t count, int64_t largest_chunk, const Extract& extract,
                                  const PredictOptions& options) const {
  require(!takes_tables(), "the model was trained on a feature table, so it takes such a table and no images");
  Gatherer predictions(count);
  const std::vector<int32_t> positions = first_rows(count);
  // Chunks grow from a small one, so that bad input is refused early.
  for (int64_t first = 0; first < count;) {
    const int64_t size = std::max(batch_size * options.peers.count, std::min(first, largest_chunk));
    const Rows chunk = Rows(positions).subspan(first, std::min(size, count - first));
    const auto report = [&](int64_t done, int64_t total) {
      options.progress.step("Placing", first + std::ssize(chunk) - total + done, count);
    };
    Extraction extraction = extract(chunk, {options.thumbnails, options.skip_bad, report, options.peers, count});
    for (ExtractedImage& image : extraction.images) {
      require(options.skip_bad || image.error.empty(), image.error);
      if (!image.error.empty()) options.progress.note("Skipped ", image.error);
      image.has_features = image.has_features && (!options.wanted || options.wanted(image.summary));
      if (!image.has_features) predictions.all.errors.push_back(image.error);
      if (image.has_features && options.thumbnails) predictions.all.thumbnails.push_back(image.thumbnail);
    }
    for (const int64_t i : extraction.drop_empty()) predictions.all.skipped.push_back(first + i);
    const FeatureSet features(shape(), extraction.contents(), std::move(extraction.features));
    for_each_batch(first_rows(features.size()), batch_size, [&](Rows rows) {
      predictions.add(predict_rows(features, rows, options), Rows(positions).subspan(predictions.size(), rows.size()));
    });
    first += std::ssize(chunk);
    options.progress.step("Placing", first, count);
  }
  return predictions.finish();
}

Predictions Model::predict_files(int64_t count, const std::function<ImageFile(int64_t)>& file,
                                 const PredictOptions& options) const {
  FeatureCache cache(options.cache, options.progress);
  const bool caches = !options.cache.empty() && !takes_tables() && cache_saves_time(count, file, cache, options.peers);
  const std::string context =
      caches ? feature_context(settings().backbone, *parts_->trunk, settings(), extractor_->resources().precision) : "";
  const Preprocessing how = preprocessing();
  const auto extract = [&](Rows images, ExtractOptions extracting) {
    const int64_t size = std::ssize(images);
    const auto file_at = [&](int64_t i) { return file(images[i]); };
    const std::vector<FileVersion> versions =
        caches ? file_versions(size, file_at, cache, options.progress) : std::vector<FileVersion>(size);
    const auto view = [&](int64_t i) { return view_of(file_at(i), how, versions[i]); };
    Extraction result;
    if (caches) {
      extracting.cache = &cache;
      extracting.context = context;
      for (const FileVersion& version : versions) extracting.digests.push_back(version.digest);
      extracting.thumbnails = true;  // A later `train` needs them.
      if (!how.range) result = (*extractor_)(size, [&](int64_t i) { return unless_deep(view(i)); }, extracting);
      extracting.context += range_context(how.range);
    }
    const auto is_deep = [](const ExtractedImage& image) { return image.summary.range.has_value(); };
    if (result.images.empty() || std::ranges::any_of(result.images, is_deep)) {
      result = (*extractor_)(size, view, extracting, std::move(result));
    }
    for (int64_t i = 0; i < size; ++i) {
      try {
        if (is_deep(result.images[i])) check_contrast(file_at(i).path, result.images[i].summary);
      } catch (const InputError& error) {
        result.images[i] = {.error = error.what()};
      }
    }
    return result;
  };
  // Each look in the cache opens all its files, so those should be few.
  constexpr int64_t features_at_once = 32 << 20;
  return predict_images(count, caches ? features_at_once / shape().values() : 0, extract, options);
}

Predictions Model::predict_all(std::span<const std::filesystem::path> files, const PredictOptions& options) const {
  return predict_files(std::ssize(files), [&](int64_t i) { return ImageFile{files[i]}; }, options);
}

Predictions Model::predict_all(std::span<const Image> images, const PredictOptions& options) const {
  const auto view = [&](const Image& image) {
    require(image.width > 0 && image.height > 0 && std::ssize(image.rgb) == image.width * image.height * 3,
            "image: ", image.rgb.size(), " bytes are not the RGB pixels of ", image.width, " x ", image.height);
    return View{test_view(image, preprocessing()), {content_hash(bytes_of(image.rgb), image.width)}};
  };
  const auto extract = [&](Rows chunk, const ExtractOptions& extracting) {
    return (*extractor_)(std::ssize(chunk), [&](int64_t i) { return view(images[chunk[i]]); }, extracting);
  };
  return predict_images(std::ssize(images), 0, extract, options);
}

Predictions Model::predict_all(const Dataset& data, const PredictOptions& options) const {
  if (!data.is_table()) return predict_files(data.size(), [&](int64_t i) { return data.image(i); }, options);
  require(takes_tables(), "the model was trained on images, so it takes no feature table");
  return predict_all(FeatureSet(data.features), options);
}

Prediction Model::only(const Predictions& predictions) const {
  return {predictions.z.values(), class_name(predictions.labels[0]), predictions.confidence[0], predictions.novelty[0]};
}

Prediction Model::predict(const std::filesystem::path& file) const { return only(predict_all(std::span(&file, 1))); }

Prediction Model::predict(const Image& image) const { return only(predict_all(std::span(&image, 1))); }

}  // namespace dren
