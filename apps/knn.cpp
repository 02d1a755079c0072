#include <dren/apps/commands.h>
#include <dren/apps/terminal.h>
#include <dren/nn/dren/run/metrics.h>
#include <dren/nn/dren/run/outputs.h>
#include <dren/nn/neighbours/tsne.h>

#include <algorithm>

namespace dren {

void knn_command(Command& command) {
  std::string run;
  std::string data;
  DatasetOptions reading;
  int64_t k = 3;
  std::string baseline;
  bool skip_bad = false;
  bool json = false;
  command.example("dren knn run");
  command.example("dren knn run/model.safetensors more-photos --k 5 --json");
  command.required("RUN", run, "A run folder or its model.safetensors");
  command.option("DATA", data, "Labelled data to score; by default the run's test set");
  command.option("--k N", k, "The neighbours that vote");
  command.option("--baseline tsne", baseline, "Score the paper's t-SNE baseline in place of the model's map");
  command.flag("--skip-bad", skip_bad, "Go on without the files that cannot be read");
  command.flag("--json", json, "Print JSON");
  command.runs_model();
  command.reads_data(reading);
  command.parse();
  require(k >= 1, "--k: ", k, " is not at least 1");
  require((reading == DatasetOptions() && !command.has("--bands") && !command.has("--range")) || !data.empty(),
          "--labels and the other options for reading belong to DATA, and none is named");
  require(baseline.empty() || baseline == "tsne", "--baseline: '", baseline, "' is not tsne");

  const Resources resources = command.resources();
  const Progress& progress = resources.progress;
  const Model model = command.model(run, resources);
  require(!model.classes().empty(), run, ": it was trained without labels, so there is nothing to vote on");
  reading.model = model.input();
  const HeldOut samples =
      data.empty() ? HeldOut::load(run)
                   : hold_out(model, open_dataset(data, reading, progress), skip_bad, progress, resources.cache);
  const int64_t scored = std::ssize(samples.labels) - std::ranges::count(samples.labels, unlabelled);
  require(scored > 0, run, ": its test set has no labels, so name the DATA to score");

  JsonMembers result = {{"method", baseline.empty() ? "dren" : baseline}, {"k", k}, {"samples", scored}};
  double accuracy = 0;
  if (baseline.empty()) {
    accuracy = knn_accuracy(model, samples, k);
  } else {
    BaselineScore score;
    resources.run(tsne_flops(std::ssize(model.training().sample_labels)),
                  [&](Backend& backend) { score = tsne_knn_accuracy(model, samples, k, progress, backend); });
    accuracy = score.knn_accuracy;
    result.insert(result.end(), {{"divergence", score.divergence}, {"tsne_points", score.points}});
  }
  result.emplace_back("knn_accuracy", accuracy);
  print(json ? json_object(result)
             : text("k-NN accuracy", baseline.empty() ? "" : " of t-SNE", " (k = ", k, "): ", percent(accuracy), " of ",
                    scored, " held-out samples\n"));
}

}  // namespace dren
