#pragma once

#include <dren/apps/report/report.h>

namespace dren {

/// The indices of the points to draw, rising: all of them, or `limit` that are the same on every call. A sample keeps
/// what the galleries lead with and some of every class, and gives held-out or new images up to half of its places.
std::vector<int32_t> sample_points(const Report& report, int64_t limit);

}  // namespace dren
