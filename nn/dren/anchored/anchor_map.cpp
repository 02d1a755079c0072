#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/anchored/anchor_map.h>
#include <dren/nn/neighbours/tsne.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

constexpr int64_t most_components = 64;
constexpr int64_t hidden_width = 64;
constexpr float anchor_rate_ratio = 20;  ///< Anchors have the whole map to cross, where weights move a little.
/// A batch shows too few of more classes than this to tell which are neighbours. Their anchors are laid out by t-SNE,
/// and then move no faster than the weights.
constexpr int64_t few_anchors = 128;

/// With no anchors to start from, the network has to find the whole layout, which takes longer; the more so in a large
/// set, which may hold a hundred clusters.
int64_t default_steps(int64_t anchors, int64_t samples) {
  return anchors > 1 ? 600 : std::clamp<int64_t>(samples / 2, 1000, 3000) + std::max<int64_t>(samples - 20000, 0) / 3;
}

/// Deals out the samples, each batch with its anchors and its P. That owes nothing to the weights, so it is computed
/// for many batches at once, on all threads.
class MapBatches {
 public:
  MapBatches(const Tensor& inputs, const std::vector<int32_t>& anchors, const Settings& settings)
      : inputs_(inputs),
        anchors_(anchors),
        perplexity_(static_cast<float>(settings.perplexity)),
        size_(ceil_div(inputs.size(0), ceil_div(inputs.size(0), settings.batch))),  // The last is no stub.
        order_(inputs.size(0), size_, settings.seed) {}

  int64_t steps() const { return order_.steps(); }

  /// They must be asked for in order.
  Batch operator()(int64_t epoch, int64_t step) {
    constexpr int64_t affinities_at_once = 1 << 19;
    const int64_t ahead = &inputs_.backend() == &cpu() ? ceil_div(affinities_at_once, size_ * size_) : 1;
    if (step % ahead == 0) {
      std::vector<Rows> rows;
      for (int64_t i = step; i < std::min(step + ahead, steps()); ++i) rows.push_back(order_.rows(epoch, i));
      ready_.assign(rows.size(), {});
      parallel_for(std::ssize(rows), [&](int64_t i) {
        const Tensor x = rows_of(inputs_, rows[i]);
        ready_[i] = {x, index_tensor(items_at(anchors_, rows[i])), gaussian_affinities(x, perplexity_)};
      });
    }
    return ready_[step % ahead];
  }

 private:
  Tensor inputs_;
  const std::vector<int32_t>& anchors_;
  float perplexity_;
  int64_t size_;
  ShuffledBatches order_;
  std::vector<Batch> ready_;
};

}  // namespace

AnchorMap::AnchorMap(const Scope& scope, int64_t width, int64_t anchors, int64_t dim)
    : Module(scope),
      centre_(scope.buffer("centre", {width}, all_equal_to(0))),
      axes_(scope.buffer("axes", {width, std::min(most_components, width)}, all_equal_to(0))),
      anchors_(scope.parameter("anchors", {anchors, dim}, uniform_within(0.1F))),
      hidden_(scope / "offsets", axes_.size(1), hidden_width, {128}),
      shared_offset_(scope / "shared_offset", hidden_width, dim),
      own_offsets_(scope.parameter("own_offsets", {anchors, hidden_width + 1, dim}, all_equal_to(0))) {}

void AnchorMap::upgrade_version_1(NamedTensors& state) {
  // One last layer gave the offsets beside all the anchors.
  const Shape shape = find_matrix(state, "anchors").shape();
  const Tensor layer = concatenate({find_tensor(state, "offsets.2.weight", {hidden_width, shape.count()}),
                                    reshape(find_tensor(state, "offsets.2.bias", {shape.count()}), {1, -1})},
                                   0);
  state["own_offsets"] = permute(reshape(layer, {-1, shape[0], shape[1]}), {1, 0, 2});
  state["shared_offset.weight"] = Tensor::zeros({hidden_width, shape[1]});
  state["shared_offset.bias"] = Tensor::zeros({shape[1]});
}

Tensor AnchorMap::components(const Tensor& features) const { return matmul(features - centre_, axes_); }

Tensor AnchorMap::operator()(const Tensor& components, const Tensor& anchor_of) const {
  const int64_t count = components.size(0);
  const Tensor hidden = relu(hidden_(components));
  const Tensor with_one = concatenate({hidden, Tensor::full({count, 1}, 1, backend())}, 1);
  const Tensor own = anchors() == 1 ? matmul(with_one, reshape(own_offsets_, {hidden_width + 1, -1}))
                                    : sum(reshape(with_one, {count, -1, 1}) * take_rows(own_offsets_, anchor_of), 1);
  return take_rows(anchors_, anchor_of) + shared_offset_(hidden) + own;
}

void AnchorMap::start_from(const Samples& samples, uint64_t seed, const Progress& progress) const {
  const NoGrad no_grad;
  const Tensor typical =
      samples.features(sample_indices(std::ssize(samples.anchors), rows_for_statistics, seed)).to(backend());
  centre_.assign(column_moments(typical).mean);
  axes_.assign(principal_axes(typical - centre_, axes_.size(1), seed));
  axes_.assign(axes_ / sqrt(at_least(max(column_moments(components(typical)).variance, 0), 1e-30F)));

  // Each anchor starts where the first components, or t-SNE, put its class, so the map's overall layout is the data's.
  const int64_t dim = anchors_.size(1);
  const Tensor means = components(class_means(samples.features, samples.anchors, anchors()).to(backend()));
  if (anchors() > few_anchors) {
    return anchors_.assign(samples.skill * tsne(means, {.dim = dim, .iterations = 300, .seed = seed}, progress).z);
  }
  const Tensor padded = concatenate({means, Tensor::zeros(anchors_.shape(), backend())}, 1);
  anchors_.assign(anchors_ + 5 * samples.skill * slice(padded, 1, 0, dim));
}

std::vector<Epoch> AnchorMap::fit(const Samples& samples, const Settings& settings, const Progress& progress) const {
  const auto seed = static_cast<uint64_t>(settings.seed);
  start_from(samples, seed, progress);
  const int64_t count = std::ssize(samples.anchors);
  note_lowered_perplexity(settings, count, progress);
  const Tensor inputs =
      stack_batches(first_rows(count), [&](Rows rows) { return components(samples.features(rows).to(backend())); });

  MapBatches batches(inputs, samples.anchors, settings);
  const double lambda = settings.lambda;
  const Divergence divergence = divergence_of(settings);
  const bool is_tsne = settings.divergence == "kl" && settings.nu == 1;
  const auto loss = [&](const Batch& batch) -> Loss {
    const Tensor z = (*this)(batch[0], batch[1]);
    const Tensor apart =
        is_tsne ? student_t_kl(batch[2], z) : divergence(batch[2], student_t_affinities(z, settings.nu));
    if (anchors() == 1) return {.total = apart, .divergence = apart};
    // The nearer an anchor, the higher its logit. It draws its samples in only as hard as the gate's skill earns.
    const Tensor logits = -4 * log(1 + squared_distances(z, anchors_));
    const Tensor ce = samples.skill * samples.skill * cross_entropy(logits, batch[1]);
    return {(1 - lambda) * ce + lambda * apart, ce, apart};
  };

  const int64_t epochs =
      settings.epochs > 0 ? settings.epochs : ceil_div(default_steps(anchors(), count), batches.steps());
  const float decay =
      100.0F / std::max<int64_t>(epochs * batches.steps(), 600);  // The same in all, however long the run.
  const auto rate = static_cast<float>(settings.rate);
  NamedTensors network = parameters();
  network.erase("anchors");
  Adam adam(
      {{network, rate, decay}, {{{"anchors", anchors_}}, anchors() > few_anchors ? rate : anchor_rate_ratio * rate}});
  return run_training({.modules = {{"map", *this}},
                       .epochs = epochs,
                       .steps = batches.steps(),
                       .batch = std::ref(batches),
                       .loss = loss,
                       .schedule = linear_schedule(0.1F),
                       .stage = "Drawing the map",
                       .progress = progress},
                      adam);
}

}  // namespace dren
