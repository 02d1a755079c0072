#pragma once

#include <dren/data/dataset.h>
#include <dren/nn/dren/resources.h>
#include <dren/nn/dren/sweep/outcome.h>

#include <filesystem>

namespace dren {

struct SweepRequest {
  std::filesystem::path data;
  DatasetOptions reading;  ///< Its `group_by` comes from the settings.
  std::filesystem::path out;
  SettingsText settings;
  Grid grid;
  bool overwrite = false;
};

struct SweepResult {
  std::vector<Outcome> outcomes;     ///< In the order of their trials.
  std::vector<std::string> classes;  ///< Of the first fold.
};

/// Passes the data through the trunk once, trains and scores every trial that `out` does not hold yet, and writes
/// runs.csv and table.csv there. The processes of `resources.peers` share out the work, and all get the result.
SweepResult sweep(const SweepRequest& request, const Resources& resources);

}  // namespace dren
