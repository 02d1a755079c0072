#pragma once

// Vectors of floats, and all that differs between instruction sets. The build names the namespace (DREN_ISA) and the
// size (DREN_VECTOR_BYTES).
//
// Nothing in this folder may call an inline function from outside it, even std::min: the linker keeps one copy of
// such a function, and if it kept the AVX-512 one, older CPUs would crash in code that they should be able to run.

#include <dren/engine/cpu/kernels.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if DREN_VECTOR_BYTES == 64 && defined(__AVX512BW__)
#define DREN_INTRINSIC(name) _mm512_##name
#elif DREN_VECTOR_BYTES == 32 && defined(__AVX2__)
#define DREN_INTRINSIC(name) _mm256_##name
#elif DREN_VECTOR_BYTES == 16 && defined(__x86_64__)
#define DREN_INTRINSIC(name) _mm_##name
#endif

#define DREN_INLINE [[gnu::always_inline]] inline

namespace dren::host::DREN_ISA {

constexpr int lanes = DREN_VECTOR_BYTES / sizeof(float);

using Floats [[gnu::vector_size(DREN_VECTOR_BYTES)]] = float;
using Ints [[gnu::vector_size(DREN_VECTOR_BYTES)]] = int32_t;  ///< Also what a comparison gives: -1 or 0.
using Bits [[gnu::vector_size(DREN_VECTOR_BYTES)]] = uint32_t;
using Shorts [[gnu::vector_size(DREN_VECTOR_BYTES / 2)]] = uint16_t;
using Pairs [[gnu::vector_size(DREN_VECTOR_BYTES)]] = int16_t;       ///< Two in the place of each float.
using Register [[gnu::vector_size(DREN_VECTOR_BYTES)]] = long long;  ///< The type of integer intrinsics.

#if defined(__x86_64__)
constexpr int registers = DREN_VECTOR_BYTES == 64 ? 32 : 16;
constexpr bool int16_pays = true;
#else
constexpr int registers = 32;
constexpr bool int16_pays = false;
#endif

/// Whether the tile kernel is built for crossed pairs, which only pay where a product and its sum are one instruction.
#if defined(__AVX512VNNI__)
constexpr bool can_cross = true;
#else
constexpr bool can_cross = false;
#endif

DREN_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

DREN_INLINE Floats splat(float value) { return value - Floats{}; }
DREN_INLINE Floats splat(Floats values) { return values; }

DREN_INLINE Floats select(Ints condition, auto if_true, auto if_false) {
  return condition ? splat(if_true) : splat(if_false);
}

DREN_INLINE Ints lane_numbers() {
  Ints numbers;
  for (int lane = 0; lane < lanes; ++lane) numbers[lane] = lane;
  return numbers;
}

/// Reads the first `count` lanes, and zeros the rest.
DREN_INLINE Floats load(const float* from, int count = lanes) {
  Floats values = {};
  if (count == lanes) {
    __builtin_memcpy(&values, from, sizeof values);
    return values;
  }
#if defined(__AVX512BW__)
  return _mm512_maskz_loadu_ps((1U << count) - 1, from);
#elif DREN_VECTOR_BYTES == 32
  return _mm256_maskload_ps(from, (Register)(lane_numbers() < count));
#else
  __builtin_memcpy(&values, from, count * sizeof(float));
  return values;
#endif
}

DREN_INLINE void store(float* to, Floats values, int count = lanes) {
  if (count == lanes) {
    using Unaligned [[gnu::aligned(4)]] = Floats;  // Unlike memcpy, this is known to change nothing but floats.
    *reinterpret_cast<Unaligned*>(to) = values;
    return;
  }
#if defined(__AVX512BW__)
  _mm512_mask_storeu_ps(to, (1U << count) - 1, values);
#elif DREN_VECTOR_BYTES == 32
  _mm256_maskstore_ps(to, (Register)(lane_numbers() < count), values);
#else
  __builtin_memcpy(to, &values, count * sizeof(float));
#endif
}

/// b where either is NaN.
DREN_INLINE Floats max(Floats a, Floats b) {
#ifdef DREN_INTRINSIC
  return DREN_INTRINSIC(max_ps)(a, b);
#else
  return select(a > b, a, b);
#endif
}

DREN_INLINE Floats sqrt(Floats x) {
#ifdef DREN_INTRINSIC
  return DREN_INTRINSIC(sqrt_ps)(x);
#else
  for (int lane = 0; lane < lanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

/// To the nearest integer, for magnitudes below 2^22.
DREN_INLINE Ints nearest(Floats x) {
#ifdef DREN_INTRINSIC
  return (Ints)DREN_INTRINSIC(cvtps_epi32)(x);
#else
  constexpr float no_fraction = 0x1.8p23F;  // Floats this large are integers, so adding it rounds.
  return (Ints)((Bits)(x + no_fraction) - (Bits)splat(no_fraction));
#endif
}

/// From half precision.
DREN_INLINE Floats widen_halves(Shorts halves) {
#if defined(DREN_INTRINSIC) && defined(__F16C__)
  using HalfRegister [[gnu::vector_size(sizeof(Shorts))]] = long long;
  return DREN_INTRINSIC(cvtph_ps)((HalfRegister)halves);
#else
  const Bits bits = __builtin_convertvector(halves, Bits);
  const Floats size = (Floats)((bits & 0x7fff) << 13) * 0x1p112F;  // The exponents' biases differ by 112.
  return (Floats)((Bits)size | ((Bits)(size >= 65536.0F) & 0x7f800000) | (bits & 0x8000) << 16);
#endif
}

/// The lanes of a and then of b as int16, which they must fit.
DREN_INLINE Ints to_int16(Ints a, Ints b) {
#ifdef DREN_INTRINSIC
  Register packed = DREN_INTRINSIC(packs_epi32)((Register)a, (Register)b);
  // That alternates between a and b every 64 bits.
#if DREN_VECTOR_BYTES == 64
  packed = __builtin_shufflevector(packed, packed, 0, 2, 4, 6, 1, 3, 5, 7);
#elif DREN_VECTOR_BYTES == 32
  packed = __builtin_shufflevector(packed, packed, 0, 2, 1, 3);
#endif
  return (Ints)packed;
#else
  const Shorts halves[] = {__builtin_convertvector(a, Shorts), __builtin_convertvector(b, Shorts)};
  return __builtin_bit_cast(Ints, halves);
#endif
}

/// sum + x times a fraction between -1 and 1, to the nearest integer.
DREN_INLINE Pairs add_fraction(Pairs sum, Pairs x, float fraction) {
  const auto factor = static_cast<int16_t>(__builtin_floorf(__builtin_fabsf(fraction) * 32768 + 0.5F));
#if defined(DREN_INTRINSIC) && defined(__SSSE3__)
  const auto part = (Pairs)DREN_INTRINSIC(mulhrs_epi16)((Register)x, (Register)(factor + Pairs{}));
#elif defined(__aarch64__)
  const Pairs part = vqrdmulhq_n_s16(x, factor);
#else
  using Widened [[gnu::vector_size(2 * DREN_VECTOR_BYTES)]] = int32_t;
  const Pairs part = __builtin_convertvector((__builtin_convertvector(x, Widened) * factor + 16384) >> 15, Pairs);
#endif
  return fraction < 0 ? sum - part : sum + part;
}

/// Fused wherever the CPU can. Left to the compiler, that would depend on the code around it, and so would the bits.
DREN_INLINE Floats add_fraction(Floats sum, Floats x, float fraction) {
#if defined(DREN_INTRINSIC) && defined(__FMA__)
  return DREN_INTRINSIC(fmadd_ps)(x, splat(fraction), sum);
#elif defined(__aarch64__)
  return vfmaq_f32(sum, x, splat(fraction));
#else
  return sum + x * fraction;
#endif
}

/// sum + a0 b0 + a1 b1, where each lane of a and b holds two int16.
DREN_INLINE Ints add_pair_products(Ints sum, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  // GCC 12 copies the sum around the intrinsic. Volatile keeps it from working ahead, which takes registers.
  asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(DREN_AVX_VNNI)
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(DREN_INTRINSIC)
  sum += (Ints)DREN_INTRINSIC(madd_epi16)((Register)a, (Register)b);
  asm("" : "+v"(sum));  // Keeps the compiler from holding many products back, which would spill the sums.
#elif defined(__aarch64__)
  const auto unzipped = [](Ints pairs) {
    return __builtin_shufflevector((Pairs)pairs, (Pairs)pairs, 0, 2, 4, 6, 1, 3, 5, 7);
  };
  sum = vmlal_s16(sum, vget_low_s16(unzipped(a)), vget_low_s16(unzipped(b)));
  sum = vmlal_high_s16(sum, unzipped(a), unzipped(b));
#else
  const auto low = [](Ints pair) { return (Ints)((Bits)pair << 16) >> 16; };
  sum += low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
  return sum;
}

/// Every other lane of a and then of b, starting with lane `first`.
template <int first>
DREN_INLINE Floats alternate(Floats a, Floats b) {
#define DREN_FOUR(n) first + (n), first + (n) + 2, first + (n) + 4, first + (n) + 6
#if DREN_VECTOR_BYTES == 64
  return __builtin_shufflevector(a, b, DREN_FOUR(0), DREN_FOUR(8), DREN_FOUR(16), DREN_FOUR(24));
#elif DREN_VECTOR_BYTES == 32
  return __builtin_shufflevector(a, b, DREN_FOUR(0), DREN_FOUR(8));
#else
  return __builtin_shufflevector(a, b, DREN_FOUR(0));
#endif
#undef DREN_FOUR
}

}  // namespace dren::host::DREN_ISA
