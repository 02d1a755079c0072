#include <dren/engine/cpu/memory.h>

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace dren::host {
namespace {

/// The number after `key` in a file of names and numbers, or 0.
size_t read_entry(const char* file, std::string_view key) {
  std::ifstream stream(file);
  std::string word;
  while (stream >> word && word != key) {
  }
  size_t value = 0;
  stream >> value;
  return value;
}

}  // namespace

size_t system_memory_left() {
  size_t available = read_entry("/proc/meminfo", "MemAvailable:") << 10;
  if (available == 0) return std::numeric_limits<size_t>::max() / 2;  // Unknown, as in a root folder with no /proc.
  const auto keep_within = [&](size_t limit, size_t used) {
    available = std::min(available, limit - std::min(used, limit));
  };
  const size_t resident = read_entry("/proc/self/status", "RssAnon:") << 10;
  for (const char* container : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (size_t limit = 0; std::ifstream(container) >> limit) keep_within(limit, resident);
  }
  for (const auto& [resource, usage] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    if (rlimit limit; getrlimit(resource, &limit) == 0)
      keep_within(limit.rlim_cur, read_entry("/proc/self/status", usage) << 10);
  }
  return available;
}

}  // namespace dren::host
