#pragma once

#include <dren/nn/dren/run/metrics.h>

namespace dren {

struct RunFolderOptions {
  /// Replace an earlier run, once this one has succeeded. Only the files that it lists are touched.
  bool overwrite = false;
  /// Makes report.html and map.svg, by name. Optional.
  std::function<std::map<std::string, std::string>(const Run&)> pages;
  bool pictures = true;  ///< Whether those pages show thumbnails, which makes it another run than one without.
  std::vector<std::string> columns;  ///< The user's own that they show, which does the same.
};

/// Whether writing `file` would replace a part of a finished run.
bool is_file_of_a_run(const std::filesystem::path& file);

/// Throws InputError if `output` is one of `inputs`, under whatever name.
void require_not_among(const std::filesystem::path& output, const std::vector<std::filesystem::path>& inputs);

/// What `dren train` does: trains, and fills `folder` with the files that docs/files.md lists, all or none.
///
/// If the folder holds this same run, it is reported as done, or resumed. If it holds another, that is an InputError.
/// While another process is training into it, this waits.
RunOutcome train_into(const std::filesystem::path& folder, Dataset data, const Settings& settings,
                      const Resources& resources, const RunFolderOptions& options = {});

}  // namespace dren
