#include <dren/data/strings.h>
#include <dren/nn/dren/run/outputs.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <set>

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
    lines += text("Not scored: ", count, " of '", label,
                  "', a class that only the test set has. They count toward novelty's AUROC alone.\n");
  }
  if (const size_t left_out = run.fold.rows(Split::none).size(); left_out > 0) {
    lines += text("Not scored: ", left_out, " with no label, or with a copy or their group in the training set.\n");
  }
  return lines;
}

/// What the mean of the classes' recalls could reach by guessing: its expected value and two standard errors.
double balanced_chance_limit(const Scores& test) {
  double classes = 0;
  double inverse_sizes = 0;
  for (const ClassScore& score : test.classes) {
    classes += score.samples > 0 ? 1 : 0;
    inverse_sizes += score.samples > 0 ? 1.0 / score.samples : 0;
  }
  const double guess = 1 / classes;
  return guess + 2 * std::sqrt(guess * (1 - guess) * inverse_sizes) / classes;
}

/// The classes with the lowest recall. metrics.json has them all.
std::string class_table(const Run& run) {
  constexpr size_t most = 12;
  const std::vector<ClassScore>& scores = run.test.classes;
  std::vector<int32_t> tested =
      rows_where(std::ssize(scores), [&](int32_t label) { return scores[label].samples > 0; });
  if (tested.empty()) return "";
  std::ranges::stable_sort(tested, {}, [&](int32_t label) { return scores[label].recall; });
  std::string lines = text("Recall, precision and number held out, for ",
                           tested.size() > most ? "the weakest classes" : "each class", ":\n");
  for (const int32_t label : std::span(tested).first(std::min(most, tested.size()))) {
    const auto& [samples, precision, recall] = scores[label];
    lines += text(std::setw(8), percent(recall), std::setw(8), std::isnan(precision) ? "-" : percent(precision),
                  std::setw(8), with_commas(samples), "  ", run.model.class_name(label), '\n');
  }
  return lines;
}

}  // namespace

std::string percent(double share) { return decimals(100 * share, 1) + "%"; }

std::vector<Finding> findings(const Run& run) {
  const Scores& test = run.test;
  std::vector<Finding> found;
  if (!std::isnan(test.accuracy)) {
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
  if (!std::isnan(test.novelty_auroc)) {
    found.push_back({decimals(test.novelty_auroc, 3), "Novelty's AUROC",
                     text("How well novelty tells the ", with_commas(std::ssize(run.fold.unseen)), " held-out ",
                          noun(run), " of new classes from the others: 1 is perfect, and 0.5 is chance.")});
  }
  if (!std::isnan(test.trustworthiness.value)) {
    found.push_back({decimals(test.trustworthiness.value, 3), "Trustworthiness",
                     "How far neighbours on the map are really alike: 1 is perfect, and 0.5 is chance."});
  }
  return found;
}

std::string warning(const Run& run) {
  constexpr int64_t handful = 20;
  const Scores& test = run.test;
  if (std::isnan(test.accuracy)) return "";
  // With very unequal classes a useful model may hardly beat the commonest, so the small ones must be at chance too.
  const bool at_chance = test.interval.low <= test.chance && test.balanced_accuracy <= balanced_chance_limit(test);
  const std::string chance = text("The accuracy is no better than chance (", percent(test.chance), ")");
  if (test.labelled >= handful) return at_chance ? chance + ", as far as this test set can tell." : "";
  return text(at_chance ? chance + ", and" : "The accuracy", " rests on a handful of ", noun(run), ": ", test.labelled,
              ".");
}

std::vector<Finding> findings(const Model& model, std::span<const Item> items, const Predictions& predictions) {
  struct Tally {
    int64_t count = 0, hits = 0;
    std::string share() const { return percent(static_cast<double>(hits) / count); }
  };
  const std::set<std::string> classes(model.classes().begin(), model.classes().end());
  Tally unknown, right;
  std::map<std::string, Tally> lacking;
  for (size_t i = 0; i < items.size(); ++i) {
    const int flagged = predictions.unknown.empty() ? 0 : predictions.unknown[i];
    const std::string& label = items[i].label;
    unknown = {unknown.count + 1, unknown.hits + flagged};
    if (classes.contains(label)) {
      right = {right.count + 1, right.hits + (model.class_name(predictions.labels[i]) == label ? 1 : 0)};
    } else if (!label.empty() && !classes.empty()) {
      lacking[label] = {lacking[label].count + 1, lacking[label].hits + flagged};
    }
  }
  std::vector<Finding> found;
  if (!predictions.unknown.empty()) {
    found.push_back({unknown.share(), "Unknown",
                     text(with_commas(unknown.hits), " of ", with_commas(unknown.count),
                          " are unlike what the model knows. About 5% is usual.")});
  }
  if (right.count > 0 && classes.size() > 1) {
    found.push_back({right.share(), "Accuracy",
                     text("Of the ", with_commas(right.count),
                          " that are labelled with one of the model's classes, any that it was trained on included.")});
  }
  std::vector<std::string> names;
  names.reserve(lacking.size());
  for (const auto& [label, tally] : lacking) {
    names.push_back(text(label, " (", with_commas(tally.count),
                         predictions.unknown.empty() ? "" : ", " + tally.share() + " unknown", ")"));
  }
  if (!names.empty()) found.push_back({text(names.size()), "Classes that the model lacks", some_of(names, 10) + "."});
  return found;
}

std::string summary(const Run& run) {
  std::string lines = run.fold.description + "\n";
  if (recipe_of(run.model.settings()).learns_from_validation && run.fold.training.validation.size() > 0) {
    lines += text("  The final model learned from the validation ", noun(run), " too.\n");
  }
  for (const Finding& finding : findings(run))
    lines += text(finding.name, ": ", finding.value, "\n  ", finding.meaning, "\n");
  if (const std::string doubt = warning(run); !doubt.empty()) lines += doubt + "\n";
  lines += caveats(run) + class_table(run);

  const std::vector<Confusion>& confusions = run.test.confusions;
  if (!confusions.empty()) lines += "Most confused:\n";
  for (const Confusion& confusion : std::span(confusions).first(std::min<size_t>(3, confusions.size()))) {
    lines += text("  ", run.model.class_name(confusion.label), " taken for ", run.model.class_name(confusion.predicted),
                  " (", confusion.count, " of ", confusion.total, ")\n");
  }
  return lines;
}

}  // namespace dren
