#include <dren/data/strings.h>
#include <dren/nn/dren/run/outputs.h>

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace dren {
namespace {

std::string decimals(double value, int count) { return text(std::fixed, std::setprecision(count), value); }

std::string noun(const Run& run) { return run.workload.data.is_table() ? "rows" : "images"; }

/// What the scores do not cover.
std::string caveats(const Run& run) {
  std::string lines;
  if (run.model.classes().empty()) {
    lines += "There were no labels, so the map shows likeness alone and has no accuracy.\n";
  } else if (run.model.classes().size() == 1) {
    lines += "There is only one class, so everything is given that class. Go by the map and by novelty.\n";
  } else if (run.test.labelled == 0) {
    lines += text("No labelled ", noun(run), " were held out, so there is no test accuracy.\n");
  }
  std::map<std::string, int64_t> unseen;
  for (const int32_t item : run.fold.test.rows) {
    const std::string& label = run.workload.data.items[item].label;
    if (!label.empty() && run.fold.labels[item] == unlabelled) ++unseen[label];
  }
  for (const auto& [label, count] : unseen) {
    lines += text("Not scored: ", count, " of '", label, "', a class that only the test set has.\n");
  }
  if (const size_t left_out = run.fold.rows(Split::none).size(); left_out > 0) {
    lines += text("Not scored: ", left_out, " with no label, or with a copy or their group in the training set.\n");
  }
  return lines;
}

}  // namespace

std::string percent(double share) { return decimals(100 * share, 1) + "%"; }

std::vector<Finding> findings(const Run& run) {
  const Scores& test = run.test;
  std::vector<Finding> found;
  if (test.labelled > 0) {
    found.push_back({percent(test.accuracy), "Accuracy",
                     text("The share of ", with_commas(test.labelled), " held-out ", noun(run),
                          " given the right class. On more like them, expect ", percent(test.interval.low), " to ",
                          percent(test.interval.high), " (95% interval).")});
    if (std::abs(test.balanced_accuracy - test.accuracy) > 0.02) {
      found.push_back({percent(test.balanced_accuracy), "Accuracy per class",
                       "The same, with small classes counting as much as large ones."});
    }
    found.push_back({percent(test.knn_accuracy), "k-NN accuracy",
                     "The share whose 3 nearest training points on the map vote for the right class."});
  } else if (!std::isnan(run.model.validation_accuracy())) {
    found.push_back({percent(run.model.validation_accuracy()), "Validation accuracy",
                     "It guided the training, so expect somewhat less on new data."});
  }
  if (!std::isnan(test.trustworthiness.value)) {
    found.push_back({decimals(test.trustworthiness.value, 3), "Trustworthiness",
                     "How far neighbours on the map are really alike: 1 is perfect, and 0.5 is chance."});
  }
  return found;
}

std::string summary(const Run& run) {
  std::string lines = run.fold.description + "\n";
  if (recipe_of(run.model.settings()).learns_from_validation && run.fold.training.validation.size() > 0) {
    lines += text("  The final model learned from the validation ", noun(run), " too.\n");
  }
  for (const Finding& finding : findings(run))
    lines += text(finding.name, ": ", finding.value, "\n  ", finding.meaning, "\n");
  lines += caveats(run);

  const std::vector<Confusion>& confusions = run.test.confusions;
  if (!confusions.empty()) lines += "Most confused:\n";
  for (const Confusion& confusion : std::span(confusions).first(std::min<size_t>(3, confusions.size()))) {
    lines += text("  ", run.model.class_name(confusion.label), " taken for ", run.model.class_name(confusion.predicted),
                  " (", confusion.count, " of ", confusion.total, ")\n");
  }
  return lines;
}

}  // namespace dren
