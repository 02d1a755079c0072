// Prints test accuracy against the number of labels, taken in rounds of ten from the queue or at random:
//
//     label_curves DATA CACHE FOLD...
//
// Each fold is one trial with a seed of its own. The training side starts with no label, and the model is fitted again
// after each round.

#include <dren/nn/dren/queue.h>

#include <iomanip>
#include <iostream>

namespace {

using namespace dren;

constexpr int64_t round_size = 10, rounds = 10;

/// `full` with only the labels of the `known` rows, and only the classes among them.
Fold with_labels_of(const Fold& full, const std::vector<int32_t>& known) {
  Fold fold = full;
  fold.classes.clear();
  std::map<int32_t, int32_t> classes;
  for (const int32_t row : known) {
    const int32_t label = full.labels[row];
    if (classes.try_emplace(label, classes.size()).second) fold.classes.push_back(full.classes[label]);
  }
  fold.training.classes = std::ssize(classes);
  for (Examples* side : {&fold.training.train, &fold.training.validation}) {
    for (int64_t i = 0; i < side->size(); ++i) {
      side->labels[i] = std::ranges::count(known, side->rows[i]) > 0 ? classes.at(side->labels[i]) : unlabelled;
    }
  }
  return fold;
}

/// The accuracy after each round.
std::vector<double> curve(const Workload& workload, const Settings& settings, bool by_queue) {
  const Fold full = make_fold(workload, settings);
  std::vector<int32_t> known, others = (full.training.train + full.training.validation).rows;
  Random({full.seed}).shuffle(others);
  std::vector<double> accuracies;
  while (true) {
    const Model model = fit(workload, with_labels_of(full, known), settings);
    const Predictions predictions = model.predict_all(workload.features);
    const auto right = std::ranges::count_if(full.test.rows, [&](int32_t row) {
      return model.class_name(predictions.labels[row]) == workload.data.items[row].label;
    });
    if (!known.empty()) accuracies.push_back(100.0 * right / full.test.size());
    if (std::ssize(accuracies) == rounds) return accuracies;
    if (by_queue) others = labelling_queue(predictions, known, others, full.seed);
    known.insert(known.end(), others.begin(), others.begin() + round_size);
    others.erase(others.begin(), others.begin() + round_size);
  }
}

}  // namespace

int main(int count, char** words) try {
  require(count > 3, "usage: label_curves DATA CACHE FOLD...");
  Settings settings = {.epochs = 1};  // The map plays no part in the accuracy.
  const Workload workload = load_workload(open_dataset(words[1]), settings, {.cache = words[2]});
  for (const bool by_queue : {true, false}) {
    std::vector<double> mean(rounds);
    for (settings.seed = 0; settings.seed < count - 3; ++settings.seed) {
      settings.fold = std::stoi(words[3 + settings.seed]);
      const std::vector<double> accuracies = curve(workload, settings, by_queue);
      for (int64_t round = 0; round < rounds; ++round) mean[round] += accuracies[round] / (count - 3);
    }
    std::cout << (by_queue ? "queue " : "random") << std::fixed << std::setprecision(1);
    for (const double accuracy : mean) std::cout << ' ' << accuracy;
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
