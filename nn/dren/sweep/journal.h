#pragma once

#include <dren/nn/dren/resources.h>
#include <dren/nn/dren/sweep/outcome.h>

#include <array>
#include <filesystem>
#include <map>

namespace dren {

/// A sweep's finished runs: one small file for each, written whole or not at all, so that the sweep can be stopped at
/// any moment. They lie in a folder that is named after the data and the common settings, and so are never mistaken
/// for another sweep's.
class Journal {
 public:
  /// What a sweep writes beside its journal.
  static constexpr std::array result_names = {"runs.csv", "table.csv", "figure2.svg", "figure3.svg"};

  /// Throws InputError if `out` holds another sweep's results, unless they are to be overwritten.
  Journal(const std::filesystem::path& out, const Digest& identity, bool overwrite);

  /// Any thread may call this.
  void add(const Outcome& outcome) const;
  /// Those of `trials` that any of the processes has finished. They need not share a file system.
  std::map<Trial, Outcome> finished(const std::vector<Trial>& trials, const Peers& peers) const;
  /// Deletes the journals of other sweeps, once this one has taken their place.
  void remove_others() const;

 private:
  std::filesystem::path file_of(const Trial& trial) const { return folder_ / (trial.name() + ".run"); }
  std::vector<std::filesystem::path> others() const;

  std::filesystem::path folder_;
};

}  // namespace dren
