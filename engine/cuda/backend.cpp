#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/convolution.h>
#include <dren/engine/cuda/memory.h>
#include <dren/engine/cuda/runtime.h>
#include <dren/engine/error.h>

namespace dren::cuda {

Backends open(int rank) {
  select_gpu(rank);
  // Never destroyed, since a static tensor may outlive all else.
  static const Backends backends = {new CudaBackend, new CudaBackend({.tf32 = false})};
  return backends;
}

void check_kernels(bool only_plans) {
  for (const TileChoice tile : every_tile) {  // Each is a kernel of its own, and small arrays would choose only one.
    CudaBackend tiled({.tile = tile});
    self_check(tiled, only_plans);
  }
  CudaBackend exact({.tf32 = false});
  self_check(exact, only_plans);
}

CudaBackend::CudaBackend(const Options& options) : options_(options) {
  options_.tf32 = options.tf32 && kernel_architecture() >= 80;
}

std::string CudaBackend::name() const {
  return text("cuda sm_", gpu().capability, " ", gpu().name, options_.tf32 ? "" : " without TF32");
}

void* CudaBackend::allocate(size_t bytes) { return cuda::allocate(bytes); }
void CudaBackend::release(void* memory) noexcept { cuda::release(memory); }
size_t CudaBackend::free_memory() const { return cuda::free_memory(); }
void CudaBackend::synchronize() { cuda::synchronize(); }

}  // namespace dren::cuda
