#include <dren/engine/parallel.h>
#include <dren/engine/system_limits.h>

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <vector>

namespace dren {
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

/// The folders of this process's control groups and of all those above them. Version 2 has one tree, and version 1 has
/// one for each controller.
std::vector<std::string> control_groups(const std::string& root, const std::string& controller) {
  const std::string unified = root + "/sys/fs/cgroup";
  const std::string separate = unified + '/' + controller;
  std::vector<std::string> folders = {unified, separate};
  std::ifstream lines(root + "/proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos) continue;
    for (; path.size() > 1 && path.starts_with('/'); path.erase(path.rfind('/'))) {
      folders.push_back((controllers.empty() ? unified : separate) + path);
    }
  }
  return folders;
}

void lower_to(std::optional<int64_t>& least, int64_t limit) { least = std::min(least.value_or(limit), limit); }

}  // namespace

std::optional<int64_t> control_group_memory(const std::string& root) {
  std::optional<int64_t> least;
  for (const std::string& group : control_groups(root, "memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(group + file) >> limit) lower_to(least, limit);
    }
  }
  return least;
}

std::optional<int64_t> control_group_cores(const std::string& root) {
  std::optional<int64_t> least;
  for (const std::string& group : control_groups(root, "cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
      std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(group + "/cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) lower_to(least, ceil_div(quota, period));
  }
  return least;
}

size_t system_memory_left() {
  size_t available = read_entry("/proc/meminfo", "MemAvailable:") << 10;
  if (available == 0) return std::numeric_limits<size_t>::max() / 2;  // Unknown, as in a root folder with no /proc.
  const auto keep_within = [&](size_t limit, size_t used) {
    available = std::min(available, limit - std::min(used, limit));
  };
  const size_t resident = read_entry("/proc/self/status", "RssAnon:") << 10;
  if (const auto limit = control_group_memory()) keep_within(*limit, resident);
  for (const auto& [resource, usage] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    if (rlimit limit; getrlimit(resource, &limit) == 0)
      keep_within(limit.rlim_cur, read_entry("/proc/self/status", usage) << 10);
  }
  return available;
}

}  // namespace dren
