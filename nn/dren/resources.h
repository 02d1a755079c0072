#pragma once

#include <dren/engine/backend.h>
#include <dren/nn/training.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace dren {

/// The processes that share a job, such as those of `mpirun`. All of them must make the same calls.
struct Peers {
  int rank = 0;
  int count = 1;
  /// Sends `mine` to every process, and returns what each has sent, by rank.
  std::function<std::vector<std::string>(const std::string& mine)> all_gather = [](const std::string& mine) {
    return std::vector{mine};
  };
};

/// What a job runs on, as opposed to what it learns.
struct Resources {
  Backend* backend = &cpu();
  Precision precision = Precision::fast;
  std::filesystem::path cache;  ///< The feature cache's folder. If empty, nothing is cached.
  Progress progress;
  Peers peers;            ///< They share out the images that go through a frozen trunk.
  Checkpoint checkpoint;  ///< For a fine-tune.
};

}  // namespace dren
