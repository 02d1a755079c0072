#pragma once

#include <dren/engine/backend.h>

#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// The outcome of asking for a device.
struct Device {
  Backend* backend = &cpu();    ///< Never null, and alive until the program ends.
  std::string fallback_reason;  ///< Why "auto" gave the CPU, such as "no NVIDIA driver is installed". Else empty.
};

/// `name` is "cpu", "cuda" or "auto", which takes a GPU if one is usable. A GPU is usable once a quick check has found
/// that its kernels agree with the CPU's. Throws InputError for any other name, and for "cuda" with no usable GPU.
///
/// With Precision::fast a GPU's convolutions, as in training, round their operands to TF32. With `exact` they do not.
///
/// A process uses one GPU: number `rank` modulo their count, as of the first call. So the processes of an MPI job that
/// pass their rank on the machine share out its GPUs.
Device choose_device(std::string_view name, Precision precision = Precision::fast, int rank = 0);

/// One line for each back end, saying what it would run on or why it cannot run.
std::vector<std::string> describe_backends();

}  // namespace dren
