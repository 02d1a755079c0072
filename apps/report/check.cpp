#include <dren/apps/report/report.h>

#include <algorithm>
#include <cmath>

namespace dren {

void check_report(const Report& report) {
  const Tensor& table = report.coordinates;
  require(table.defined() && table.rank() == 2 && table.size(0) == std::ssize(report.points) && table.size(1) > 0,
          "report: the coordinates have shape ", table.shape(), ", but there are ", report.points.size(), " points");
  require(std::ranges::all_of(report.coordinates.values(), [](float value) { return std::isfinite(value); }),
          "report: the coordinates are not all finite");
  const auto unknown = std::ranges::find_if(report.points, [&](const Report::Point& point) {
    return std::max({point.label, point.prediction, point.likelier_label, point.runner_up}) >=
           std::ssize(report.classes);
  });
  require(unknown == report.points.end(), "report: point ", unknown - report.points.begin(), " is in none of the ",
          report.classes.size(), " classes");
}

}  // namespace dren
