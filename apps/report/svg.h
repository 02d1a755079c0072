#pragma once

#include <dren/apps/report/palette.h>

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

struct Position {
  double x = 0, y = 0;
};

struct Box {
  double x = 0, y = 0, width = 0, height = 0;
};

/// The values along an axis. It starts empty.
struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value);
  /// With a small margin at both ends, and never of length zero.
  Extent padded() const;
};

/// A box of a figure and the values that it spans.
struct Axes {
  Box box;
  Extent x, y;

  /// Axes that hold all `values` at one scale in both directions, as a map needs.
  static Axes fitting(Box box, std::span<const Position> values);
  /// Where a value is drawn.
  Position place(Position value) const;
};

struct TextStyle {
  double size = 12;
  std::string_view anchor = "start";  ///< Or "middle" or "end".
  bool bold = false;
  bool vertical = false;
};

/// A figure on white. Positions are in pixels from the top left.
class Svg {
 public:
  Svg(double width, double height) : width_(width), height_(height) {}

  void label(Position baseline, std::string_view content, const TextStyle& style = {});
  void line(std::span<const Position> corners, std::string_view colour, double width = 1.5, bool dashed = false);
  /// A translucent polygon, such as the band of one deviation around a curve.
  void area(std::span<const Position> corners, std::string_view colour);
  void marker(Position centre, Marker marker, double radius = 3);
  void frame(Box box);

  /// A frame with round-numbered ticks. The labels need 50 pixels to its left and 40 below.
  void axes(const Axes& axes, std::string_view x_name, std::string_view y_name);
  /// A framed map: a `class_marker` for each value.
  void scatter(const Axes& axes, std::span<const Position> values, std::span<const int> classes);
  /// Each name beside its `class_marker`, in columns of `rows`. The figure grows to hold them.
  void legend(Position top_left, std::span<const std::string> names, int rows);

  /// The whole file.
  std::string document() const;

 private:
  double width_, height_;
  std::string body_;
};

}  // namespace dren
