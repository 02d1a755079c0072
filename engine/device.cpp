#include <dren/engine/cuda/backend.h>
#include <dren/engine/device.h>
#include <dren/engine/error.h>

namespace dren {
namespace {

/// A GPU that passed its check, or the CPU and the reason.
struct Found {
  cuda::Backends backends = {&cpu(), &cpu()};
  std::string fallback_reason;
};

Found find_gpu(int rank) {
  try {
    return {.backends = cuda::open(rank)};
  } catch (const Error& error) {
    return {.fallback_reason = error.what()};
  }
}

}  // namespace

Device choose_device(std::string_view name, Precision precision, int rank) {
  require(name == "auto" || name == "cpu" || name == "cuda", "--device ", name, ": expected auto, cpu or cuda");
  if (name == "cpu") return {};
  static const Found gpu = find_gpu(rank);
  require(name == "auto" || gpu.fallback_reason.empty(), "--device cuda: ", gpu.fallback_reason);
  return {precision == Precision::fast ? gpu.backends.fast : gpu.backends.exact, gpu.fallback_reason};
}

std::vector<std::string> describe_backends() {
  const Device gpu = choose_device("auto");
  return {cpu().name(), gpu.fallback_reason.empty() ? gpu.backend->name() : "cuda unavailable: " + gpu.fallback_reason};
}

}  // namespace dren
