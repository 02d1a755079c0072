#pragma once

// How much a page says of where files are. Pages get passed on, so a path that is absolute or starts with ".." keeps
// only its end, and a way from the page to a file is kept back if it would name more than that.

#include <dren/apps/report/report.h>
#include <dren/data/dataset.h>
#include <dren/nn/dren/settings.h>

namespace dren {

/// Gives the first points, one for each item, their `path`; and their `folder`, if `page_folder` is not empty. A
/// shortened path keeps the last folder and the name, and more only to tell it from another.
void locate_points(Report& report, const Dataset& data, const std::filesystem::path& page_folder);

/// The shortest command for a run of these, however it was asked for, so that equal runs have equal pages. `more` are
/// its other options.
Report::Retraining retraining_for(const std::string& data, const DatasetOptions& reading, const Settings& settings,
                                  const std::vector<std::string>& more, const std::filesystem::path& page_folder);

}  // namespace dren
