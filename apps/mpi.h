#pragma once

#include <dren/apps/command.h>

namespace dren {

/// A command's place among the processes that `mpirun` has started. Outside mpirun it never starts MPI.
///
/// A process that fails does not call MPI_Finalize, so that mpirun ends the others instead of letting them wait.
class MpiJob {
 public:
  /// Throws InputError if the processes cannot reach each other, as when this build has no MPI or another one than the
  /// launcher's, since each would then do the whole job.
  MpiJob();
  ~MpiJob();
  MpiJob(const MpiJob&) = delete;
  MpiJob& operator=(const MpiJob&) = delete;

  /// What the command's options chose, with the other processes as peers and a GPU of its own if there are enough.
  /// Only the first process reports progress.
  Resources resources(const Command& command) const;

 private:
  Peers peers_;
};

}  // namespace dren
