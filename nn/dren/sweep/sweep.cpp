#include <dren/data/io/files.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/run/folder.h>
#include <dren/nn/dren/sweep/journal.h>
#include <dren/nn/dren/sweep/sweep.h>
#include <dren/nn/dren/sweep/table.h>
#include <dren/nn/neighbours/tsne.h>

#include <algorithm>
#include <mutex>

namespace dren {
namespace {

/// It leaves out what the grid varies, so that a wider grid finds the runs of a narrower one.
Digest sweep_identity(const Job& job, const Settings& common, Precision precision) {
  RunIdentity identity = identity_of(job, common, precision);
  for (const char* varied : {"histogram", "encoder", "dim", "divergence", "lambda", "fold"}) identity.erase(varied);
  Sha256 hash;
  for (const auto& [name, value] : identity) hash.add(text(name, '=', value, '\n'));
  return hash.digest();
}

std::map<int64_t, Fold> make_folds(const Workload& workload, const Settings& common, const std::vector<Trial>& trials,
                                   const Progress& progress) {
  const auto labelled = [](const Examples& examples) { return examples.with_labels().size() > 0; };
  std::map<int64_t, Fold> folds;
  std::map<int64_t, double> first_lambda;
  for (const Trial& trial : trials) {
    if (!folds.contains(trial.fold)) folds[trial.fold] = make_fold(workload, trial.settings(common), progress);
    const Fold& fold = folds[trial.fold];
    require(labelled(fold.test), "the data: a sweep compares test accuracies, and the test set has no labelled sample");
    const bool has_choice =
        trial.has_encoder() && first_lambda.try_emplace(trial.fold, trial.lambda).first->second != trial.lambda;
    require(!has_choice || labelled(fold.training.validation),
            "--lambdas: there are too few samples for a validation set to choose among them; give just one");
  }
  return folds;
}

/// This process's share of the trials that are left.
std::vector<Trial> share_of(const std::vector<Trial>& trials, const std::map<Trial, Outcome>& finished,
                            const Peers& peers) {
  std::vector<Trial> share;
  int dealt = 0;
  for (const Trial& trial : trials) {
    if (!finished.contains(trial) && dealt++ % peers.count == peers.rank) share.push_back(trial);
  }
  return share;
}

/// Trains trials, and records each in the journal as it ends. A head's operations are too small to share out, so each
/// core takes a head of its own. t-SNE fills every core by itself and needs much memory, and a GPU has one queue, so
/// those runs take turns.
void run_trials(std::vector<Trial> trials, const std::map<int64_t, Fold>& folds, const Settings& common,
                const Journal& journal, const Resources& resources) {
  std::mutex reporting;
  int64_t done = 0;
  const int64_t tsne_runs = std::ranges::count(trials, "tsne", &Trial::method);
  const auto run = [&](const Trial& trial) {
    const Fold& fold = folds.at(trial.fold);
    const double flops = trial.method == "tsne" ? tsne_runs * tsne_flops(fold.training.train.size()) : 0;
    try {
      resources.run(flops, [&](Backend& backend) { journal.add(run_trial(trial, common, fold, backend)); });
    } catch (const Diverged& error) {
      throw Diverged(text(trial.name(), ": ", error.what()));
    }
    const std::scoped_lock lock(reporting);
    resources.progress.step("Runs", ++done, std::ssize(trials));
  };
  const auto in_turn = std::ranges::stable_partition(
      trials, [&](const Trial& trial) { return trial.method != "tsne" && resources.backend == &cpu(); });
  if (!trials.empty()) resources.progress.step("Runs", 0, std::ssize(trials));
  parallel_for(std::ssize(trials) - std::ssize(in_turn), [&](int64_t i) { run(trials[i]); });
  std::ranges::for_each(in_turn, run);
}

}  // namespace

SweepResult sweep(const SweepRequest& request, const Resources& resources) {
  DatasetOptions reading = request.reading;
  if (request.settings.contains("group-by")) reading.group_by = request.settings.at("group-by");
  Dataset data = open_dataset(request.data, reading, resources.progress);
  const Settings common = common_settings(request.settings, data);
  const std::vector<Trial> trials = list_trials(request.grid, request.settings, data);
  for (const char* name : Journal::result_names) require_not_among(request.out / name, data.sources);
  Settings widest = common;  // Under these, one pass through the trunk serves every trial.
  widest.histogram = std::ranges::count(trials, "histres", &Trial::method) > 0;
  widest.fold = trials.front().fold;
  Job job = open_job(std::move(data), widest, resources);

  const Journal journal(request.out, sweep_identity(job, common, resources.precision), request.overwrite);
  const std::map<Trial, Outcome> earlier = journal.finished(trials, resources.peers);
  const Workload workload = load_workload(std::move(job), widest, resources);
  const std::map<int64_t, Fold> folds = make_folds(workload, common, trials, resources.progress);
  resources.progress.note(trials.size(), " runs, of which ", earlier.size(), " are finished already.");
  run_trials(share_of(trials, earlier, resources.peers), folds, common, journal, resources);

  SweepResult result{.classes = folds.begin()->second.classes};
  for (auto& [trial, outcome] : journal.finished(trials, resources.peers))
    result.outcomes.push_back(std::move(outcome));
  if (result.outcomes.size() < trials.size()) throw Error(request.out.string() + ": some runs' files have vanished");
  if (resources.peers.rank == 0) {
    write_file(request.out / "runs.csv", runs_csv(result.outcomes));
    write_file(request.out / "table.csv", table_csv(result.outcomes));
    journal.remove_others();
  }
  return result;
}

}  // namespace dren
