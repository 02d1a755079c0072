#include <dren/engine/ops.h>
#include <dren/nn/dren/suspects.h>
#include <dren/nn/statistics/sampling.h>

#include <algorithm>
#include <map>

namespace dren {

std::vector<Suspect> rank_suspects(const FeatureSet& features, const Examples& examples, int64_t classes, uint64_t seed,
                                   Backend& backend) {
  const Examples labelled = examples.with_labels();
  if (labelled.size() == 0) return {};

  // Groups are ignored. The rest of a sample's group is the best evidence of its label, and with whole groups held out
  // an unusual group would crowd out the real mistakes.
  Examples learned = labelled.sample(rows_to_fit(features.shape().pooled), seed);
  learned.groups = learned.rows;
  const Folds folds = deal_folds(learned, seed);

  const OfRows pooled = [&](Rows rows) { return features.pooled(rows).to(backend); };
  const Standardiser standardise(Scope::random(seed, backend), features.shape().pooled, features.shape().scaling);
  standardise.fit(pooled, learned.rows);
  const auto read = [&](Rows rows) { return standardise(pooled(rows)); };
  const Discriminants judges = cross_validate({.inputs = {[&](Rows at) { return read(items_at(learned.rows, at)); }},
                                               .shrinkages = {0.3F, 2},
                                               .labels = learned.labels,
                                               .groups = learned.groups,
                                               .folds = folds,
                                               .class_sizes = labelled.class_sizes(classes)},
                                              seed)
                                   .without_fold;
  std::map<int32_t, int32_t> fold_of_row;  // A row that was not learned from may go to any judge.
  for (int64_t i = 0; i < learned.size(); ++i) fold_of_row[learned.rows[i]] = folds.of[i];

  std::vector<Suspect> suspects;
  for_each_batch(labelled.rows, 1024, [&](Rows rows) {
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
