#pragma once

// How much of the machine this process may use. Containers, Slurm and systemd limit that through control groups, at any
// level from the process's own group up to the root, and the least limit holds.

#include <cstdint>
#include <optional>
#include <string>

namespace dren {

/// In bytes. `root` is the folder that holds proc/ and sys/.
std::optional<int64_t> control_group_memory(const std::string& root = "");

/// The CPU quota, rounded up to whole cores.
std::optional<int64_t> control_group_cores(const std::string& root = "");

/// The bytes that this process may still take, within the machine's memory and its control groups' and its own limits.
size_t system_memory_left();

}  // namespace dren
