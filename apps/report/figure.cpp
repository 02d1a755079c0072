#include <dren/apps/report/report.h>
#include <dren/apps/report/sample.h>
#include <dren/apps/report/svg.h>

#include <algorithm>
#include <array>

namespace dren {
namespace {

constexpr double panel_side = 420, margin = 30;
constexpr int legend_limit = 72;

/// The points that share a frame.
struct Panel {
  std::string_view name;
  std::vector<int32_t> members;
};

/// Held-out images come first, since a map of training images always looks good.
std::vector<Panel> panels_of(const Report& report, std::span<const int32_t> drawn) {
  constexpr std::array<int, 4> panel_of_split = {2, 2, 1, 0};  // In the order of Report::Split.
  std::vector<Panel> panels = {{"New"}, {"Test"}, {"Training"}};
  for (const int32_t index : drawn) {
    panels[panel_of_split[static_cast<int>(report.points[index].split)]].members.push_back(index);
  }
  std::erase_if(panels, [](const Panel& panel) { return panel.members.empty(); });
  return panels;
}

/// The first axis against another. A map with one axis is spread into a band.
std::vector<Position> positions(const Tensor& coordinates, int64_t up, std::span<const int32_t> members) {
  const std::vector<float> values = coordinates.values();
  const int64_t width = coordinates.size(1);
  const auto [low, high] = std::ranges::minmax_element(values);
  std::vector<Position> places;
  for (const int32_t index : members) {
    const double spread = Random({static_cast<uint64_t>(index)}).uniform(0, (*high - *low) / 6);
    places.push_back({values[index * width], up < width ? values[index * width + up] : spread});
  }
  return places;
}

/// Their labels, or their predictions if none has a label. A map with no classes is drawn as one.
std::vector<int> classes_of(const Report& report, std::span<const int32_t> members) {
  if (report.classes.empty()) return std::vector<int>(members.size());
  const bool labelled = std::ranges::any_of(members, [&](int32_t index) { return report.points[index].label >= 0; });
  std::vector<int> classes;
  for (const int32_t index : members) {
    classes.push_back(labelled ? report.points[index].label : report.points[index].prediction);
  }
  return classes;
}

std::string caption(const Report& report, int64_t drawn) {
  const int64_t total = std::ssize(report.points), width = report.coordinates.size(1);
  return report.subtitle +
         (drawn < total ? text(" (a sample of ", drawn, " from ", total, " ", report.noun, "s)") : "") +
         (width > 3 ? text(" (3 of ", width, " axes)") : "");
}

}  // namespace

std::string report_svg(const Report& report) {
  check_report(report);
  const std::vector<int32_t> drawn = sample_points(report, report_point_limit);
  const std::vector<Panel> panels = panels_of(report, drawn);
  const int rows = report.coordinates.size(1) > 2 ? 2 : 1;
  const double step = panel_side + margin, right = margin + step * std::ssize(panels);

  const double heading = report.warning.empty() ? 68 : 84;

  Svg figure(right, heading + step * rows);
  figure.label({margin, 24}, report.title, {.size = 15, .bold = true});
  figure.label({margin, 40}, caption(report, std::ssize(drawn)), {.size = 11});
  if (!report.warning.empty()) figure.label({margin, 56}, report.warning, {.size = 11, .bold = true});
  for (int row = 0; row < rows; ++row) {
    Box box = {margin, heading + step * row, panel_side, panel_side};
    // Every panel has the scale of the whole map, so that they can be compared.
    const std::vector<Position> whole = positions(report.coordinates, row + 1, drawn);
    for (const auto& [name, members] : panels) {
      figure.scatter(Axes::fitting(box, whole), positions(report.coordinates, row + 1, members),
                     classes_of(report, members));
      const std::string title = text(name, " ", report.noun, "s (", members.size(), ")");
      if (row == 0) figure.label({box.x, box.y - 7}, title, {.bold = true});
      figure.label({box.x + panel_side / 2, box.y + panel_side + 15}, "z1", {.size = 11, .anchor = "middle"});
      box.x += step;
    }
    if (report.coordinates.size(1) == 1) continue;
    figure.label({margin - 7, box.y + panel_side / 2}, text("z", row + 2),
                 {.size = 11, .anchor = "middle", .vertical = true});
  }

  const int64_t listed = std::min<int64_t>(std::ssize(report.classes), legend_limit);
  figure.legend({right - 12, heading}, std::span(report.classes).first(listed), 24);
  if (listed < std::ssize(report.classes)) {
    figure.label({right - 12, heading + panel_side + 15}, text("and ", std::ssize(report.classes) - listed, " more"));
  }
  return figure.document();
}

}  // namespace dren
