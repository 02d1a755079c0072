#pragma once

#include <dren/engine/backend.h>

namespace dren::cuda {

/// One GPU at each Precision. `fast` convolves in TF32 if the GPU has it.
struct Backends {
  Backend *fast, *exact;
};

/// GPU number `rank` modulo their count, once it has passed its self-check. Throws an Error that says why there is
/// none.
Backends open(int rank);

}  // namespace dren::cuda
