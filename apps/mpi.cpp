#include <dren/apps/mpi.h>
#include <dren/data/io/files.h>

#include <algorithm>
#include <exception>

#ifdef DREN_MPI
#include <mpi.h>
#endif

namespace dren {
namespace {

/// One of the numbers that Open MPI's mpirun tells each process, or 0.
int from_mpirun(const char* name) {
  const std::string value = environment(name);
  return value.empty() ? 0 : std::stoi(value);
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
  return {rank, count, [=](const std::string& mine) { return all_gather(mine, rank, count); }};
}

void leave() { MPI_Finalize(); }

#else

Peers join() { throw InputError("mpirun: this build has no MPI; install Open MPI and build again"); }

void leave() {}

#endif

}  // namespace

MpiJob::MpiJob() {
  if (from_mpirun("OMPI_COMM_WORLD_SIZE") > 1) peers_ = join();
}

MpiJob::~MpiJob() {
  if (peers_.count > 1 && std::uncaught_exceptions() == 0) leave();
}

Resources MpiJob::resources(const Command& command) const {
  return command.resources(peers_, from_mpirun("OMPI_COMM_WORLD_LOCAL_RANK"));
}

}  // namespace dren
