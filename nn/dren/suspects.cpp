#include <dren/engine/ops.h>
#include <dren/nn/dren/anchored/blend.h>
#include <dren/nn/dren/anchored/statistics.h>
#include <dren/nn/dren/suspects.h>

#include <algorithm>
#include <map>

namespace dren {

std::vector<Suspect> rank_suspects(const FeatureSet& features, const Examples& examples, int64_t classes, uint64_t seed,
                                   Backend& backend) {
  const Examples labelled = labelled_of(examples);
  if (labelled.size() == 0) return {};

  // Groups are ignored. The rest of a sample's group is the best evidence of its label, and with whole groups held out
  // an unusual group would crowd out the real mistakes.
  Examples learned = sample_of(labelled, rows_to_fit(features.shape().averages), seed);
  learned.groups = learned.rows;
  const Folds folds = deal_folds(learned, seed);

  const Standardiser standardise(Scope::random(seed, backend), features.shape().averages, scaling_of(features.shape()));
  standardise.fit(features.averages(sample_of(learned, rows_for_statistics, seed).rows).to(backend));
  const auto read = [&](std::span<const int32_t> rows) { return standardise(features.averages(rows).to(backend)); };
  const OfRows x = [&](std::span<const int32_t> positions) { return read(items_at(learned.rows, positions)); };
  const Discriminants discriminants = fit_discriminants(x, learned.labels, classes, folds.of, folds.count, {0.3F, 2});
  const Blend blend = fit_blend({discriminants}, x, learned, folds, classes, seed);

  std::vector<LinearScores> judges;
  for (const LinearScores& candidates : discriminants) judges.push_back(blend.of({candidates}));
  std::map<int32_t, int32_t> fold_of_row;  // A row that was not learned from may go to any judge.
  for (int64_t i = 0; i < learned.size(); ++i) fold_of_row[learned.rows[i]] = folds.of[i];

  std::vector<Suspect> suspects;
  for_each_batch(labelled.rows, 1024, [&](std::span<const int32_t> rows) {
    std::vector<int32_t> judge_of;
    for (const int32_t row : rows) judge_of.push_back(fold_of_row[row]);
    const Tensor probabilities = softmax(held_out_scores(judges, read(rows), judge_of)).to(cpu());
    const std::vector<int32_t> likeliest = most_likely(probabilities);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const int32_t label = labelled.labels[suspects.size()];
      suspects.push_back({rows[i], label, likeliest[i], probabilities.data()[i * classes + label]});
    }
  });
  std::ranges::stable_sort(suspects, {}, &Suspect::probability);
  return suspects;
}

}  // namespace dren
