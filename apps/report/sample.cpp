#include <dren/apps/report/sample.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dren {
namespace {

/// The novelty that `count` of the points reach.
float novelty_reached_by(const std::vector<Report::Point>& points, int64_t count) {
  std::vector<float> values;
  values.reserve(points.size());
  for (const Report::Point& point : points) values.push_back(std::isnan(point.novelty) ? 0 : point.novelty);
  std::ranges::nth_element(values, values.begin() + count, std::greater());
  return values[count];
}

}  // namespace

std::vector<int32_t> sample_points(const Report& report, int64_t limit) {
  std::vector<int32_t> order(report.points.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ssize(order) <= limit) return order;
  Random({order.size()}).shuffle(order);

  std::vector<int32_t> sample;
  std::vector<bool> taken(order.size());
  const auto take = [&](int64_t most, const std::function<bool(const Report::Point&)>& wanted) {
    const int64_t full = std::min(std::ssize(sample) + most, limit);
    for (const int32_t index : order) {
      if (std::ssize(sample) == full) return;
      if (taken[index] || !wanted(report.points[index])) continue;
      taken[index] = true;
      sample.push_back(index);
    }
  };

  const int64_t featured = limit / 200;
  take(featured, [&](const Report::Point& point) { return point.suspect_rank >= 0 && point.suspect_rank < featured; });
  take(featured, [&](const Report::Point& point) { return point.queue_rank >= 0 && point.queue_rank < featured; });
  take(featured, [&](const Report::Point& point) { return point.copy_set >= 0 && point.copy_set < featured / 4; });
  const float novel = novelty_reached_by(report.points, featured);
  take(featured, [&](const Report::Point& point) { return point.novelty > novel; });
  std::vector<int> members(report.classes.size());
  take(limit / 4, [&](const Report::Point& point) { return point.label >= 0 && ++members[point.label] <= 5; });
  take(limit / 2, [](const Report::Point& point) { return point.split >= Report::Split::test; });
  take(limit, [](const Report::Point&) { return true; });
  std::ranges::sort(sample);
  return sample;
}

}  // namespace dren
