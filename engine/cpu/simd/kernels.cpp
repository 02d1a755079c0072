// Compiled once for each instruction set; see ../CMakeLists.txt.

#include <dren/engine/cpu/simd/affinities.h>
#include <dren/engine/cpu/simd/copy.h>
#include <dren/engine/cpu/simd/elementwise.h>
#include <dren/engine/cpu/simd/histogram.h>
#include <dren/engine/cpu/simd/normalisation.h>
#include <dren/engine/cpu/simd/pooling.h>
#include <dren/engine/cpu/simd/rounding.h>
#include <dren/engine/cpu/simd/selection.h>
#include <dren/engine/cpu/simd/tile.h>
#include <dren/engine/cpu/simd/winograd.h>

namespace dren::host::DREN_ISA {

#define DREN_ADDRESS(result, name, ...) name,
extern constinit const Kernels kernels = {DREN_ISA_NAME, lanes, (wide_vectors * lanes), int16_pays,
                                          DREN_KERNELS(DREN_ADDRESS)};

}  // namespace dren::host::DREN_ISA
