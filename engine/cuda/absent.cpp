// Stands for this whole folder in a build without the CUDA Toolkit.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/error.h>

namespace dren::cuda {

Backends open(int /*rank*/) { throw Error("this build has no CUDA back end"); }

// With no GPU to open, nothing comes this far.
void check_kernels(bool /*only_plans*/) {}
void look_up(int64_t /*count*/, int64_t /*channels*/, const uint8_t* /*bytes*/, const float* /*table*/, float* /*y*/) {}

}  // namespace dren::cuda
