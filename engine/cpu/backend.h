#pragma once

#include <dren/engine/backend.h>
#include <dren/engine/cpu/kernels.h>

#include <vector>

namespace dren::host {

/// The builds of the kernels that this CPU can run, the fastest first.
std::vector<const Kernels*> supported_kernels();

/// The fastest, or the one that the environment variable DREN_ISA names.
const Kernels& chosen_kernels();

/// Splits each primitive into tasks for parallel_for, and leaves their inner loops to one build of the kernels.
class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Kernels& kernels) : kernels_(kernels) {}

  std::string name() const override;

  void* allocate(size_t bytes) override;
  void release(void* memory) noexcept override;
  size_t free_memory() const override;
  void upload(const void* host, void* memory, size_t bytes) override;
  void download(const void* memory, void* host, size_t bytes) override;

  DREN_PRIMITIVES(DREN_OVERRIDE)

  std::unique_ptr<Plan> prepare(const FrozenNetwork& network, Precision precision) override;

 private:
  const Kernels& kernels_;
};

}  // namespace dren::host
