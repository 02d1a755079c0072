#include <dren/nn/dren/run/metrics.h>
#include <dren/nn/dren/run/outputs.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace dren {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json test_json(const Run& run) {
  constexpr size_t most_confusions = 20;
  const Scores& test = run.test;
  Json confusions = Json::array();
  for (const Confusion& confusion : test.confusions) {
    if (confusions.size() == most_confusions) break;
    confusions.push_back({{"label", run.model.class_name(confusion.label)},
                          {"predicted", run.model.class_name(confusion.predicted)},
                          {"count", confusion.count}});
  }
  Json classes = Json::array();
  for (int32_t label = 0; const auto& [samples, precision, recall] : test.classes) {
    classes.push_back(
        {{"label", run.model.class_name(label++)}, {"samples", samples}, {"precision", precision}, {"recall", recall}});
  }
  return {{"samples", test.samples},
          {"labelled", test.labelled},
          {"accuracy", test.accuracy},
          {"accuracy_interval", {test.interval.low, test.interval.high}},
          {"balanced_accuracy", test.balanced_accuracy},
          {"knn_accuracy", test.knn_accuracy},
          {"calibration_error", test.calibration_error},
          {"trustworthiness", test.trustworthiness.value},
          {"trustworthiness_points", test.trustworthiness.points},
          {"most_confused", confusions},
          {"chance", test.chance},
          {"unknown", test.unknown},
          {"novelty_auroc", test.novelty_auroc},
          {"classes", classes}};
}

}  // namespace

std::string metrics_json(const Run& run, const RunIdentity& identity, const std::vector<std::string>& files) {
  const std::vector<Split>& splits = run.fold.sides;
  return dump({{"test", test_json(run)},
               {"validation", {{"accuracy", run.model.validation_accuracy()}}},
               {"split",
                {{"description", run.fold.description},
                 {"train", std::ranges::count(splits, Split::train)},
                 {"val", std::ranges::count(splits, Split::validation)},
                 {"test", std::ranges::count(splits, Split::test)},
                 {"left_out", std::ranges::count(splits, Split::none)}}},
               {"classes", run.model.classes()},
               {"summary", summary(run)},
               {"run", identity},
               {"files", files}},
              2);
}

std::optional<RunOutcome> parse_metrics(std::string_view json) {
  try {
    const Json metrics = Json::parse(json);
    const Json& accuracy = metrics.at("test").at("accuracy");
    return RunOutcome{.summary = metrics.at("summary"),
                      .metrics = std::string(json),
                      .identity = metrics.at("run").get<RunIdentity>(),
                      .files = metrics.at("files").get<std::vector<std::string>>(),
                      .accuracy = accuracy.is_number() ? accuracy.get<double>() : not_measured};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string json_object(const JsonMembers& members) {
  Json object;
  for (const auto& [name, value] : members)
    object[name] = std::visit([](const auto& held) { return Json(held); }, value);
  return dump(object, -1);
}

}  // namespace dren
