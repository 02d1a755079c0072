#include <dren/apps/report/report.h>

#include <algorithm>
#include <cmath>

namespace dren {

void check_report(const Report& report) {
  const auto check_rows = [&](const Tensor& table, std::string_view name, int64_t fewest) {
    const bool is_table = table.defined() && table.rank() == 2 && table.size(1) > 0;
    require(is_table && table.size(0) >= fewest && table.size(0) <= std::ssize(report.points), "report: the ", name,
            " have shape ", table.shape(), ", but there are ", report.points.size(), " points");
  };
  int64_t with_paths = std::ssize(report.points);
  while (with_paths > 0 && report.points[with_paths - 1].path.empty()) --with_paths;
  check_rows(report.coordinates, "coordinates", std::ssize(report.points));
  if (report.features.defined()) check_rows(report.features, "features", with_paths);
  require(std::ranges::all_of(report.coordinates.values(), [](float value) { return std::isfinite(value); }),
          "report: the coordinates are not all finite");
  const auto unknown = std::ranges::find_if(report.points, [&](const Report::Point& point) {
    return std::max({point.label, point.prediction, point.likelier_label}) >= std::ssize(report.classes);
  });
  require(unknown == report.points.end(), "report: point ", unknown - report.points.begin(), " is in none of the ",
          report.classes.size(), " classes");
}

}  // namespace dren
