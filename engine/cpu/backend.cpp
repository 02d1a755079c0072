#include <dren/engine/cpu/backend.h>
#include <dren/engine/error.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <cstdlib>
#include <cstring>

namespace dren::host {

// One for each call of dren_kernels in CMakeLists.txt.
#define DREN_DECLARE_KERNELS(isa) \
  namespace isa {                 \
  extern const Kernels kernels;   \
  }
DREN_DECLARE_KERNELS(avx512_vnni)
DREN_DECLARE_KERNELS(avx512)
DREN_DECLARE_KERNELS(avx2_vnni)
DREN_DECLARE_KERNELS(avx2)
DREN_DECLARE_KERNELS(baseline)

namespace {

/// The same machine code, with one more way of multiplying switched on.
[[maybe_unused]] Kernels variant(Kernels kernels, const char* name, bool Kernels::* way) {
  kernels.name = name;
  kernels.*way = true;
  return kernels;
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported;
#if defined(__x86_64__)
  __builtin_cpu_init();
  unsigned features[4] = {};  // Not every compiler has names for these two.
  const bool has_f16c =
      __get_cpuid(1, features, features + 1, features + 2, features + 3) != 0 && (features[2] & bit_F16C) != 0;
  const bool has_avx_vnni =
      __get_cpuid_count(7, 1, features, features + 1, features + 2, features + 3) != 0 && (features[0] & 1U << 4) != 0;
  const bool has_avx2 = has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl");
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) {
    static const Kernels crossing = variant(avx512_vnni::kernels, "avx512-vnni-zen", &Kernels::crossing_pays);
    supported = {&avx512_vnni::kernels, &crossing};
    // AMD's cores have four integer adders to their two multipliers. Intel's have two units that do both.
    if (__builtin_cpu_is("amd")) std::swap(supported[0], supported[1]);
  }
  if (has_avx512) supported.push_back(&avx512::kernels);
  if (has_avx2 && has_avx_vnni) supported.push_back(&avx2_vnni::kernels);
  if (has_avx2) supported.push_back(&avx2::kernels);
#endif
  supported.push_back(&baseline::kernels);
#if defined(__aarch64__)
  // It halves the weights' memory, but an int16 instruction has no more products than a float one, and on some cores
  // only half the rate. So it is used only when asked for.
  static const Kernels int16 = variant(baseline::kernels, "neon-int16", &Kernels::int16_pays);
  supported.push_back(&int16);
#endif
  return supported;
}

const Kernels& chosen_kernels() {
  static const Kernels* const chosen = [] {
    const char* const wanted = std::getenv("DREN_ISA");
    std::string names;
    for (const Kernels* kernels : supported_kernels()) {
      if (wanted == nullptr || *wanted == '\0' || std::strcmp(wanted, kernels->name) == 0) return kernels;
      names += text(' ', kernels->name);
    }
    throw InputError(text("DREN_ISA: '", wanted, "' is not one of this CPU's instruction sets:", names));
  }();
  return *chosen;
}

std::string CpuBackend::name() const { return text("cpu ", kernels_.name); }

void CpuBackend::upload(const void* host, void* memory, size_t bytes) { std::memcpy(memory, host, bytes); }

void CpuBackend::download(const void* memory, void* host, size_t bytes) { std::memcpy(host, memory, bytes); }

}  // namespace dren::host

namespace dren {

Backend& cpu() {
  static auto* const backend = new host::CpuBackend(host::chosen_kernels());  // Never destroyed: tensors may be static.
  return *backend;
}

void to_half(std::span<const float> values, Half* halves) {
  host::chosen_kernels().to_half(std::ssize(values), values.data(), halves);
}

void from_half(std::span<const Half> halves, float* values) {
  host::chosen_kernels().from_half(std::ssize(halves), halves.data(), values);
}

}  // namespace dren
