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

/// Four digits are all that the page shows. JSON has only null for what is not finite.
json brief(float value) {
  if (!std::isnormal(value)) return std::isfinite(value) ? json(0) : json();
  const double scale = std::pow(10.0, 3 - std::floor(std::log10(std::abs(value))));
  return std::round(value * scale) / scale;
}

/// A list for each axis. A map has no units, so whole numbers on one scale say as much in fewer bytes.
json axes(const Tensor& coordinates, std::span<const int32_t> drawn) {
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
  if (rows.size(1) <= columns) return rows;
  Random random({0});
  return matmul(rows, Tensor::normal({rows.size(1), columns}, 1, random, rows.backend()));
}

/// For each drawn point, the places in `drawn` of the nearest points that have a path to show.
json neighbours(const Report& report, std::span<const int32_t> drawn) {
  std::vector<int32_t> places, indices;
  for (int32_t place = 0; place < std::ssize(drawn); ++place) {
    if (report.points[drawn[place]].path.empty()) continue;
    places.push_back(place);
    indices.push_back(drawn[place]);
  }
  std::vector<std::vector<int32_t>> lists(drawn.size());
  if (places.size() < 2) return lists;
  const Tensor space = report.features ? report.features(indices) : rows_of(report.coordinates, indices);
  require(space.rank() == 2 && space.size(0) == std::ssize(indices), "report: the features of ", indices.size(),
          " points have shape ", space.shape());
  const Neighbours nearest = nearest_others(affordable(space.detach()), neighbour_count);
  for (int64_t row = 0; row < std::ssize(places); ++row) {
    for (const Neighbour& neighbour : nearest.of(row)) lists[places[row]].push_back(places[neighbour.index]);
  }
  return lists;
}

void add_points(const Report& report, std::span<const int32_t> drawn, json& data) {
  std::map<std::string, int> groups;
  for (const int32_t index : drawn) groups.try_emplace(report.points[index].group);
  data["groups"] = json::array();
  for (auto& [name, number] : groups) {
    number = name.empty() ? -1 : static_cast<int>(data["groups"].size());
    if (!name.empty()) data["groups"].push_back(name);
  }

  const auto column = [&](const char* name, const std::function<json(const Report::Point&)>& value) {
    json& list = data["points"][name] = json::array();
    for (const int32_t index : drawn) list.push_back(value(report.points[index]));
  };
  column("path", &Report::Point::path);
  column("split", &Report::Point::split);
  column("suspect_rank", &Report::Point::suspect_rank);
  column("likelier_label", &Report::Point::likelier_label);
  column("group", [&](const Report::Point& point) { return groups[point.group]; });
  column("label", [](const Report::Point& point) { return std::max(point.label, -1); });
  column("prediction", [](const Report::Point& point) { return std::max(point.prediction, -1); });
  column("confidence", [](const Report::Point& point) { return brief(point.confidence); });
  column("novelty", [](const Report::Point& point) { return brief(point.novelty); });
  data["points"]["neighbours"] = neighbours(report, drawn);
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

std::string page_data(const Report& report, std::span<const int32_t> drawn) {
  json data = {
      {"title", report.title},
      {"subtitle", report.subtitle},
      {"noun", report.noun},
      {"classes", report.classes},
      {"total", std::ranges::count_if(report.points, [](const Report::Point& point) { return !point.path.empty(); })},
      {"dimensions", report.coordinates.size(1)},
      {"axes", axes(report.coordinates, drawn)},
      {"scores", json::array()},
      {"history", json::array()}};
  add_points(report, drawn, data);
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
