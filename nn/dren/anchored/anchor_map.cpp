#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/anchored/anchor_map.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t most_components = 64;
constexpr float anchor_rate_ratio = 20;  ///< Anchors have the whole map to cross, where weights move a little.

constexpr int64_t jitter_count = 4096;

/// With no anchors to start from, the network has to find the whole layout, which takes longer.
int64_t default_steps(int64_t anchors) { return anchors == 1 ? 2000 : std::clamp<int64_t>(5 * anchors, 600, 5000); }

/// One cycle (Smith and Topin, 2019): up to the full rate in the first tenth of training, then down to nothing.
float one_cycle(float done) { return std::min(done / 0.1F, (1 - done) / 0.9F); }

}  // namespace

AnchorMap::AnchorMap(const Scope& scope, int64_t width, int64_t anchors, int64_t dim)
    : Module(scope),
      centre_(scope.buffer("centre", {width}, all_equal_to(0))),
      axes_(scope.buffer("axes", {width, std::min(most_components, width)}, all_equal_to(0))),
      anchors_(scope.parameter("anchors", {anchors, dim}, uniform_within(0.1F))),
      offsets_(scope / "offsets", axes_.size(1), anchors * dim, {128, 64}) {}

Tensor AnchorMap::components(const Tensor& features) const { return matmul(features - centre_, axes_); }

Tensor AnchorMap::places(const Tensor& components) const {
  return anchors_ + reshape(offsets_(components), {-1, anchors_.size(0), anchors_.size(1)});
}

Tensor AnchorMap::logits(const Tensor& z) const { return -4 * log(1 + squared_distances(z, anchors_)); }

Tensor AnchorMap::operator()(const Tensor& features, const Tensor& anchor_of) const {
  return pick(places(components(features)), anchor_of);
}

Tensor AnchorMap::start_from(const Samples& samples, uint64_t seed) const {
  const NoGrad no_grad;
  const Tensor typical =
      samples.features(sample_indices(std::ssize(samples.labels), rows_for_statistics, seed)).to(backend());
  const Moments moments = column_moments(typical);
  centre_.assign(moments.mean);
  axes_.assign(principal_axes(typical - centre_, axes_.size(1), seed));
  const Tensor variances = column_moments(components(typical)).variance;
  const Tensor unit = at_least(max(variances, 0), 1e-30F);
  axes_.assign(axes_ / sqrt(unit));

  // Each anchor starts where the first components put its class, so the map's overall layout is the data's.
  const Tensor means = components(class_means(samples.features, samples.labels, anchors_.size(0)).to(backend()));
  const int64_t dim = anchors_.size(1);
  const Tensor padded = concatenate({means, Tensor::zeros(anchors_.shape(), backend())}, 1);
  if (anchors_.size(0) > 1) anchors_.assign(anchors_ + 5 * slice(padded, 1, 0, dim));

  // Samples differ by more than the components show. Noise of about that size keeps the network from learning the
  // training samples by heart, and vanishes for a narrow table, whose components show all.
  const float unseen = (relu(sum(moments.variance) - sum(variances)) / unit).item();
  Random random({seed});
  return Tensor::normal({jitter_count, axes_.size(1)}, std::min(std::sqrt(unseen / most_components), 0.2F), random,
                        backend());
}

std::vector<Epoch> AnchorMap::fit(const Samples& samples, const Settings& settings, const Progress& progress) const {
  const auto seed = static_cast<uint64_t>(settings.seed);
  const Tensor jitters = start_from(samples, seed);
  const int64_t count = std::ssize(samples.labels);
  note_lowered_perplexity(settings, count, progress);
  const Tensor inputs =
      stack_batches(first_rows(count), [&](Rows rows) { return components(samples.features(rows).to(backend())); });
  const double lambda = anchors_.size(0) > 1 ? settings.lambda : 1;
  const Divergence divergence = divergence_of(settings);
  const int64_t size = std::min(settings.batch, count);
  const int64_t batches = ceil_div(count, size);
  const int64_t epochs = settings.epochs > 0 ? settings.epochs : ceil_div(default_steps(anchors_.size(0)), batches);
  const float decay = 300.0F / std::max<int64_t>(epochs * batches, 600);  // The same in all, however long the run.
  const auto rate = static_cast<float>(settings.rate);
  Adam adam({{offsets_.parameters(), rate, decay}, {{{"anchors", anchors_}}, anchor_rate_ratio * rate}});

  ShuffledBatches order(count, size, seed);
  Random random({seed});
  const int64_t ranks = std::ssize(samples.choices) / count;
  const auto read = [&](int64_t epoch, int64_t step) -> Batch {
    const Rows rows = order.rows(epoch, step);
    std::vector<int32_t> choice, other_choice, other_label, jitter;
    for (const int32_t i : rows) {
      choice.push_back(samples.choices[i * ranks]);
      other_choice.push_back(samples.choices[i * ranks + random.below(ranks)]);
      other_label.push_back(samples.labels[i] == unlabelled ? unlabelled : other_choice.back());
      jitter.push_back(random.below(jitter_count));
    }
    return {samples.features(rows),   index_tensor(rows),
            index_tensor(jitter),     index_tensor(items_at(samples.labels, rows)),
            index_tensor(choice),     index_tensor(other_choice),
            index_tensor(other_label)};
  };
  const auto loss = [&](const Batch& batch) -> Loss {
    const Tensor everywhere = places(take_rows(inputs, batch[1]) + take_rows(jitters, batch[2]));
    const Tensor z = pick(everywhere, batch[4]);
    // A new sample may go to a class that this one nearly went to, and must then land among that class.
    const Tensor elsewhere = pick(everywhere, batch[5]);
    const Tensor ce = cross_entropy(logits(z), batch[3]) + cross_entropy(logits(elsewhere), batch[6]);
    const Tensor apart =
        divergence(gaussian_affinities(batch[0], settings.perplexity), student_t_affinities(z, settings.nu));
    return {(1 - lambda) * ce + lambda * apart, ce, apart};
  };
  return run_training({.modules = {{"map", *this}},
                       .epochs = epochs,
                       .steps = batches,
                       .batch = read,
                       .loss = loss,
                       .schedule = one_cycle,
                       .stage = "Drawing the map",
                       .progress = progress},
                      adam);
}

}  // namespace dren
