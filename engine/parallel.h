#pragma once

#include <cstdint>
#include <functional>

namespace dren {

/// Calls `task(i)` for each i in [0, count), on all threads, and rethrows the exception of the lowest i that failed.
/// The calling thread works alone where an outer parallel_for has the others, or while other programs have the cores.
/// A task must therefore not wait for a later one.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);

/// Calls `task(begin, end)` on consecutive ranges of `chunk` items. The ranges do not depend on the number of threads,
/// so neither does a sum that is taken range by range.
void parallel_chunks(int64_t count, int64_t chunk, const std::function<void(int64_t, int64_t)>& task);

/// The threads that a parallel_for started here would use.
int thread_count();

/// Zero restores the default: the cores that this process may use, within its container's CPU quota.
void set_thread_count(int count);

/// The number of groups of `size` that hold `count` items.
constexpr int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

constexpr int64_t round_up(int64_t count, int64_t multiple) { return ceil_div(count, multiple) * multiple; }

}  // namespace dren
