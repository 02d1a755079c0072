#pragma once

#include <dren/engine/tensor.h>

#include <cstdint>
#include <functional>
#include <optional>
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
    int runner_up = -1;       ///< The next likeliest class after the prediction.
    bool unknown = false;     ///< Whether it is unlike all that the model was trained on.
    int queue_rank = -1;      ///< 0 for the first to label, or -1 if it is not in the queue.
    int copy_set = -1;        ///< Equal for copies of each other, or -1 if it has none.

    std::string folder;              ///< From the page's folder to that of its file. Empty if that is kept back.
    std::string given_split;         ///< As a list spells it, so that saved labels keep it.
    std::vector<std::string> cells;  ///< One for each of `columns`, or none.
  };

  /// How to train again with the labels that the page saves.
  struct Retraining {
    struct Word {
      std::string text;
      std::string route;  ///< If it names a file: the way there from the page's folder, unless that is kept back.
    };
    /// What follows `dren train`: DATA, and then the options but --labels and --out. Without it no command is shown.
    std::vector<Word> words;
    /// For the saved file, since those options may name its columns.
    std::string path_heading = "path", label_heading = "label", group_heading = "group";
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
  std::string warning;         ///< Why the scores should not be trusted, if so.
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

  /// A second layout, by likeness alone: two coordinates for each of some points that have a path. Optional.
  std::function<Tensor(std::span<const int32_t> points)> likeness;
  std::vector<std::string> columns;  ///< Headings of the user's own, by which the page colours and filters.
  /// The share of the training samples that would count as unknown, to compare `added` points with.
  std::optional<double> usual_unknown;
  Retraining retraining;
};

/// Throws InputError unless the parts of a report fit together. The two below call it.
void check_report(const Report& report);

/// The page to explore: one file that needs no server and no network.
std::string report_html(const Report& report);

/// The map as a figure for a paper. It holds no paths and no pictures.
std::string report_svg(const Report& report);

}  // namespace dren
