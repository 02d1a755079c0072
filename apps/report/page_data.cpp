#include <dren/apps/report/batch.h>
#include <dren/apps/report/page_data.h>
#include <dren/apps/report/svg.h>
#include <dren/engine/ops.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/rows.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace dren {
namespace {

using nlohmann::json;

constexpr int64_t axis_limit = 16;
constexpr int64_t neighbour_count = 8;
constexpr int64_t example_count = 4;

/// Four digits are all that the page shows. JSON has only null for what is not finite.
json brief(float value) {
  if (!std::isnormal(value)) return std::isfinite(value) ? json(0) : json();
  const double scale = std::pow(10.0, 3 - std::floor(std::log10(std::abs(value))));
  return std::round(value * scale) / scale;
}

/// A list for each axis. A map has no units, so whole numbers on one scale say as much in fewer bytes.
json axes(const Tensor& coordinates, Rows drawn) {
  const std::vector<float> values = coordinates.values();
  const int64_t width = coordinates.size(1);
  std::vector<Extent> ranges(std::min(width, axis_limit));
  double longest = 0;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    for (const int32_t index : drawn) ranges[axis].include(values[index * width + axis]);
    longest = std::max(longest, ranges[axis].high - ranges[axis].low);
  }
  const double scale = longest > 0 ? 999'999 / longest : 0;
  std::vector<std::vector<int64_t>> lists(ranges.size());
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    for (const int32_t index : drawn) {
      lists[axis].push_back(std::llround((values[index * width + axis] - ranges[axis].low) * scale));
    }
  }
  return lists;
}

/// Comparing all pairs costs rows x rows x columns. Beyond what takes about a second, a random projection, which keeps
/// distances to a few percent, stands in for the columns.
Tensor affordable(const Tensor& rows) {
  constexpr int64_t products = 256 * report_point_limit * report_point_limit;
  const int64_t columns = products / (rows.size(0) * rows.size(0));
  // Projecting costs rows x width x columns, which for few rows is more than it saves.
  if (columns * (rows.size(0) + rows.size(1)) >= rows.size(0) * rows.size(1)) return rows;
  Random random({0});
  return matmul(rows, Tensor::normal({rows.size(1), columns}, 1, random, rows.backend()));
}

/// The places in `drawn` of the points that have a path to show.
std::vector<int32_t> places_with_paths(const Report& report, Rows drawn) {
  return rows_where(std::ssize(drawn), [&](int32_t place) { return !report.points[drawn[place]].path.empty(); });
}

/// For each drawn point, the places in `drawn` of its nearest neighbours, and of the nearest labelled training points.
void add_neighbours(const Report& report, const std::vector<int32_t>& drawn, json& columns) {
  std::vector<std::vector<int32_t>> neighbours(drawn.size()), examples(drawn.size());
  const std::vector<int32_t> places = places_with_paths(report, drawn), indices = items_at(drawn, places);
  if (places.size() >= 2) {
    const Tensor given = report.features ? report.features(indices) : rows_of(report.coordinates, indices);
    require(given.rank() == 2 && given.size(0) == std::ssize(indices), "report: the features of ", indices.size(),
            " points have shape ", given.shape());
    const Tensor space = affordable(given.detach());
    const auto is_example = [&](int32_t row) {
      const Report::Point& point = report.points[indices[row]];
      return point.label >= 0 && point.split < Report::Split::test;
    };
    const auto offer_example = [&](int32_t row, int32_t other) {
      std::vector<int32_t>& list = examples[places[row]];
      if (other != row && is_example(other) && std::ssize(list) < example_count) list.push_back(places[other]);
    };
    const Neighbours nearest = nearest_others(space, neighbour_count);
    for (int32_t row = 0; row < std::ssize(places); ++row) {
      for (const Neighbour& neighbour : nearest.of(row)) {
        neighbours[places[row]].push_back(places[neighbour.index]);
        offer_example(row, neighbour.index);
      }
    }

    // Only points with too few examples among their neighbours need a second search.
    const std::vector<int32_t> labelled = rows_where(std::ssize(places), is_example);
    const std::vector<int32_t> lacking =
        rows_where(std::ssize(places), [&](int32_t row) { return std::ssize(examples[places[row]]) < example_count; });
    if (!labelled.empty() && !lacking.empty()) {
      const Neighbours found = nearest_neighbours(rows_of(space, labelled), rows_of(space, lacking), example_count + 1);
      for (int64_t at = 0; at < std::ssize(lacking); ++at) {
        examples[places[lacking[at]]].clear();
        for (const Neighbour& neighbour : found.of(at)) offer_example(lacking[at], labelled[neighbour.index]);
      }
    }
  }
  columns["neighbours"] = neighbours;
  columns["examples"] = examples;
}

/// The two axes of the layout by likeness, or none. Points without a path are not drawn in it.
json likeness_axes(const Report& report, const std::vector<int32_t>& drawn) {
  const std::vector<int32_t> places = places_with_paths(report, drawn);
  if (!report.likeness || places.size() < 2) return json::array();
  std::vector<int32_t> rows(drawn.size());
  for (int32_t row = 0; row < std::ssize(places); ++row) rows[places[row]] = row;
  return axes(report.likeness(items_at(drawn, places)), rows);
}

/// The points that are not drawn but belong in a saved file of labels: all if they fit, or else the labelled ones.
/// Nothing if even those do not.
std::optional<std::vector<int32_t>> undrawn_to_save(const Report& report, Rows drawn) {
  for (const int least_label : {-1, 0}) {
    int64_t bytes = 0;
    std::vector<int32_t> rows = rows_where(std::ssize(report.points), [&](int32_t index) {
      const Report::Point& point = report.points[index];
      if (point.path.empty() || point.label < least_label || std::ranges::binary_search(drawn, index)) return false;
      bytes += std::ssize(point.path) + 12;
      for (const std::string& cell : point.cells) bytes += std::ssize(cell) + 3;
      return true;
    });
    if (bytes <= report_byte_limit / 5) return rows;
  }
  return std::nullopt;
}

/// Text that repeats, as its different `values` and the position `at` which each point has its own. -1 is blank.
json text_column(const Report& report, Rows rows, const std::function<std::string(const Report::Point&)>& value) {
  std::map<std::string, int> positions;
  for (const int32_t index : rows) positions.try_emplace(value(report.points[index]));
  json values = json::array(), at = json::array();
  for (auto& [name, position] : positions) {
    position = name.empty() ? -1 : static_cast<int>(values.size());
    if (!name.empty()) values.push_back(name);
  }
  if (!values.empty()) {
    for (const int32_t index : rows) at.push_back(positions[value(report.points[index])]);
  }
  return {{"values", values}, {"at", at}};
}

/// A list for each field. Those that a file of labels needs go on past the drawn points.
void add_points(const Report& report, const std::vector<int32_t>& drawn, json& data) {
  const std::optional<std::vector<int32_t>> undrawn = undrawn_to_save(report, drawn);
  data["holds_every_label"] = undrawn.has_value();
  std::vector<int32_t> listed = drawn;
  if (undrawn) listed.insert(listed.end(), undrawn->begin(), undrawn->end());

  json& columns = data["points"];
  const auto column = [&](const char* name, Rows rows, const std::function<json(const Report::Point&)>& value) {
    json& list = columns[name] = json::array();
    for (const int32_t index : rows) list.push_back(value(report.points[index]));
  };
  if (listed.size() > drawn.size()) columns["row"] = listed;
  column("path", listed, &Report::Point::path);
  column("label", listed, [](const Report::Point& point) { return std::max(point.label, -1); });
  column("split", drawn, &Report::Point::split);
  column("suspect_rank", drawn, &Report::Point::suspect_rank);
  column("likelier_label", drawn, &Report::Point::likelier_label);
  column("runner_up", drawn, &Report::Point::runner_up);
  column("queue_rank", drawn, &Report::Point::queue_rank);
  column("copy_set", drawn, &Report::Point::copy_set);
  column("unknown", drawn, [](const Report::Point& point) { return point.unknown ? 1 : 0; });
  column("prediction", drawn, [](const Report::Point& point) { return std::max(point.prediction, -1); });
  column("confidence", drawn, [](const Report::Point& point) { return brief(point.confidence); });
  column("novelty", drawn, [](const Report::Point& point) { return brief(point.novelty); });
  columns["group"] = text_column(report, listed, &Report::Point::group);
  columns["given_split"] = text_column(report, listed, &Report::Point::given_split);
  columns["folder"] = text_column(report, drawn, &Report::Point::folder);
  add_neighbours(report, drawn, columns);

  data["columns"] = json::array();
  for (size_t at = 0; at < report.columns.size(); ++at) {
    const auto cell = [at](const Report::Point& point) { return at < point.cells.size() ? point.cells[at] : ""; };
    data["columns"].push_back(text_column(report, listed, cell));
    data["columns"].back()["name"] = report.columns[at];
  }
}

void add_batch(const Report& report, Rows drawn, json& data) {
  data["shares"] = data["verdicts"] = json::array();
  for (const auto& [label, training, added, differs] : compare_shares(report)) {
    data["shares"].push_back({{"label", label}, {"training", training}, {"added", added}, {"differs", differs}});
  }
  std::map<std::string, Verdict> verdicts = group_verdicts(report);
  for (const int32_t index : drawn) {
    const auto found = verdicts.extract(report.points[index].group);
    if (!found) continue;
    const auto [label, votes, size] = found.mapped();
    data["verdicts"].push_back({{"group", found.key()}, {"label", label}, {"votes", votes}, {"size", size}});
  }
}

json retraining(const Report::Retraining& how) {
  json words = json::array();
  for (const auto& [word, route] : how.words) words.push_back({{"text", word}, {"route", route}});
  return {{"words", words}, {"headings", {how.path_heading, how.label_heading, how.group_heading}}};
}

/// Inside a script element "</script" would end it and "<!--" would hide its end, even within a string.
std::string without_tags(std::string_view source) {
  std::string safe;
  for (const char letter : source) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

}  // namespace

std::string page_data(const Report& report, std::span<const int32_t> sample) {
  const std::vector<int32_t> drawn(sample.begin(), sample.end());
  json data = {
      {"title", report.title},
      {"subtitle", report.subtitle},
      {"warning", report.warning},
      {"noun", report.noun},
      {"classes", report.classes},
      {"total", std::ranges::count_if(report.points, [](const Report::Point& point) { return !point.path.empty(); })},
      {"dimensions", report.coordinates.size(1)},
      {"axes", axes(report.coordinates, drawn)},
      {"likeness", likeness_axes(report, drawn)},
      {"retraining", retraining(report.retraining)},
      {"scores", json::array()},
      {"history", json::array()}};
  add_points(report, drawn, data);
  add_batch(report, drawn, data);
  for (int index = -1; index < std::ssize(class_colours) * std::ssize(class_shapes); ++index) {
    data["markers"].push_back(json::array({class_marker(index).colour, class_marker(index).shape}));
  }
  for (const auto& [value, name, meaning] : report.scores) {
    data["scores"].push_back({{"value", value}, {"name", name}, {"meaning", meaning}});
  }
  for (const Report::Curve& curve : report.history) {
    json values = json::array();
    for (const float value : curve.values) values.push_back(brief(value));
    data["history"].push_back({{"name", curve.name}, {"values", values}});
  }
  // File names need not be UTF-8.
  return without_tags(data.dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace dren
