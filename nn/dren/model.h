#pragma once

#include <dren/nn/dren/novelty.h>
#include <dren/nn/dren/workload.h>

#include <filesystem>
#include <optional>
#include <unordered_map>

namespace dren {

class Extractor;
struct ExtractOptions;
struct Extraction;

/// What a model says of one image.
struct Prediction {
  std::vector<float> z;  ///< Its place on the map.
  std::string label;     ///< Empty if the model has no classes.
  float confidence = 0;  ///< The chance, from 0 to 1, that the label is right.
  float novelty = 0;     ///< How unlike the training images it is.
};

/// The same for many samples, in their order and on the host.
struct Predictions {
  Tensor z;
  std::vector<int32_t> labels;  ///< Positions in Model::classes(), or `unlabelled` if there are none.
  std::vector<float> confidence, novelty;
  Tensor features;                      ///< If asked for: the trunk's embeddings.
  std::vector<std::string> thumbnails;  ///< If asked for: a small JPEG of each image.
  std::vector<int64_t> skipped;         ///< The rising positions of the files that were left out, and so have no row.
  /// The next likeliest class, or `unlabelled` if there is no other.
  std::vector<int32_t> runner_up;
  /// 1 where the novelty is past the model's threshold, else 0. Empty if the model, being of version 1, has none.
  std::vector<uint8_t> unknown;
  FeatureSet inputs;                ///< What they were made from, if that was a table or a FeatureSet.
  Tensor probabilities;             ///< If asked for, and the model has classes: a column for each.
  std::vector<std::string> errors;  ///< For each of `skipped`: why it cannot be read. Empty if it was not `wanted`.

  int64_t size() const { return std::ssize(labels); }
};

struct PredictOptions {
  bool features = false;
  Progress progress;
  Peers peers;
  bool thumbnails = false;
  bool skip_bad = false;  ///< Leaves out the image files that cannot be read, with a note for each.
  /// If given, leaves out the image files that it does not accept.
  std::function<bool(const ImageSummary&)> wanted;
  std::filesystem::path cache;  ///< The feature cache's folder, for when there are enough files to repay a look.
  bool probabilities = false;
};

/// What a model remembers of the samples that it was trained on. Their places and novelty are as if it had not seen
/// them, and it gives the same when it meets one again.
struct TrainingMap {
  Tensor z;
  std::vector<float> novelty;  ///< Empty in version 1, which treats them as it does any sample.
  std::vector<int32_t> labels;
  std::vector<uint64_t> contents;  ///< Hashes by which to recognise them.
  /// For the t-SNE baseline: the embeddings and labels of as many as t-SNE can take. A table's would be its very rows,
  /// so those stay in the run folder, and are absent from a model that was loaded from its file alone.
  Tensor sample_features;
  std::vector<int32_t> sample_labels;
};

/// A trained map, from pixels to predictions. Copies share it, and any number of threads may predict at once.
///
///     const Model model = Model::load("run");
///     const Prediction prediction = model.predict("photo.jpg");
///
/// A sample's result does not depend on what it is predicted with.
class Model {
 public:
  /// The version of the file format that save() writes. load() reads it and all before it.
  static constexpr int format_version = 2;
  static constexpr const char* file_name = "model.safetensors";
  static constexpr const char* baseline_name = "baseline.safetensors";

  struct Parts {
    Settings settings;
    std::vector<std::string> classes;
    ModelInput input;
    std::shared_ptr<const Trunk> trunk;
    std::optional<SampleRange> range;  ///< For images of more than 8 bits.
    float least_span = INFINITY;       ///< See require_contrast().
    std::shared_ptr<const Head> head;
    std::shared_ptr<const Novelty> novelty;
    TrainingMap training;

    // These are not saved.
    std::vector<Epoch> history;
    double validation_accuracy = NAN;
  };

  /// The head and the novelty score must be on the back end of `resources`.
  Model(Parts parts, const Resources& resources);

  /// From a model file or a run folder. Throws InputError, naming the file and the cause.
  static Model load(const std::filesystem::path& path, Backend& backend = cpu(), Precision precision = Precision::fast);
  /// The same with the back end, the precision and any accelerator of `resources`.
  static Model load(const std::filesystem::path& path, const Resources& resources);
  void save(const std::filesystem::path& file) const;
  /// Writes what save() keeps out of a table's model, under `baseline_name`.
  void save_baseline(const std::filesystem::path& folder) const;

  /// The same model, reading image files by another --bands or --range. An empty one stays as it is.
  Model reading(const std::string& bands, const std::string& range) const;

  const Settings& settings() const { return parts_->settings; }
  const std::vector<std::string>& classes() const { return parts_->classes; }
  const ModelInput& input() const { return parts_->input; }
  /// Of the columns of the table that it was trained on, if that had any.
  const std::vector<std::string>& headings() const { return input().headings; }
  bool takes_tables() const { return input().columns > 0; }
  const FeatureShape& shape() const;
  const std::vector<Epoch>& history() const { return parts_->history; }
  double validation_accuracy() const { return parts_->validation_accuracy; }
  const TrainingMap& training() const { return parts_->training; }
  /// The name of a predicted class; empty for `unlabelled`.
  std::string class_name(int32_t label) const { return label < 0 ? "" : classes()[label]; }

  Prediction predict(const std::filesystem::path& file) const;
  Prediction predict(const Image& image) const;

  /// These stream: only a few images are in memory at a time.
  Predictions predict_all(std::span<const std::filesystem::path> files, const PredictOptions& options = {}) const;
  Predictions predict_all(std::span<const Image> images, const PredictOptions& options = {}) const;
  /// Images or a feature table, whichever the model was trained on.
  Predictions predict_all(const Dataset& data, const PredictOptions& options = {}) const;
  /// From features that are at hand.
  Predictions predict_all(const FeatureSet& features, const PredictOptions& options = {}) const;

  /// An image file as the trunk sees it.
  Image view(const std::filesystem::path& file) const;

 private:
  /// Computes the features of the images at some consecutive positions.
  using Extract = std::function<Extraction(Rows images, const ExtractOptions& options)>;

  Preprocessing preprocessing() const;
  /// Throws InputError if the model's range would turn a deep image nearly flat.
  void check_contrast(const std::filesystem::path& file, const ImageSummary& summary) const;
  Predictions predict_files(int64_t count, const std::function<ImageFile(int64_t)>& file,
                            const PredictOptions& options) const;
  Predictions predict_images(int64_t count, int64_t largest_chunk, const Extract& extract,
                             const PredictOptions& options) const;
  /// A sample's row in training(), or -1.
  int32_t remembered(const FeatureSet& features, int32_t row) const;
  Predictions predict_rows(const FeatureSet& features, Rows rows, const PredictOptions& options) const;
  Prediction only(const Predictions& predictions) const;

  std::shared_ptr<const Parts> parts_;
  std::shared_ptr<const Extractor> extractor_;
  std::shared_ptr<const std::unordered_map<uint64_t, int32_t>> remembered_;  ///< By content: its row in training().
};

/// Trains a model on the training side of `fold`.
Model fit(const Workload& workload, const Fold& fold, const Settings& settings, const Resources& resources = {});

}  // namespace dren
