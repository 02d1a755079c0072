#include <dren/apps/report/svg.h>
#include <dren/apps/sweep_figures.h>
#include <dren/data/io/files.h>
#include <dren/nn/dren/sweep/table.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

using Score = double TrialScores::*;

constexpr TextStyle heading = {.size = 13, .anchor = "middle", .bold = true};

std::string title_of(const Cell& cell) {
  static const std::map<std::string, std::string> titles = {
      {"tsne", "t-SNE"}, {"resnet", "ResNet"}, {"histres", "HistRes"},          {"anchored", "Anchored"},
      {"kl", "KL"},      {"renyi", "Rényi"},   {"wasserstein", "Wasserstein-1"}};
  const std::string& method = titles.at(cell.method);
  if (cell.dim == 0) return method + ", no encoder";
  return cell.divergence.empty() ? method : method + ", " + titles.at(cell.divergence);
}

/// One line of a panel, in the units of its axes.
struct Curve {
  std::string title;
  std::string_view colour;
  bool baseline = false;  ///< It does not depend on lambda, and runs level across the panel.
  std::vector<Position> means, band;
};

/// A baseline without an encoder takes the colour of its model's first curve.
std::string_view colour_of(const Cell& cell, const std::vector<Cell>& cells) {
  if (cell.method == "tsne") return class_colours[8];
  const auto same = std::ranges::find_if(cells, [&](const Cell& other) {
    return other.dim > 0 && other.method == cell.method && (cell.dim == 0 || other.divergence == cell.divergence);
  });
  const auto position = std::count_if(cells.begin(), same, [](const Cell& other) { return !other.divergence.empty(); });
  return class_marker(static_cast<int>(position) + (same == cells.end() && cell.method == "histres" ? 1 : 0)).colour;
}

std::vector<Curve> curves_of(const std::vector<Cell>& cells, int64_t dim, Score score) {
  std::vector<Curve> curves;
  for (const Cell& cell : cells) {
    if (cell.dim != dim && cell.dim != 0) continue;
    Curve curve{title_of(cell), colour_of(cell, cells), cell.divergence.empty()};
    for (const auto& [lambda, runs] : cell.by_lambda) {
      const auto [mean, deviation] = spread_of(runs, score);
      // At lambda = 1 the classifier is never trained, so its accuracy says nothing.
      if (std::isnan(mean) || (lambda == 1 && score == &TrialScores::accuracy)) continue;
      curve.means.push_back({lambda, mean});
      curve.band.push_back({lambda, mean + deviation});
      curve.band.insert(curve.band.begin(), {lambda, mean - deviation});
    }
    if (curve.means.empty()) continue;
    if (curve.baseline) curve.means.push_back({1, curve.means[0].y});
    curves.push_back(std::move(curve));
  }
  return curves;
}

void draw(Svg& svg, const Axes& axes, Curve curve) {
  for (Position& corner : curve.means) corner = axes.place(corner);
  for (Position& corner : curve.band) corner = axes.place(corner);
  svg.line(curve.means, curve.colour, 1.5, curve.baseline);
  if (curve.baseline) return;
  svg.area(curve.band, curve.colour);
  for (const Position& point : curve.means) svg.marker(point, {curve.colour, class_shapes[0]}, 2.5);
}

void draw_key(Svg& svg, Position top_left, const std::vector<Curve>& curves) {
  auto [x, y] = top_left;
  for (const Curve& curve : curves) {
    svg.line(std::vector<Position>{{x, y}, {x + 24, y}}, curve.colour, 2, curve.baseline);
    svg.label({x + 30, y + 4}, curve.title);
    y += 18;
  }
}

void draw_map(Svg& svg, const Box& box, const std::vector<MapPoint>& points, bool test) {
  std::vector<Position> all;
  std::vector<Position> shown;
  std::vector<int> classes;
  for (const MapPoint& point : points) {
    all.push_back({point.x, point.y});
    if ((point.test != 0) != test) continue;
    shown.push_back(all.back());
    classes.push_back(point.label);
  }
  svg.scatter(Axes::fitting(box, all), shown, classes);
}

}  // namespace

std::string accuracy_figure(const SweepResult& result) {
  constexpr double width = 280;
  constexpr double height = 260;
  const std::vector<Cell> cells = cells_of(result.outcomes);
  std::vector<int64_t> dims;
  for (const Cell& cell : cells) {
    if (dims.empty() || dims.back() != cell.dim) dims.push_back(cell.dim);
  }
  if (dims.size() > 1) std::erase(dims, 0);
  const double right = width * static_cast<double>(dims.size());

  Svg svg(right + 210, 2 * height + 30);
  double top = 35;
  for (const auto& [score, name] : {std::pair{&TrialScores::accuracy, "Softmax accuracy, %"},
                                    std::pair{&TrialScores::knn_accuracy, "k-NN accuracy, %"}}) {
    Extent range;  // One for the whole row, so that its panels can be compared.
    for (const int64_t dim : dims) {
      for (const Curve& curve : curves_of(cells, dim, score)) {
        for (const Position& corner : curve.band) range.include(corner.y);
      }
    }
    double left = 60;
    for (const int64_t dim : dims) {
      const Axes axes = {{left, top, width - 70, height - 70}, Extent{0, 1}.padded(), range.padded()};
      svg.axes(axes, "λ", name);
      if (dim > 0) svg.label({left + axes.box.width / 2, top - 10}, text("d = ", dim), heading);
      for (const Curve& curve : curves_of(cells, dim, score)) draw(svg, axes, curve);
      left += width;
    }
    draw_key(svg, {right + 10, top + 10}, curves_of(cells, dims[0], score));
    top += height;
  }
  return svg.document();
}

std::string maps_figure(const SweepResult& result) {
  constexpr double pitch = 310;
  constexpr double side = 300;
  std::vector<Cell> cells = cells_of(result.outcomes);
  std::erase_if(cells, [](const Cell& cell) { return cell.chosen[0]->points.empty(); });
  if (cells.empty()) {
    Svg svg(400, 40);
    svg.label({10, 25}, "Maps are drawn only for d = 2 or 3.");
    return svg.document();
  }
  std::erase_if(cells, [dim = cells[0].dim](const Cell& cell) { return cell.dim != dim; });

  Svg svg(40 + pitch * static_cast<double>(cells.size()), 30 + 2 * pitch);
  constexpr TextStyle row_heading = {.size = 13, .anchor = "middle", .bold = true, .vertical = true};
  svg.label({20, 30 + side / 2}, "Training", row_heading);
  svg.label({20, 30 + pitch + side / 2}, "Test", row_heading);
  double left = 30;
  for (const Cell& cell : cells) {
    const Outcome& run = *cell.chosen[0];
    const std::string lambda = run.trial.has_encoder() ? text(", λ = ", run.trial.lambda) : "";
    svg.label({left + side / 2, 20}, text(title_of(cell), ", d = ", cell.dim, lambda), heading);
    draw_map(svg, {left, 30, side, side}, run.points, false);
    draw_map(svg, {left, 30 + pitch, side, side}, run.points, true);
    left += pitch;
  }
  svg.legend({left + 5, 35}, result.classes, 32);
  return svg.document();
}

void write_sweep_figures(const std::filesystem::path& folder, const SweepResult& result) {
  write_file(folder / "figure2.svg", accuracy_figure(result));
  write_file(folder / "figure3.svg", maps_figure(result));
}

}  // namespace dren
