// made_up_report STEM POINTS CLASSES DIM [odd-names|no-thumbnails|added|unlabelled|detailed] writes STEM.html and
// STEM.svg.

#include <dren/data/io/files.h>

#include "made_up.h"

#include <iostream>

namespace {

using dren::Report;

/// test_page.py has the same names.
void use_odd_names(Report& report) {
  const std::vector<std::string> names = {"</script><b>x</b>", "=1+1", "a \"b\", 'c' & d", "木目 خشب", "<!--<script>"};
  report.title = report.subtitle = report.scores[0].name = report.history[0].name = names[0] + " @thumbnails@";
  report.classes = names;
  for (size_t index = 0; index < report.points.size(); ++index) {
    Report::Point& point = report.points[index];
    point.group = names.at(point.label);
    point.path = dren::text(point.group, "/", index, ".jpg");
  }
}

/// As `dren embed` shows new images among those that the model remembers.
void forget_training_images(Report& report) {
  for (Report::Point& point : report.points) {
    if (point.split == Report::Split::train) {
      point = {.label = point.label};
    } else {
      point.split = Report::Split::added;
      point.label = -1;
      point.unknown = point.group == "batch 3";
    }
  }
  report.usual_unknown = 0.05;
}

/// The first ten keep their labels, and the last is the first to label.
void forget_labels(Report& report) {
  for (int index = 10; index < std::ssize(report.points); ++index) {
    Report::Point& point = report.points[index];
    point.label = point.suspect_rank = point.likelier_label = -1;
    point.split = Report::Split::train;
    point.queue_rank = static_cast<int>(report.points.size()) - 1 - index;
  }
}

void add_details(Report& report) {
  report.columns = {"<i>line</i>", "thickness"};
  for (int index = 0; index < std::ssize(report.points); ++index) {
    Report::Point& point = report.points[index];
    point.cells = {index % 2 == 0 ? "007" : "=A1", dren::text(index)};
    point.runner_up = (point.prediction + 1) % static_cast<int>(report.classes.size());
    point.unknown = index % 50 == 0;
    point.copy_set = index < 6 ? index / 3 : -1;
  }
  report.likeness = [](std::span<const int32_t> points) {
    dren::Random random({0});
    return dren::Tensor::normal({std::ssize(points), 2}, 1, random);
  };
}

}  // namespace

int main(int count, char** words) try {
  dren::require(count >= 5,
                "usage: made_up_report STEM POINTS CLASSES DIM [odd-names|no-thumbnails|added|unlabelled|detailed]");
  const std::string stem = words[1], variant = count > 5 ? words[5] : "";
  Report report = dren::testing::made_up_report(std::stoi(words[2]), std::stoi(words[3]), std::stoi(words[4]));
  if (variant == "odd-names") use_odd_names(report);
  if (variant == "no-thumbnails") report.thumbnail = nullptr;
  if (variant == "added") forget_training_images(report);
  if (variant == "unlabelled") forget_labels(report);
  if (variant == "detailed") add_details(report);
  dren::write_file(stem + ".html", dren::report_html(report));
  dren::write_file(stem + ".svg", dren::report_svg(report));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
