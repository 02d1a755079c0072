#include <dren/engine/ops.h>
#include <dren/nn/dren/recipe.h>

#include <algorithm>

namespace dren {

std::vector<const Recipe*> recipes() { return {&paper_recipe(), &anchored_recipe()}; }

const Recipe& recipe_of(const Settings& settings) {
  for (const Recipe* recipe : recipes()) {
    if (recipe->name == settings.recipe) return *recipe;
  }
  throw InputError(text("--recipe: there is none called '", settings.recipe, "'"));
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

Placement place(const Head& head, const FeatureSet& features, Rows rows, Backend& backend) {
  const NoGrad no_grad;
  std::vector<Tensor> z;
  std::vector<Tensor> probabilities;
  for_each_batch(rows, 256, [&](Rows batch) {
    const Placement placed = head(features.read(batch).to(backend));
    z.push_back(placed.z.to(cpu()));
    if (placed.probabilities.defined()) probabilities.push_back(placed.probabilities.to(cpu()));
  });
  return {z.empty() ? Tensor() : concatenate(z, 0), probabilities.empty() ? Tensor() : concatenate(probabilities, 0)};
}

}  // namespace dren
