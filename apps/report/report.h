#pragma once

#include <dren/engine/tensor.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace dren {

/// The most points that a report draws. Beyond this it draws a sample, and says so.
constexpr int64_t report_point_limit = 20'000;

/// A page stays below this size.
constexpr int64_t report_byte_limit = 15'000'000;

/// A trained map with all that is shown beside it. Every string in it is treated as plain text.
struct Report {
  /// `added` marks what was placed on the map after training.
  enum class Split { train, validation, test, added };

  struct Point {
    std::string path;  ///< Relative, since reports get passed on. Empty for a point that the model remembers.
    std::string group;
    Split split = Split::train;
    int label = -1;       ///< An index into `classes`, or -1 for none.
    int prediction = -1;  ///< The same.
    float confidence = 0;
    float novelty = 0;
    int suspect_rank = -1;    ///< 0 for the most doubtful label, or -1 if it is not in doubt.
    int likelier_label = -1;  ///< What a doubtful label should perhaps be.
  };

  struct Score {
    std::string value;    ///< "86.1%"
    std::string name;     ///< "Accuracy"
    std::string meaning;  ///< A sentence for a reader who is not a specialist.
  };

  struct Curve {
    std::string name;
    std::vector<float> values;  ///< One for each epoch.
  };

  std::string title;
  std::string subtitle;
  std::string noun = "image";  ///< What a point stands for, such as "row". Its plural adds an s.
  std::vector<std::string> classes;
  std::vector<Point> points;
  Tensor coordinates;  ///< points x d.
  /// A row for each of some points that have a path. Nearest neighbours are sought here, or else among the coordinates.
  std::function<Tensor(std::span<const int32_t> points)> features;
  std::vector<Score> scores;
  std::vector<Curve> history;

  /// The bytes of a thumbnail_jpeg() for a point, or none. It is called from several threads, and only for points that
  /// are drawn. Without it the report holds no pictures.
  std::function<std::string(int64_t point)> thumbnail;
};

/// Throws InputError unless the parts of a report fit together. The two below call it.
void check_report(const Report& report);

/// The page to explore: one file that needs no server and no network.
std::string report_html(const Report& report);

/// The map as a figure for a paper. It holds no paths and no pictures.
std::string report_svg(const Report& report);

}  // namespace dren
