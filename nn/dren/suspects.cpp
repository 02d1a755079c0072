#include <dren/engine/ops.h>
#include <dren/nn/dren/suspects.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>

namespace dren {

std::vector<Suspect> rank_suspects(const FeatureSet& features, const Examples& examples, int64_t classes, uint64_t seed,
                                   Backend& backend, const Progress& progress) {
  const Examples labelled = examples.with_labels();
  if (labelled.size() == 0) return {};

  const char* const stage = "Checking the labels";
  progress.step(stage, 0, labelled.size());
  // Small groups, such as copies, must not vouch for themselves. An unusual large one would crowd out real mistakes.
  Examples learned = labelled.sample(rows_to_fit(features.shape().pooled), seed);
  if (learned.has_large_groups()) learned = learned.ungrouped();

  const OfRows pooled = [&](Rows rows) { return features.pooled(rows).to(backend); };
  const Standardiser standardise(Scope::random(seed, backend), features.shape().pooled, features.shape().scaling);
  standardise.fit(pooled, learned.rows);
  const auto read = [&](Rows rows) { return standardise(pooled(rows)); };
  const CrossValidation fitted = cross_validate({.inputs = {[&](Rows at) { return read(items_at(learned.rows, at)); }},
                                                 .shrinkages = {0.3F, 2},
                                                 .labels = learned.labels,
                                                 .groups = learned.groups,
                                                 .folds = deal_folds(learned, seed),
                                                 .class_sizes = labelled.class_sizes(classes)},
                                                seed);
  const OfRows logits = held_out_logits(fitted, learned, read);

  std::vector<Suspect> suspects;
  for_each_batch(labelled.rows, 1024, [&](Rows rows) {
    const Tensor probabilities = softmax(logits(rows)).to(cpu());
    const std::vector<int32_t> likeliest = most_likely(probabilities);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const int32_t label = labelled.labels[suspects.size()];
      suspects.push_back({rows[i], label, likeliest[i], probabilities.data()[i * classes + label]});
    }
    progress.step(stage, std::ssize(suspects), labelled.size());
  });
  std::ranges::stable_sort(suspects, {}, &Suspect::probability);
  return suspects;
}

}  // namespace dren
