#pragma once

#include <dren/nn/dren/run/run.h>

#include <variant>

namespace dren {

/// The text of metrics.json.
std::string metrics_json(const Run& run, const RunIdentity& identity, const std::vector<std::string>& files);

/// What a finished run says of itself in that file.
struct RunOutcome {
  bool done_before = false;  ///< Whether train_into() found it there.
  std::string summary;
  std::string metrics;  ///< The whole text.
  RunIdentity identity;
  std::vector<std::string> files;  ///< The others that it wrote.
  double accuracy = not_measured;
};

/// Nothing if `json` is not a run's metrics.
std::optional<RunOutcome> parse_metrics(std::string_view json);

using JsonMembers =
    std::vector<std::pair<std::string, std::variant<int64_t, double, std::string, std::vector<std::string>>>>;

/// One line of JSON, in which NaN is null.
std::string json_object(const JsonMembers& members);

}  // namespace dren
