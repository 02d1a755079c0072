#include <dren/data/io/files.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/model.h>
#include <dren/nn/dren/trunk.h>
#include <dren/nn/neighbours/knn.h>

#include <algorithm>

namespace dren {
namespace {

/// Gathers the predictions for up to `total` samples as they come, in arrays that are allocated once.
class Gatherer {
 public:
  explicit Gatherer(int64_t total) : total_(total) {}

  void add(const Predictions& more) {
    copy_rows(more.z, all.z);
    if (more.features.defined()) copy_rows(more.features, all.features);
    all.labels.insert(all.labels.end(), more.labels.begin(), more.labels.end());
    all.confidence.insert(all.confidence.end(), more.confidence.begin(), more.confidence.end());
    all.novelty.insert(all.novelty.end(), more.novelty.begin(), more.novelty.end());
  }

  Predictions finish() {
    for (Tensor* matrix : {&all.z, &all.features}) {
      if (matrix->defined() && all.size() < total_) *matrix = slice(*matrix, 0, 0, all.size());
    }
    return std::move(all);
  }

  Predictions all;

 private:
  void copy_rows(const Tensor& rows, Tensor& matrix) const {
    if (!matrix.defined()) matrix = Tensor::empty({total_, rows.size(1)});
    std::copy_n(rows.data(), rows.count(), matrix.data() + all.size() * rows.size(1));
  }

  int64_t total_;
};

/// For a head that has learned no classes: the share of each class among the nearest labelled points of the map. Nearer
/// points weigh more, which also settles ties.
Tensor neighbours_votes(const TrainingMap& training, int64_t classes, const Tensor& z) {
  std::vector<int32_t> labelled = first_rows(std::ssize(training.labels));
  std::erase_if(labelled, [&](int32_t row) { return training.labels[row] == unlabelled; });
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

Model::Model(Parts parts, Backend& backend, Precision precision)
    : parts_(std::make_shared<Parts>(std::move(parts))), backend_(&backend), precision_(precision) {
  if (parts_->trunk) trunk_ = std::make_shared<FrozenTrunk>(*parts_->trunk, settings(), backend, precision);
}

Image Model::view(const Image& image) const {
  require(image.width > 0 && image.height > 0 && std::ssize(image.rgb) == image.width * image.height * 3,
          "image: ", image.rgb.size(), " bytes are not the RGB pixels of ", image.width, " x ", image.height);
  return test_view(image, preprocessing_of(settings(), precision_, parts_->range));
}

Image Model::view_if(const std::filesystem::path& file, const std::function<bool(const ImageSummary&)>& wanted) const {
  const MappedFile mapped = open_image(file);
  const DecodeOptions decoding = preprocessing_of(settings(), precision_, parts_->range).decoding();
  Image result;
  const auto take_view = [&](const Image& image) { result = view(image); };
  naming_file(file, [&] {
    if (!wanted) return with_image(mapped.bytes(), decoding, take_view);
    if (!wanted(summarise_image(mapped.bytes(), decoding, take_view))) result = {};
  });
  return result;
}

Predictions Model::predict_rows(const FeatureSet& features, std::span<const int32_t> rows, bool keep_features) const {
  const NoGrad no_grad;
  const Features inputs = features.test_view(rows);
  const Features on_device = inputs.to(*backend_);
  Placement placed = (*parts_->head)(on_device);
  Predictions result = {.z = placed.z.to(cpu()),
                        .novelty = (*parts_->novelty)(on_device.averages, placed.probabilities).values()};
  if (keep_features) result.features = last_block(inputs.averages, shape());
  if (classes().empty()) {
    result.labels.resize(rows.size(), unlabelled);
    result.confidence.resize(rows.size(), 0);
    return result;
  }
  if (!placed.probabilities.defined())
    placed.probabilities = neighbours_votes(training(), std::ssize(classes()), result.z);
  result.labels = most_likely(placed.probabilities);
  result.confidence = max(placed.probabilities, 1).values();
  return result;
}

Predictions Model::predict_all(const FeatureSet& features, const PredictOptions& options) const {
  require(features.shape().averages == shape().averages, "the features have ", features.shape().averages,
          " columns, and the model was trained on ", shape().averages);
  Gatherer predictions(features.size());
  for_each_batch(first_rows(features.size()), 256, [&](std::span<const int32_t> rows) {
    predictions.add(predict_rows(features, rows, options.features));
    options.progress.step("Placing", predictions.all.size(), features.size());
  });
  return predictions.finish();
}

Predictions Model::predict_views(int64_t count, const ViewMaker& view, const PredictOptions& options) const {
  require(trunk_ != nullptr, "the model was trained on a feature table, so it takes such a table and no images");
  const Peers& peers = options.peers;
  const int64_t chunk = FrozenTrunk::chunk(peers.count);
  Gatherer predictions(count);
  for (int64_t first = 0; first < count; first += chunk) {
    const auto report = [&](int64_t done) { options.progress.step("Placing", first + done * peers.count, count); };
    const int64_t size = std::min(chunk, count - first);
    const std::vector<std::string> records = peers.share_out(size, [&](int64_t begin, int64_t end) {
      return (*trunk_)(first + begin, first + end, view, options.thumbnails, report);
    });
    const FeatureSet features(shape(), {trunk_->halves(records)});
    if (features.size() > 0) predictions.add(predict_rows(features, first_rows(features.size()), options.features));
    for (int64_t i = 0; i < size; ++i) {
      if (records[i].empty()) {
        predictions.all.skipped.push_back(first + i);
      } else if (options.thumbnails) {
        predictions.all.thumbnails.emplace_back(trunk_->thumbnail(records[i]));
      }
    }
  }
  options.progress.step("Placing", count, count);
  return predictions.finish();
}

Predictions Model::predict_files(int64_t count, const std::function<std::filesystem::path(int64_t)>& file,
                                 const PredictOptions& options) const {
  std::map<int64_t, std::string> errors;
  std::mutex failing;
  const auto view_or_skip = [&](int64_t i) {
    try {
      return view_if(file(i), options.wanted);
    } catch (const InputError& error) {
      if (!options.skip_bad) throw;
      const std::scoped_lock lock(failing);
      errors[i] = error.what();
      return Image();
    }
  };
  Predictions predictions = predict_views(count, view_or_skip, options);
  for (const int64_t i : predictions.skipped) {
    for (const std::string& error : options.peers.all_gather(errors[i])) {
      if (!error.empty()) options.progress.note("Skipped ", error);
    }
  }
  return predictions;
}

Predictions Model::predict_all(std::span<const std::filesystem::path> files, const PredictOptions& options) const {
  return predict_files(std::ssize(files), [&](int64_t i) { return files[i]; }, options);
}

Predictions Model::predict_all(std::span<const Image> images, const PredictOptions& options) const {
  return predict_views(std::ssize(images), [&](int64_t i) { return view(images[i]); }, options);
}

Predictions Model::predict_all(const Dataset& data, const PredictOptions& options) const {
  if (!data.is_table()) return predict_files(data.size(), [&](int64_t i) { return data.file(i); }, options);
  require(shape().table, "the model was trained on images, so it takes no feature table");
  return predict_all(FeatureSet(Tensor::from(data.features, {data.size(), data.columns})), options);
}

Prediction Model::only(const Predictions& predictions) const {
  return {predictions.z.values(), class_name(predictions.labels[0]), predictions.confidence[0], predictions.novelty[0]};
}

Prediction Model::predict(const std::filesystem::path& file) const { return only(predict_all(std::span(&file, 1))); }

Prediction Model::predict(const Image& image) const { return only(predict_all(std::span(&image, 1))); }

}  // namespace dren
