#include <dren/data/csv.h>
#include <dren/data/json_lines.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/run/outputs.h>

#include <cmath>
#include <set>

namespace dren {
namespace {

// A `table` is a CsvWriter or a JsonLinesWriter.

void add_numbered_names(auto& table, const char* prefix, const Tensor& matrix) {
  for (int64_t column = 1; column <= matrix.size(1); ++column) table.text(text(prefix, column));
}

std::span<const float> row_of(const Tensor& matrix, int64_t row) {
  return {matrix.data() + row * matrix.size(1), static_cast<size_t>(matrix.size(1))};
}

/// A heading of the user's that dren has too, or could have, gets "data_" in front.
void add_metadata_headings(auto& table, std::span<const std::string> headings) {
  std::set<std::string> taken(headings.begin(), headings.end());
  for (std::string heading : headings) {
    if (is_one_of(lower_case(heading), "path predicted confidence novelty label split unknown runner_up") ||
        (heading.starts_with('z') && is_number(heading.substr(1)))) {
      while (!taken.insert(heading).second) heading.insert(0, "data_");
    }
    table.text(heading);
  }
}

void add_prediction(auto& table, const Model& model, const Predictions& predictions, int64_t row) {
  table.text(model.class_name(predictions.labels[row]));
  model.classes().empty() ? table.text("") : table.number(predictions.confidence[row]);
}

/// With `splits`, each row also has the item's label and split.
std::string placed_table(auto table, const Model& model, std::span<const Item> items, const Predictions& predictions,
                         std::span<const Split> splits, std::span<const std::string> headings) {
  add_numbered_names(table.text("path"), "z", predictions.z);
  table.text("predicted").text("confidence").text("novelty");
  if (!splits.empty()) table.text("label").text("split");
  table.text("unknown").text("runner_up");
  add_metadata_headings(table, headings);
  table.end_row();
  for (size_t i = 0; i < items.size(); ++i) {
    table.text(items[i].path).numbers(row_of(predictions.z, i));
    add_prediction(table, model, predictions, i);
    table.number(predictions.novelty[i]);
    if (!splits.empty()) table.text(items[i].label).text(splits[i] == Split::none ? "left_out" : split_name(splits[i]));
    predictions.unknown.empty() ? table.text("") : table.integer(predictions.unknown[i]);
    table.text(model.class_name(predictions.runner_up[i]));
    for (size_t column = 0; column < headings.size(); ++column) table.text(items[i].metadata[column]);
    table.end_row();
  }
  return table.bytes();
}

std::string features_table(auto table, std::span<const Item> items, const Tensor& features) {
  add_numbered_names(table.text("path"), "f", features);
  table.end_row();
  for (size_t i = 0; i < items.size(); ++i) table.text(items[i].path).numbers(row_of(features, i)).end_row();
  return table.bytes();
}

}  // namespace

std::string predictions_csv(const Model& model, std::span<const Item> items, const Predictions& predictions,
                            std::span<const std::string> headings) {
  return placed_table(CsvWriter(), model, items, predictions, {}, headings);
}

std::string predictions_json(const Model& model, std::span<const Item> items, const Predictions& predictions,
                             std::span<const std::string> headings) {
  return placed_table(JsonLinesWriter(), model, items, predictions, {}, headings);
}

std::string embedding_csv(const Run& run) {
  const Dataset& data = run.workload.data;
  return placed_table(CsvWriter(), run.model, data.items, run.predictions, run.fold.sides, data.metadata_headings);
}

std::string features_csv(std::span<const Item> items, const Tensor& features) {
  return features_table(CsvWriter(), items, features);
}

std::string features_json(std::span<const Item> items, const Tensor& features) {
  return features_table(JsonLinesWriter(), items, features);
}

std::string history_csv(const Run& run) {
  CsvWriter csv;
  csv.row({"epoch", "loss", "cross_entropy", "divergence", "validation_accuracy"});
  int64_t number = 0;
  for (const Epoch& epoch : run.history) {
    csv.integer(++number).number(epoch.loss).number(epoch.cross_entropy).number(epoch.divergence);
    (std::isnan(epoch.validation_accuracy) ? csv.text("") : csv.number(epoch.validation_accuracy)).end_row();
  }
  return csv.bytes();
}

std::string copies_csv(const Run& run) {
  std::map<int64_t, std::vector<int64_t>> sets;
  for (int64_t row = 0; row < std::ssize(run.fold.copies); ++row) {
    const int64_t first = run.fold.copies[row];
    if (first != row) sets.try_emplace(first, 1, first).first->second.push_back(row);
  }
  CsvWriter csv;
  csv.row({"path", "set", "label"});
  for (int64_t number = 0; const auto& [first, rows] : sets) {
    ++number;
    for (const int64_t row : rows) {
      const Item& item = run.workload.data.items[row];
      csv.text(item.path).integer(number).text(item.label).end_row();
    }
  }
  return csv.bytes();
}

std::string queue_csv(const Run& run) {
  CsvWriter csv;
  csv.row({"path", "predicted", "confidence"});
  for (const int32_t row : run.queue) {
    add_prediction(csv.text(run.workload.data.items[row].path), run.model, run.predictions, row);
    csv.end_row();
  }
  return csv.bytes();
}

std::string suspects_csv(const Run& run) {
  CsvWriter csv;
  csv.row({"path", "label", "likeliest", "probability"});
  for (const Suspect& suspect : run.suspects) {
    const Item& item = run.workload.data.items[suspect.row];
    csv.text(item.path)
        .text(item.label)
        .text(run.model.class_name(suspect.likeliest))
        .number(suspect.probability)
        .end_row();
  }
  return csv.bytes();
}

}  // namespace dren
