#include <dren/nn/dren/queue.h>
#include <dren/nn/dren/run/run.h>

namespace dren {

Run train(Job job, const Settings& settings, const Resources& resources) {
  Workload workload = load_workload(std::move(job), settings, resources);
  const Fold fold = make_fold(workload, settings, resources.progress);
  const Model model = fit(workload, fold, settings, resources);
  const Predictions predictions = model.predict_all(workload.features, {.progress = resources.progress});
  const Scores scores = score(predictions, fold);
  const Examples seen = fold.training.train + fold.training.validation;
  const std::vector<Suspect> suspects =
      rank_suspects(predictions.inputs, seen, fold.training.classes, fold.seed, *resources.backend, resources.progress);
  const std::vector<Item>& items = workload.data.items;
  const std::vector<int32_t> queue =
      labelling_queue(predictions, seen.with_labels().rows,
                      rows_where(std::ssize(items), [&](int32_t i) { return items[i].label.empty(); }), fold.seed);
  return {std::move(workload), fold, model, model.history(), predictions, suspects, scores, queue};
}

Run train(Dataset data, const Settings& settings, const Resources& resources) {
  return train(open_job(std::move(data), settings, resources), settings, resources);
}

}  // namespace dren
