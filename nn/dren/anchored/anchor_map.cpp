#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/anchored/anchor_map.h>
#include <dren/nn/dren/anchored/sampling.h>
#include <dren/nn/dren/anchored/statistics.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/optimisers.h>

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
float rate_factor(int64_t step, int64_t steps) {
  const float done = (static_cast<float>(step) + 0.5F) / static_cast<float>(steps);
  return std::min(done / 0.1F, (1 - done) / 0.9F);
}

/// The inputs of one step. They keep their arrays, so that a back end can replay the step.
class Batch {
 public:
  Batch(int64_t size, int64_t width, Backend& backend) : features(Tensor::empty({size, width}, backend)) {
    for (Tensor* part : {&rows, &labels, &choice, &other_choice, &other_label, &jitter}) {
      *part = Tensor::empty({size}, backend, Element::index);
    }
  }

  void fill(const AnchorMap::Lesson& lesson, const std::vector<int32_t>& positions, Random& random) const {
    const int64_t ranks = std::ssize(lesson.choices) / std::ssize(lesson.labels);
    std::vector<int32_t> first;
    std::vector<int32_t> other;
    std::vector<int32_t> other_if_labelled;
    std::vector<int32_t> jitters;
    for (const int32_t i : positions) {
      first.push_back(lesson.choices[i * ranks]);
      other.push_back(lesson.choices[i * ranks + random.below(ranks)]);
      other_if_labelled.push_back(lesson.labels[i] == unlabelled ? unlabelled : other.back());
      jitters.push_back(random.below(jitter_count));
    }
    const auto upload = [](const Tensor& part, const std::vector<int32_t>& indices) {
      part.assign(Tensor::from_indices(indices, part.shape()));
    };
    features.assign(lesson.features(positions));
    upload(rows, positions);
    upload(labels, items_at(lesson.labels, positions));
    upload(choice, first);
    upload(other_choice, other);
    upload(other_label, other_if_labelled);
    upload(jitter, jitters);
  }

  Tensor features, rows, labels, choice, other_choice, other_label, jitter;
};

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

Tensor AnchorMap::start_from(const Lesson& lesson, uint64_t seed) const {
  const NoGrad no_grad;
  const Tensor typical =
      lesson.features(sample_indices(std::ssize(lesson.labels), rows_for_statistics, seed)).to(backend());
  centre_.assign(column_means(typical));
  axes_.assign(principal_axes(typical - centre_, axes_.size(1), seed));
  const Tensor variances = mean_squares(components(typical));
  const Tensor unit = at_least(max(variances, 0), 1e-30F);
  axes_.assign(axes_ / sqrt(unit));

  // Each anchor starts where the first components put its class, so the map's overall layout is the data's.
  const Tensor means = components(class_means(lesson.features, lesson.labels, anchors_.size(0)).to(backend()));
  const int64_t dim = anchors_.size(1);
  const Tensor padded = concatenate({means, Tensor::zeros(anchors_.shape(), backend())}, 1);
  if (anchors_.size(0) > 1) anchors_.assign(anchors_ + 5 * slice(padded, 1, 0, dim));

  // Samples differ by more than the components show. Noise of about that size keeps the network from learning the
  // training samples by heart, and vanishes for a narrow table, whose components show all.
  const float unseen = (relu(sum(mean_squares(typical - centre_)) - sum(variances)) / unit).item();
  Random random({seed});
  return Tensor::normal({jitter_count, axes_.size(1)}, std::min(std::sqrt(unseen / most_components), 0.2F), random,
                        backend());
}

std::vector<Epoch> AnchorMap::fit(const Lesson& lesson, const Settings& settings, const Progress& progress) const {
  const auto seed = static_cast<uint64_t>(settings.seed);
  const Tensor jitters = start_from(lesson, seed);
  const int64_t count = std::ssize(lesson.labels);
  note_lowered_perplexity(settings, count, progress);
  const Tensor inputs = stack_batches(first_rows(count), [&](std::span<const int32_t> rows) {
    return components(lesson.features(rows).to(backend()));
  });
  const double lambda = anchors_.size(0) > 1 ? settings.lambda : 1;
  const Divergence divergence = divergence_of(settings);
  const int64_t size = std::min(settings.batch, count);
  const int64_t batches = ceil_div(count, size);
  const int64_t epochs = settings.epochs > 0 ? settings.epochs : ceil_div(default_steps(anchors_.size(0)), batches);
  const float decay = 300.0F / std::max<int64_t>(epochs * batches, 600);  // The same in all, however long the run.
  const auto rate = static_cast<float>(settings.rate);
  Adam adam({{offsets_.parameters(), rate, decay}, {{{"anchors", anchors_}}, anchor_rate_ratio * rate}});

  const Batch batch(size, centre_.count(), backend());
  const Tensor totals = Tensor::zeros({2}, backend());
  const std::function<void()> step = backend().replayable([&] {
    const Tensor everywhere = places(take_rows(inputs, batch.rows) + take_rows(jitters, batch.jitter));
    const Tensor z = pick(everywhere, batch.choice);
    // A new sample may go to a class that this one nearly went to, and must then land among that class.
    const Tensor elsewhere = pick(everywhere, batch.other_choice);
    const Tensor ce = cross_entropy(logits(z), batch.labels) + cross_entropy(logits(elsewhere), batch.other_label);
    const Tensor p = gaussian_affinities(batch.features, settings.perplexity);
    const Tensor apart = divergence(p, student_t_affinities(z, settings.nu));
    const Tensor loss = (1 - lambda) * ce + lambda * apart;
    totals.assign(totals + concatenate({ce.viewed_as({1}), apart.viewed_as({1})}, 0));
    loss.backward();
    adam.step();
  });

  std::vector<int32_t> order = first_rows(count);
  std::vector<Epoch> history;
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    Random random({seed, static_cast<uint64_t>(epoch)});
    random.shuffle(order);
    totals.assign(Tensor::zeros({2}));
    for (int64_t i = 0; i < batches; ++i) {
      // The last batch overlaps the one before it, so that all are of one size.
      const auto first = order.begin() + std::min(i * size, count - size);
      batch.fill(lesson, {first, first + size}, random);
      adam.set_rate_factor(rate_factor(epoch * batches + i, epochs * batches));
      step();
    }
    const std::vector<float> means = (totals / static_cast<double>(batches)).values();
    history.push_back({static_cast<float>((1 - lambda) * means[0] + lambda * means[1]), means[0], means[1]});
    if (!std::isfinite(history.back().loss)) throw Diverged::in_epoch(epoch + 1);
    progress.step("Drawing the map", epoch + 1, epochs);
  }
  return history;
}

}  // namespace dren
