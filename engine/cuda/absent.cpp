// Stands for this whole folder in a build without the CUDA Toolkit.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/error.h>

namespace dren::cuda {

Backends open(int /*rank*/) { throw Error("this build has no CUDA back end"); }

}  // namespace dren::cuda
