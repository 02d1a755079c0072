#include <dren/engine/error.h>
#include <dren/engine/parallel.h>
#include <dren/engine/system_limits.h>

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <vector>

namespace dren {
namespace {

std::atomic<int> chosen_threads = 0;

/// OpenMP counts the host's cores, and threads that spin past a container's quota are throttled.
int default_threads() {
  const int cores = omp_get_max_threads();
  return static_cast<int>(std::min<int64_t>(cores, control_group_cores().value_or(cores)));
}

/// Runs the tasks of [first, end) on all threads, and returns the seconds that they worked, in sum.
double run_on_team(int64_t first, int64_t end, const std::function<void(int64_t)>& task) {
  // Each thread starts on a share of its own, so that from one call to the next it meets the data that it has cached.
  // Then it helps with the others' shares.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };
  const int threads = thread_count();
  std::vector<Share> shares(threads);
  for (int t = 0; t < threads; ++t) {
    shares[t].next = first + ceil_div(t * (end - first), threads);
    shares[t].end = first + ceil_div((t + 1) * (end - first), threads);
  }
  std::exception_ptr failure;
  std::atomic<int64_t> failed_task = end;
  double worked = 0;
#pragma omp parallel num_threads(threads) reduction(+ : worked)
  {
    const double start = omp_get_wtime();
    for (int turn = 0; turn < threads; ++turn) {
      Share& share = shares[(omp_get_thread_num() + turn) % threads];
      for (int64_t i = share.next++; i < share.end && i < failed_task; i = share.next++) {
        try {
          task(i);
        } catch (...) {
#pragma omp critical(dren_failure)
          if (i < failed_task) {
            failed_task = i;
            failure = std::current_exception();
          }
        }
      }
    }
    worked += omp_get_wtime() - start;
  }
  if (failure) std::rethrow_exception(failure);
  return worked;
}

}  // namespace

int thread_count() {
  static const int available = default_threads();
  if (omp_in_parallel() != 0) return 1;
  return chosen_threads > 0 ? chosen_threads.load() : available;
}

void set_thread_count(int count) {
  require(count >= 0 && count <= 1024, "threads: ", count, " is not between 0 and 1024");
  chosen_threads = count;
}

void parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  // Where other programs keep the cores busy, OpenMP's barriers wait for a thread that is not running, and a call of
  // microseconds takes milliseconds. After such a loss the caller works alone for a multiple of it.
  constexpr double least_loss = 0.5e-3;
  constexpr double longest_alone = 0.2;
  thread_local double alone_until = 0;

  const bool has_team = count > 1 && thread_count() > 1;
  int64_t done = 0;
  while (done < count && (!has_team || omp_get_wtime() < alone_until)) task(done++);
  if (done >= count) return;

  const double start = omp_get_wtime();
  const double worked = run_on_team(done, count, task);
  const double end = omp_get_wtime();
  const double loss = end - start - worked;
  if (loss > least_loss) alone_until = end + std::min(16 * loss, longest_alone);
}

void parallel_chunks(int64_t count, int64_t chunk, const std::function<void(int64_t, int64_t)>& task) {
  parallel_for(ceil_div(count, chunk), [&](int64_t i) { task(i * chunk, std::min(count, (i + 1) * chunk)); });
}

}  // namespace dren
