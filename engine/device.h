#pragma once

#include <dren/engine/progress.h>
#include <dren/engine/tensor.h>

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// A GPU has failed, or has given a wrong result.
struct GpuError : Error {
  using Error::Error;
};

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

/// A GPU that stands by for a job on the CPU, as under `--device auto`. It is opened only for work that repays its
/// start, and once it has failed it is left alone. Any thread may call.
class Accelerator {
 public:
  /// `only_plans` spares the start of all that a frozen network does not need, such as cuBLAS.
  using Opener = std::function<Device(bool only_plans)>;

  /// The GPU of choose_device(). `progress` is told when the CPU does work that was meant for it.
  explicit Accelerator(Precision precision = Precision::fast, int rank = 0, Progress progress = {});
  /// Any other, for work of more than `least_flops`.
  Accelerator(Opener open, double least_flops, Progress progress);

  /// Where to do work of so many operations: on the GPU, or on the CPU.
  Backend& choose(double flops, bool only_plans = false);
  /// Does `work`, which uses `backend`. False if that is the GPU, and it has failed.
  bool attempt(const Backend& backend, const std::function<void()>& work);
  /// From now on choose() gives the CPU.
  void give_up(const std::string& reason);

 private:
  Opener open_;
  double least_flops_;
  Progress progress_;
  std::recursive_mutex mutex_;
  bool given_up_ = false;
};

/// Throws a GpuError unless what `backend` has made of a real image is within rounding of what the CPU has.
void require_as_on_cpu(const Backend& backend, const Tensor& actual, const Tensor& expected);

/// On `backend`, the number in `table` (256 x channels) for each of `bytes`, whose channels alternate. A GPU is sent
/// the bytes, which are a quarter of the size.
Tensor look_up(std::span<const uint8_t> bytes, const Tensor& table, Backend& backend);

}  // namespace dren
