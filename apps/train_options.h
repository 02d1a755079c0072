#pragma once

#include <dren/apps/command.h>
#include <dren/apps/pages.h>

namespace dren {

/// The options of `dren train`, which Python's train() takes too.
struct TrainOptions {
  /// Declares all but the data and the folder.
  void add_to(Command& command);

  /// After parse(): the settings, and how to read the data.
  Settings settings() const { return Settings::parse(given); }
  DatasetOptions reading() const;

  /// Fills the folder `out`. `source` is the data's path as the user wrote it; without one the page offers no command
  /// to train again.
  RunOutcome train(Dataset data, const std::string& source, const std::filesystem::path& out,
                   const Resources& resources) const;

  SettingsText given;
  DatasetOptions data_options;
  std::vector<std::string> shown_columns;
  bool overwrite = false;
  bool no_thumbnails = false;
};

}  // namespace dren
