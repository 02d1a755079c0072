// The anchored recipe: a gate decides the class at full width, and the map learns only where to draw it.

#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/anchor_map.h>
#include <dren/nn/dren/anchored/cores.h>
#include <dren/nn/dren/anchored/gate.h>
#include <dren/nn/dren/anchored/landmarks.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <optional>

namespace dren {
namespace {

constexpr int64_t most_map_rows = 50000;
constexpr int64_t most_landmarks = 4096;

/// A model of version 1 has neither landmarks nor cores, and one that does not show classes has no cores.
struct AnchoredHead : Head {
  AnchoredHead(FeatureShape shape, std::optional<Gate> gate, AnchorMap map)
      : shape(std::move(shape)), gate(std::move(gate)), map(std::move(map)) {}

  Placement operator()(const Features& features) const override {
    const NoGrad no_grad;
    return place(embedding_of(features.pooled, shape), gate ? (*gate)(features.pooled) : Tensor());
  }

  Tensor probabilities(const Features& features) const override {
    const NoGrad no_grad;
    return gate ? softmax((*gate)(features.pooled)) : Tensor();
  }

  /// `logits` are absent if there are no classes.
  Placement place(const Tensor& embeddings, const Tensor& logits) const {
    const Tensor z =
        draw(embeddings, map.anchors() > 1 ? most_likely(logits) : std::vector<int32_t>(embeddings.size(0)));
    Placement placed = cores ? (*cores)(z, logits) : Placement{z};
    if (logits.defined()) placed.probabilities = softmax(logits);
    return placed;
  }

  Tensor draw(const Tensor& embeddings, const std::vector<int32_t>& anchors) const {
    const Tensor components = map.components(embeddings);
    const Tensor z = map(components, index_tensor(anchors, map.backend()));
    return landmarks ? (*landmarks)(components, anchors, z) : z;
  }

  NamedTensors state() const override {
    NamedTensors state = with_prefix("map", map.state());
    if (gate) state.merge(with_prefix("gate", gate->state()));
    if (landmarks) state.merge(with_prefix("landmarks", landmarks->state()));
    if (cores) state.merge(with_prefix("cores", cores->state()));
    return state;
  }

  FeatureShape shape;
  std::optional<Gate> gate;
  AnchorMap map;
  std::optional<Landmarks> landmarks;
  std::optional<Cores> cores;
};

std::optional<Settings> defaults(const SettingsText& /*given*/) { return Settings(); }

RecipeInput input(const Settings& settings) {
  // The gate is fitted in one go, so it has no epochs to draw fresh views for.
  return {.request = {.earlier_blocks = true}, .views = settings.views == Settings::fresh_views ? 4 : settings.views};
}

/// Fits the parts of `head` that follow the map's network, from the `drawn` examples and their `anchors`.
void fit_landmarks_and_cores(AnchoredHead& head, const FeatureSet& features, const Examples& drawn,
                             const std::vector<int32_t>& anchors, float skill, uint64_t seed) {
  const NoGrad no_grad;
  Backend& backend = head.map.backend();
  const OfRows embeddings = [&](Rows at) { return features.embeddings(items_at(drawn.rows, at)).to(backend); };
  const std::vector<int32_t> guides = sample_indices(drawn.size(), most_landmarks, seed);
  if (std::ssize(guides) >= Landmarks::fewest) {
    const Tensor components = stack_batches(guides, [&](Rows at) { return head.map.components(embeddings(at)); });
    const std::vector<int32_t> own = items_at(anchors, guides);
    head.landmarks.emplace(components, head.map(components, index_tensor(own, backend)), own,
                           features.samples_per_reference());
  }
  if (head.map.anchors() == 1) return;
  const Tensor z = stack_batches(first_rows(drawn.size()),
                                 [&](Rows at) { return head.draw(embeddings(at), items_at(anchors, at)); });
  head.cores.emplace(Scope::random(seed, backend), head.map.anchors(), z.size(1)).fit(z, anchors, skill);
}

TrainedHead train(const TrainingSet& data, const Settings& settings, Backend& backend, const Progress& progress) {
  const FeatureSet& features = data.features;
  const auto seed = static_cast<uint64_t>(settings.seed);
  const Scope scope = Scope::random(seed, backend);
  const Examples all = data.train + data.validation;
  std::optional<Gate> gate;
  Gate::HeldOutResults held_out;
  if (data.classes > 0) {
    held_out =
        gate.emplace(scope / "gate", features.shape(), data.classes).fit(features, all.with_labels(), seed, progress);
  }

  // Labels shape the map unless lambda gives them no say, or they have not been shown to say anything of the features.
  const bool shows_classes = settings.lambda < 1 && held_out.skill > 0;
  const int64_t limit = std::min(most_map_rows, rows_to_fit(features.shape().embedding));
  const Examples drawn = shows_classes
                             ? all.with_labels().sample(limit, seed) + all.without_labels().sample(limit, seed)
                             : all.at(sample_indices(all.size(), limit, seed));
  AnchorMap::Samples samples = {.features = [&](Rows at) { return features.embeddings(items_at(drawn.rows, at)); }};
  if (shows_classes) {
    for_each_batch(drawn.rows, 256, [&](Rows rows) { append(samples.anchors, most_likely(held_out.by_sample(rows))); });
    samples.skill = held_out.skill;
  }
  samples.anchors.resize(drawn.size());

  const auto head = std::make_shared<AnchoredHead>(
      features.shape(), gate,
      AnchorMap(scope / "map", features.shape().embedding, shows_classes ? data.classes : 1, settings.dim));
  TrainedHead trained = {head, head->map.fit(samples, settings, progress), held_out.accuracy};
  fit_landmarks_and_cores(*head, features, drawn, samples.anchors, held_out.skill, seed);
  trained.place_held_out = [head, features, logits = held_out.by_sample, &backend](Rows rows) {
    const NoGrad no_grad;
    return head->place(features.embeddings(rows).to(backend), logits ? logits(rows) : Tensor());
  };
  trained.logits_without_group = held_out.by_group;
  return trained;
}

std::shared_ptr<const Head> load(const NamedTensors& state, const FeatureShape& shape, int64_t classes,
                                 const Settings& settings, Backend& backend) {
  const Scope scope = Scope::saved(state, backend);
  const bool has_one_anchor = state.contains("map.anchors") && state.at("map.anchors").count() == settings.dim;
  const auto head = std::make_shared<AnchoredHead>(
      shape, classes > 0 ? std::optional(Gate(scope / "gate", shape, classes)) : std::nullopt,
      AnchorMap(scope / "map", shape.embedding, has_one_anchor ? 1 : classes, settings.dim));
  if (state.contains("landmarks.places")) head->landmarks.emplace(without_prefix("landmarks", state), backend);
  if (state.contains("cores.cores")) head->cores.emplace(scope / "cores", classes, settings.dim);
  return head;
}

void upgrade_version_1(NamedTensors& state) {
  NamedTensors map = without_prefix("map", state);
  AnchorMap::upgrade_version_1(map);
  state.merge(with_prefix("map", map));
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
                                .load = load,
                                .upgrade_version_1 = upgrade_version_1};
  return recipe;
}

}  // namespace dren
