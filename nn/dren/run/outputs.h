#pragma once

// A run's results as text. docs/files.md describes each file.

#include <dren/nn/dren/run/run.h>

namespace dren {

/// A row for each of `items`, with its place and prediction, and its metadata if `headings` name that.
std::string predictions_csv(const Model& model, std::span<const Item> items, const Predictions& predictions,
                            std::span<const std::string> headings = {});
/// A row for each of `items`, with the columns f1 ... fC.
std::string features_csv(std::span<const Item> items, const Tensor& features);
/// The same two, as a line of JSON for each row.
std::string predictions_json(const Model& model, std::span<const Item> items, const Predictions& predictions,
                             std::span<const std::string> headings = {});
std::string features_json(std::span<const Item> items, const Tensor& features);

std::string embedding_csv(const Run& run);
std::string history_csv(const Run& run);
std::string suspects_csv(const Run& run);
std::string copies_csv(const Run& run);
std::string queue_csv(const Run& run);

/// One score in plain words.
struct Finding {
  std::string value;  ///< "86.1%"
  std::string name;
  std::string meaning;
};

/// The scores that could be measured.
std::vector<Finding> findings(const Run& run);

/// Why the accuracy should not be trusted: it is no better than chance, or rests on a handful of samples. Else empty.
std::string warning(const Run& run);

/// What became of newly placed `items`: the share that is unknown and, as far as they have labels, the accuracy and the
/// classes that the model lacks.
std::vector<Finding> findings(const Model& model, std::span<const Item> items, const Predictions& predictions);

/// What a run came to, for a reader who is not a specialist: the split, the findings and the classes most confused.
std::string summary(const Run& run);

/// "86.1%" for 0.861.
std::string percent(double share);

}  // namespace dren
