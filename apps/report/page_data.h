#pragma once

#include <dren/apps/report/report.h>

#include <span>

namespace dren {

/// What page/data.js reads about the points in `drawn`: JSON that can stand inside a script element.
std::string page_data(const Report& report, std::span<const int32_t> sample);

}  // namespace dren
