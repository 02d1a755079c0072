// The anchored recipe: a gate decides the class at full width, and the map learns only where to draw it.

#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/anchor_map.h>
#include <dren/nn/dren/anchored/gate.h>
#include <dren/nn/dren/anchored/sampling.h>

#include <algorithm>
#include <optional>

namespace dren {
namespace {

constexpr int64_t choices_taught = 3;
constexpr int64_t most_map_rows = 50000;

class AnchoredHead : public Head {
 public:
  AnchoredHead(const Scope& scope, const FeatureShape& shape, int64_t classes, const Settings& settings)
      : tensors_(scope),
        shape_(shape),
        // At lambda = 1 the labels have no say in the map.
        anchors_(settings.lambda < 1 ? std::max<int64_t>(classes, 1) : 1),
        map_(scope / "map", shape.last_block, anchors_, settings.dim) {
    if (classes > 0) gate_.emplace(scope / "gate", shape, classes);
  }

  std::vector<Epoch> fit(const TrainingSet& data, const Settings& settings, const Progress& progress) const {
    const Examples all = data.train + data.validation;
    const Examples labelled = labelled_of(all);
    const float accuracy = gate_ ? gate_->fit(data.features, labelled, settings.seed, progress) : NAN;

    const int64_t limit = std::min(most_map_rows, rows_to_fit(shape_.last_block));
    const Examples drawn =
        sample_of(labelled, limit, settings.seed) + sample_of(unlabelled_of(all), limit, settings.seed);
    std::vector<Epoch> history = map_.fit(lesson_from(data.features, drawn), settings, progress);
    for (Epoch& epoch : history) epoch.validation_accuracy = accuracy;
    return history;
  }

  Placement operator()(const Features& features) const override {
    const NoGrad no_grad;
    const Tensor logits = gate_ ? (*gate_)(features.averages) : Tensor();
    return {map_(last_block(features.averages, shape_), anchor_of(logits, features.averages.size(0))),
            gate_ ? softmax(logits) : Tensor()};
  }

  NamedTensors state() const override { return tensors_.state(); }

 private:
  Tensor anchor_of(const Tensor& logits, int64_t count) const {
    if (anchors_ == 1) return Tensor::from_indices(std::vector<int32_t>(count), {count}, map_.backend());
    return top_k(logits, 1).viewed_as({count});
  }

  AnchorMap::Lesson lesson_from(const FeatureSet& features, const Examples& examples) const {
    const NoGrad no_grad;
    const auto read = [&](std::span<const int32_t> at) { return features.last_block(items_at(examples.rows, at)); };
    AnchorMap::Lesson lesson = {read, examples.labels, {}};
    if (anchors_ == 1) {
      std::ranges::fill(lesson.labels, unlabelled);
      lesson.choices.resize(examples.size());
      return lesson;
    }
    for_each_batch(examples.rows, 256, [&](std::span<const int32_t> rows) {
      const Tensor logits = (*gate_)(features.averages(rows).to(map_.backend()));
      const std::vector<int32_t> best = top_k(logits, std::min(choices_taught, anchors_)).indices();
      lesson.choices.insert(lesson.choices.end(), best.begin(), best.end());
    });
    return lesson;
  }

  Module tensors_;
  FeatureShape shape_;
  int64_t anchors_;
  AnchorMap map_;
  std::optional<Gate> gate_;
};

FeatureRequest request(const Settings& /*settings*/) { return {.every_block = true}; }

TrainedHead train(const TrainingSet& data, const Settings& settings, Backend& backend, const Progress& progress) {
  const auto head = std::make_shared<AnchoredHead>(Scope::random(settings.seed, backend), data.features.shape(),
                                                   data.classes, settings);
  return {head, head->fit(data, settings, progress)};
}

std::shared_ptr<const Head> load(const NamedTensors& state, const FeatureShape& shape, int64_t classes,
                                 const Settings& settings, Backend& backend) {
  return std::make_shared<AnchoredHead>(Scope::saved(state, backend), shape, classes, settings);
}

}  // namespace

const Recipe& anchored_recipe() {
  static const Recipe recipe = {request, train, load};
  return recipe;
}

}  // namespace dren
