#include <dren/apps/mpi.h>
#include <dren/data/io/files.h>

#include <algorithm>
#include <exception>
#include <optional>

#ifdef DREN_MPI
#include <mpi.h>
#endif

namespace dren {
namespace {

/// The number in the first of these variables that is set.
std::optional<int> first_number(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::string value = environment(name);
    if (int number = 0; std::istringstream(value) >> number) return number;
  }
  return std::nullopt;
}

/// How many processes the launcher says that it has started: Open MPI's, MPICH's and its kin, or one that speaks PMIx.
/// PMIx has no variable for that, so unless Slurm tells, only MPI itself can.
std::optional<int> launched_processes() {
  if (const auto count = first_number({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"})) return count;
  return first_number({"PMIX_RANK"}) ? first_number({"SLURM_STEP_NUM_TASKS"}) : 1;
}

#ifdef DREN_MPI

std::vector<std::string> all_gather(const std::string& mine, int rank, int count) {
  constexpr uint64_t piece = 1 << 30;  // MPI counts bytes in an int.
  std::vector<std::string> all(count);
  all[rank] = mine;
  for (int sender = 0; sender < count; ++sender) {
    uint64_t size = all[sender].size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, sender, MPI_COMM_WORLD);
    all[sender].resize(size);
    for (uint64_t sent = 0; sent < size; sent += piece) {
      MPI_Bcast(&all[sender][sent], static_cast<int>(std::min(piece, size - sent)), MPI_BYTE, sender, MPI_COMM_WORLD);
    }
  }
  return all;
}

Peers join() {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  int rank = 0;
  int count = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  if (count == 1) MPI_Finalize();
  return {rank, count, [=](const std::string& mine) { return all_gather(mine, rank, count); }};
}

void leave() { MPI_Finalize(); }

#else

Peers join() {
  throw InputError("an MPI launcher started this process, but this build has no MPI; install Open MPI and build again");
}

void leave() {}

#endif

}  // namespace

MpiJob::MpiJob() {
  const std::optional<int> launched = launched_processes();
  if (launched == 1) return;
  peers_ = join();
  // Under the launcher of another MPI, each process believes that it is alone.
  require(
      peers_.count > 1 || (!launched && first_number({"PMIX_RANK"}) == 0),
      "the launcher is not that of the MPI which dren was built with, so each process would do the whole job; start "
      "it with that MPI's mpirun");
}

MpiJob::~MpiJob() {
  if (peers_.count > 1 && std::uncaught_exceptions() == 0) leave();
}

Resources MpiJob::resources(const Command& command) const {
  const auto local_rank = first_number({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"});
  return command.resources(peers_, peers_.count > 1 ? local_rank.value_or(0) : 0);
}

}  // namespace dren
