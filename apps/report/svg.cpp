#include <dren/apps/report/markup.h>
#include <dren/apps/report/svg.h>
#include <dren/engine/error.h>
#include <dren/engine/random.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

namespace dren {
namespace {

constexpr std::string_view ink = "#1b1f27", rule = "#9aa1ad", grid = "#e8eaee";

/// A length to a tenth of a pixel, whatever the locale.
std::string pixels(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), std::round(value * 10) / 10).ptr};
}

std::string attribute(std::string_view name, std::string_view value) {
  return " " + std::string(name) + "=\"" + escape_markup(value) + "\"";
}

std::string attribute(std::string_view name, double value) { return attribute(name, pixels(value)); }

std::string pair(Position position) { return pixels(position.x) + " " + pixels(position.y); }

std::string point_list(std::span<const Position> corners) {
  std::string list;
  for (const Position corner : corners) list += (list.empty() ? "" : " ") + pair(corner);
  return attribute("points", list);
}

/// About five multiples of 1, 2 or 5 times a power of ten.
std::vector<double> ticks(Extent range) {
  const double rough = (range.high - range.low) / 7, power = std::pow(10, std::floor(std::log10(rough)));
  if (!std::isnormal(power)) return {};
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) step = factor * power >= rough ? factor * power : step;
  std::vector<double> values;
  const double first = std::ceil(range.low / step - 1e-9);
  for (int k = 0; k < 10 && first + k <= range.high / step + 1e-9; ++k) values.push_back((first + k) * step);
  return values;
}

/// A guess, since the font is the viewer's: 0.6 em for a byte, which is too much for accents and enough for Chinese.
double text_width(std::string_view content, double size) { return 0.6 * size * std::ssize(content); }

}  // namespace

void Extent::include(double value) {
  if (!std::isfinite(value)) return;
  low = std::min(low, value);
  high = std::max(high, value);
}

Extent Extent::padded() const {
  if (low > high) return {0, 1};
  const double margin = high > low ? 0.04 * (high - low) : std::max(0.5, 0.04 * std::abs(low));
  return {low - margin, high + margin};
}

Axes Axes::fitting(Box box, std::span<const Position> values) {
  Extent x, y;
  for (const Position value : values) {
    x.include(value.x);
    y.include(value.y);
  }
  x = x.padded();
  y = y.padded();
  const double unit = std::max((x.high - x.low) / box.width, (y.high - y.low) / box.height);
  const auto around = [&](Extent range, double length) {
    const double middle = std::midpoint(range.low, range.high);
    return Extent{middle - unit * length / 2, middle + unit * length / 2};
  };
  return {box, around(x, box.width), around(y, box.height)};
}

Position Axes::place(Position value) const {
  return {box.x + box.width * (value.x - x.low) / (x.high - x.low),
          box.y + box.height * (y.high - value.y) / (y.high - y.low)};
}

void Svg::label(Position baseline, std::string_view content, const TextStyle& style) {
  if (style.anchor == "start" && !style.vertical) {
    width_ = std::max(width_, baseline.x + text_width(content, style.size) + 8);
  }
  body_ += "<text" + attribute("x", baseline.x) + attribute("y", baseline.y) + attribute("font-size", style.size) +
           attribute("text-anchor", style.anchor) + (style.bold ? attribute("font-weight", "bold") : "") +
           (style.vertical ? attribute("transform", "rotate(-90 " + pair(baseline) + ")") : "") + ">" +
           escape_markup(content) + "</text>\n";
}

void Svg::line(std::span<const Position> corners, std::string_view colour, double width, bool dashed) {
  body_ += "<polyline" + point_list(corners) + attribute("fill", "none") + attribute("stroke", colour) +
           attribute("stroke-width", width) + (dashed ? attribute("stroke-dasharray", "5 4") : "") + "/>\n";
}

void Svg::area(std::span<const Position> corners, std::string_view colour) {
  body_ += "<polygon" + point_list(corners) + attribute("fill", colour) + attribute("fill-opacity", "0.16") + "/>\n";
}

void Svg::marker(Position centre, Marker marker, double radius) {
  body_ += "<path" + attribute("transform", "translate(" + pair(centre) + ") scale(" + pixels(radius) + ")") +
           attribute("d", marker.shape) + attribute("fill", marker.colour) + "/>\n";
}

void Svg::frame(Box box) {
  body_ += "<rect" + attribute("x", box.x) + attribute("y", box.y) + attribute("width", box.width) +
           attribute("height", box.height) + attribute("fill", "none") + attribute("stroke", rule) + "/>\n";
}

void Svg::axes(const Axes& axes, std::string_view x_name, std::string_view y_name) {
  const Box& box = axes.box;
  const double right = box.x + box.width, bottom = box.y + box.height;
  for (const double value : ticks(axes.x)) {
    const double x = axes.place({value, 0}).x;
    line(std::array{Position{x, bottom}, Position{x, bottom + 4}}, rule, 1);
    label({x, bottom + 16}, text(value), {.size = 11, .anchor = "middle"});
  }
  for (const double value : ticks(axes.y)) {
    const double y = axes.place({0, value}).y;
    line(std::array{Position{box.x, y}, Position{right, y}}, grid, 1);
    label({box.x - 6, y + 4}, text(value), {.size = 11, .anchor = "end"});
  }
  frame(box);
  label({box.x + box.width / 2, bottom + 34}, x_name, {.anchor = "middle"});
  label({box.x - 38, box.y + box.height / 2}, y_name, {.anchor = "middle", .vertical = true});
}

void Svg::scatter(const Axes& axes, std::span<const Position> values, std::span<const int> classes) {
  require(values.size() == classes.size(), "scatter: ", values.size(), " values, but ", classes.size(), " classes");
  // In the order of a data set, its last class would bury the others.
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  Random({0}).shuffle(order);
  const double radius = std::clamp(axes.box.width / 6 / std::sqrt(values.size() + 1), 1.5, 3.5);
  body_ += "<g fill-opacity=\"0.85\">\n";
  for (const size_t at : order) marker(axes.place(values[at]), class_marker(classes[at]), radius);
  body_ += "</g>\n";
  frame(axes.box);
}

void Svg::legend(Position top_left, std::span<const std::string> names, int rows) {
  constexpr double line_height = 17.5, size = 12, indent = 16;
  require(rows > 0, "legend: ", rows, " rows");
  double left = top_left.x, widest = 0;
  for (int index = 0; index < std::ssize(names); ++index) {
    if (index > 0 && index % rows == 0) left += indent + std::exchange(widest, 0) + 12;
    const double middle = top_left.y + line_height * (index % rows + 0.5);
    marker({left + 5, middle}, class_marker(index), 4.5);
    label({left + indent, middle + size / 3}, names[index], {.size = size});
    widest = std::max(widest, text_width(names[index], size));
    height_ = std::max(height_, middle + line_height);
  }
}

std::string Svg::document() const {
  return "<svg xmlns=\"http://www.w3.org/2000/svg\"" + attribute("width", width_) + attribute("height", height_) +
         attribute("viewBox", "0 0 " + pair({width_, height_})) +
         attribute("font-family", "Helvetica, Arial, sans-serif") + attribute("fill", ink) +
         ">\n<rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n" + body_ + "</svg>\n";
}

}  // namespace dren
