#include <dren/data/io/files.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/sweep/journal.h>
#include <dren/nn/dren/sweep/sweep.h>
#include <dren/nn/dren/sweep/table.h>

#include <algorithm>
#include <mutex>

namespace dren {
namespace {

/// It leaves out what the grid varies, so that a wider grid finds the runs of a narrower one.
Digest sweep_identity(const Workload& workload, const Settings& common, Precision precision) {
  RunIdentity identity = identity_of(workload, common, precision);
  for (const char* varied : {"histogram", "encoder", "dim", "divergence", "lambda", "fold"}) identity.erase(varied);
  Sha256 hash;
  for (const auto& [name, value] : identity) hash.add(text(name, '=', value, '\n'));
  return hash.digest();
}

/// Settings under which one pass through the trunk serves every trial of a fold.
Settings trunk_settings(Settings common, const std::vector<Trial>& trials, int64_t fold) {
  common.histogram = std::ranges::count(trials, "histres", &Trial::method) > 0;
  common.fold = fold;
  return common;
}

std::map<int64_t, Fold> make_folds(const Workload& workload, const Settings& common, const std::vector<Trial>& trials,
                                   const Progress& progress) {
  const auto labelled = [](const Examples& examples) {
    return std::ranges::any_of(examples.labels, [](int32_t label) { return label != unlabelled; });
  };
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

/// Trains trials and records each in the journal as it ends.
class Runner {
 public:
  Runner(const Settings& common, const Journal& journal, const Resources& resources, int64_t total)
      : common_(common), journal_(journal), resources_(resources), total_(total) {}

  /// A head's operations are too small to share out, so each core takes a head of its own. t-SNE fills every core by
  /// itself and needs much memory, and a GPU has one queue, so those runs take turns.
  void run_all(const std::vector<Trial>& trials, const std::map<int64_t, Fold>& folds) {
    std::vector<Trial> side_by_side;
    std::vector<Trial> in_turn;
    for (const Trial& trial : trials) {
      (trial.method != "tsne" && resources_.backend == &cpu() ? side_by_side : in_turn).push_back(trial);
    }
    if (!trials.empty()) resources_.progress.step("Runs", done_, total_);
    parallel_for(std::ssize(side_by_side), [&](int64_t i) { run(side_by_side[i], folds); });
    for (const Trial& trial : in_turn) run(trial, folds);
  }

 private:
  void run(const Trial& trial, const std::map<int64_t, Fold>& folds) {
    try {
      journal_.add(run_trial(trial, common_, folds.at(trial.fold), *resources_.backend));
    } catch (const Diverged& error) {
      throw Diverged(text(trial.name(), ": ", error.what()));
    }
    const std::scoped_lock lock(reporting_);
    resources_.progress.step("Runs", ++done_, total_);
  }

  const Settings& common_;
  const Journal& journal_;
  const Resources& resources_;
  std::mutex reporting_;
  int64_t total_, done_ = 0;
};

}  // namespace

SweepResult sweep(const SweepRequest& request, const Resources& resources) {
  const std::string group_by = request.settings.contains("group-by") ? request.settings.at("group-by") : "";
  Dataset data = open_dataset(request.data, {group_by, request.labels}, resources.progress);
  const Settings common = common_settings(request.settings, data);
  const std::vector<Trial> trials = list_trials(request.grid, request.settings, data);
  Workload workload = open_workload(std::move(data), common, resources);
  make_folds(workload, common, trials, {});  // So that a split that cannot work costs no pass through the trunk.

  const Journal journal(request.out, sweep_identity(workload, common, resources.precision), request.overwrite);
  const std::map<Trial, Outcome> earlier = journal.finished(trials, resources.peers);
  extract_features(workload, trunk_settings(common, trials, trials.front().fold), resources);
  std::map<int64_t, Fold> folds = make_folds(workload, common, trials, resources.progress);
  resources.progress.note(trials.size(), " runs, of which ", earlier.size(), " are finished already.");

  const std::vector<Trial> share = share_of(trials, earlier, resources.peers);
  Runner runner(common, journal, resources, std::ssize(share));
  std::vector<Trial> waiting;
  for (auto& [number, fold] : folds) {
    // Deep images are read by the range of the fold's training images, so its features may be its own.
    if (training_range(workload.data, fold.partition) != workload.preprocessing.range) {
      runner.run_all(std::exchange(waiting, {}), folds);
      for (auto& [other, unused] : folds) unused.training.features = {};
      extract_features(workload, trunk_settings(common, trials, number), resources);
    }
    fold.training.features = workload.features;
    std::ranges::copy_if(share, std::back_inserter(waiting), [&](const Trial& trial) { return trial.fold == number; });
  }
  runner.run_all(waiting, folds);

  SweepResult result{.classes = folds.begin()->second.partition.classes};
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
