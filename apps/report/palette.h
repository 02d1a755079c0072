#pragma once

#include <array>
#include <string_view>

namespace dren {

/// Petroff's ten colours, chosen to stay apart under colour blindness (arXiv 2107.02270), with a green and a
/// pink in place of its two greys, since grey means no class.
constexpr std::array<std::string_view, 10> class_colours = {"#3f90da", "#ffa90e", "#bd1f01", "#92dadd", "#832db6",
                                                            "#a96b59", "#e76300", "#b9ac70", "#14805e", "#f7a1d0"};

/// SVG paths, each about as heavy as a circle of radius 1 at the origin.
constexpr std::array<std::string_view, 6> class_shapes = {
    "M-1 0A1 1 0 0 0 1 0A1 1 0 0 0-1 0Z",                      // Circle.
    "M0-1.35L1.3 .95H-1.3Z",                                   // Triangle.
    "M-.9-.9H.9V.9H-.9Z",                                      // Square.
    "M-.4-1.25H.4V-.4H1.25V.4H.4V1.25H-.4V.4H-1.25V-.4H-.4Z",  // Cross.
    "M0-1.45L1.05 0L0 1.45L-1.05 0Z",                          // Diamond.
    "M-1.15-1.1H1.15L.3 0L1.15 1.1H-1.15L-.3 0Z"};             // Hourglass.

/// How the points of one class are drawn.
struct Marker {
  std::string_view colour;
  std::string_view shape;
};

/// Nobody tells 47 colours apart, so each further ten classes take a new shape. Below 0 is a ring, for no class.
constexpr Marker class_marker(int index) {
  constexpr Marker ring = {"#8b929e",
                           "M-1 0A1 1 0 0 0 1 0A1 1 0 0 0-1 0ZM-.55 0A.55 .55 0 0 1 .55 0A.55 .55 0 0 1-.55 0Z"};
  if (index < 0) return ring;
  return {class_colours[index % class_colours.size()],
          class_shapes[index / class_colours.size() % class_shapes.size()]};
}

}  // namespace dren
