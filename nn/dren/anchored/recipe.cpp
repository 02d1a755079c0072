// The anchored recipe: a gate decides the class at full width, and the map learns only where to draw it.

#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/anchor_map.h>
#include <dren/nn/dren/anchored/gate.h>
#include <dren/nn/statistics/sampling.h>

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
        map_(scope / "map", shape.embedding, anchors_, settings.dim) {
    if (classes > 0) gate_.emplace(scope / "gate", shape, classes);
  }

  TrainedHead fit(const TrainingSet& data, const Settings& settings, const Progress& progress) const {
    const Examples all = data.train + data.validation;
    const Examples labelled = all.with_labels();
    const float accuracy = gate_ ? gate_->fit(data.features, labelled, settings.seed, progress) : NAN;

    const int64_t limit = std::min(most_map_rows, rows_to_fit(shape_.embedding));
    const Examples drawn = labelled.sample(limit, settings.seed) + all.without_labels().sample(limit, settings.seed);
    return {.history = map_.fit(samples_from(data.features, drawn), settings, progress),
            .validation_accuracy = accuracy};
  }

  Placement operator()(const Features& features) const override {
    const NoGrad no_grad;
    const Tensor logits = gate_ ? (*gate_)(features.pooled) : Tensor();
    return {map_(embedding_of(features.pooled, shape_), anchor_of(logits, features.pooled.size(0))),
            gate_ ? softmax(logits) : Tensor()};
  }

  NamedTensors state() const override { return tensors_.state(); }

 private:
  Tensor anchor_of(const Tensor& logits, int64_t count) const {
    if (anchors_ == 1) return Tensor::from_indices(std::vector<int32_t>(count), {count}, map_.backend());
    return top_k(logits, 1).viewed_as({count});
  }

  AnchorMap::Samples samples_from(const FeatureSet& features, const Examples& examples) const {
    const NoGrad no_grad;
    const auto read = [&](Rows at) { return features.embeddings(items_at(examples.rows, at)); };
    AnchorMap::Samples samples = {read, examples.labels, {}};
    if (anchors_ == 1) {
      std::ranges::fill(samples.labels, unlabelled);
      samples.choices.resize(examples.size());
      return samples;
    }
    for_each_batch(examples.rows, 256, [&](Rows rows) {
      const Tensor logits = (*gate_)(features.pooled(rows).to(map_.backend()));
      const std::vector<int32_t> best = top_k(logits, std::min(choices_taught, anchors_)).indices();
      samples.choices.insert(samples.choices.end(), best.begin(), best.end());
    });
    return samples;
  }

  Module tensors_;
  FeatureShape shape_;
  int64_t anchors_;
  AnchorMap map_;
  std::optional<Gate> gate_;
};

std::optional<Settings> defaults(const SettingsText& /*given*/) { return Settings(); }

RecipeInput input(const Settings& settings) {
  // The gate is fitted in one go, so it has no epochs to draw fresh views for.
  return {.request = {.earlier_blocks = true}, .views = settings.views == Settings::fresh_views ? 4 : settings.views};
}

TrainedHead train(const TrainingSet& data, const Settings& settings, Backend& backend, const Progress& progress) {
  const auto head = std::make_shared<AnchoredHead>(Scope::random(settings.seed, backend), data.features.shape(),
                                                   data.classes, settings);
  TrainedHead trained = head->fit(data, settings, progress);
  trained.head = head;
  return trained;
}

std::shared_ptr<const Head> load(const NamedTensors& state, const FeatureShape& shape, int64_t classes,
                                 const Settings& settings, Backend& backend) {
  return std::make_shared<AnchoredHead>(Scope::saved(state, backend), shape, classes, settings);
}

}  // namespace

const Recipe& anchored_recipe() {
  static const Recipe recipe = {.name = "anchored",
                                .title = "The anchored recipe",
                                .learns_from_validation = true,
                                .methods = {"anchored"},
                                .defaults = defaults,
                                .input = input,
                                .train = train,
                                .load = load};
  return recipe;
}

}  // namespace dren
