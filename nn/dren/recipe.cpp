#include <dren/engine/ops.h>
#include <dren/nn/dren/recipe.h>

#include <algorithm>

namespace dren {

Examples operator+(Examples first, const Examples& second) {
  first.rows.insert(first.rows.end(), second.rows.begin(), second.rows.end());
  first.labels.insert(first.labels.end(), second.labels.begin(), second.labels.end());
  first.groups.insert(first.groups.end(), second.groups.begin(), second.groups.end());
  return first;
}

const Recipe& recipe_of(const Settings& settings) {
  return settings.recipe == "paper" ? paper_recipe() : anchored_recipe();
}

Divergence divergence_of(const Settings& settings) {
  if (settings.divergence == "renyi") return renyi_divergence(settings.alpha);
  return settings.divergence == "wasserstein" ? wasserstein_distance : kl_divergence;
}

void note_lowered_perplexity(const Settings& settings, int64_t samples, const Progress& progress) {
  const int64_t batch = std::min(settings.batch, samples);
  const float perplexity = usable_perplexity(batch, settings.perplexity);
  if (settings.lambda > 0 && perplexity < static_cast<float>(settings.perplexity)) {
    progress.note("Perplexity lowered from ", settings.perplexity, " to ", perplexity, " for batches of ", batch, ".");
  }
}

std::vector<int32_t> most_likely(const Tensor& scores) { return top_k(scores, 1).indices(); }

Placement place(const Head& head, const FeatureSet& features, std::span<const int32_t> rows, Backend& backend) {
  const NoGrad no_grad;
  std::vector<Tensor> z;
  std::vector<Tensor> probabilities;
  for_each_batch(rows, 256, [&](std::span<const int32_t> batch) {
    const Placement placed = head(features.test_view(batch).to(backend));
    z.push_back(placed.z.to(cpu()));
    if (placed.probabilities.defined()) probabilities.push_back(placed.probabilities.to(cpu()));
  });
  return {z.empty() ? Tensor() : concatenate(z, 0), probabilities.empty() ? Tensor() : concatenate(probabilities, 0)};
}

}  // namespace dren
