#pragma once

#include <dren/engine/device.h>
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
  /// If there is one, it takes the work that repays its start: a trunk's long pass, a fine-tune, a large t-SNE.
  std::shared_ptr<Accelerator> accelerator;

  /// Calls `work` with the back end for so many operations, and again with the CPU if the accelerator fails at it.
  void run(double flops, const std::function<void(Backend&)>& work) const {
    Backend& chosen = accelerator ? accelerator->choose(flops) : cpu();
    if (&chosen == &cpu() || !accelerator->attempt(chosen, [&] { work(chosen); })) work(*backend);
  }
};

}  // namespace dren
