#include <dren/data/io/files.h>
#include <dren/data/io/sha256.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace dren {
namespace {

using State = std::array<uint32_t, 8>;
constexpr size_t block_size = 64;

/// The fractional parts of the cube roots of the first 64 primes.
constexpr std::array<uint32_t, 64> round_constants = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

void compress_portably(State& state, std::string_view block) {
  using std::rotr;
  std::array<uint32_t, 64> w;
  std::memcpy(w.data(), block.data(), block_size);
  for (int t = 0; t < 16; ++t) w[t] = __builtin_bswap32(w[t]);
  for (int t = 16; t < 64; ++t) {
    const uint32_t x = w[t - 15], y = w[t - 2];
    w[t] = w[t - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ (x >> 3)) + w[t - 7] + (rotr(y, 17) ^ rotr(y, 19) ^ (y >> 10));
  }
  State v = state;
#pragma GCC unroll 8
  for (int t = 0; t < 64; ++t) {
    const auto [a, b, c, d, e, f, g, h] = v;
    const uint32_t t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + round_constants[t] + w[t];
    const uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    v = {t1 + t2, a, b, c, d + t1, e, f, g};
  }
  for (int i = 0; i < 8; ++i) state[i] += v[i];
}

#ifdef __x86_64__
/// The same on the SHA instructions, which keep the state in two registers and take four words at a time.
[[gnu::target("sha,ssse3")]] void compress_with_instructions(State& state, std::string_view blocks) {
  using Words = uint32_t __attribute__((vector_size(16)));
  const __m128i big_endian = _mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203);
  __m128i abef = _mm_set_epi32(state[0], state[1], state[4], state[5]);
  __m128i cdgh = _mm_set_epi32(state[2], state[3], state[6], state[7]);
  for (; !blocks.empty(); blocks.remove_prefix(block_size)) {
    const __m128i abef_before = abef, cdgh_before = cdgh;
    __m128i w[16];
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
      if (i < 4) {
        w[i] = _mm_shuffle_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(blocks.data()) + i), big_endian);
      } else {
        const __m128i older = _mm_sha256msg1_epu32(w[i - 4], w[i - 3]);
        w[i] = _mm_sha256msg2_epu32(_mm_add_epi32(older, _mm_alignr_epi8(w[i - 1], w[i - 2], 4)), w[i - 1]);
      }
      const __m128i sums = _mm_add_epi32(w[i], _mm_loadu_si128(reinterpret_cast<const __m128i*>(&round_constants) + i));
      cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sums);
      abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_srli_si128(sums, 8));
    }
    abef = _mm_add_epi32(abef, abef_before);
    cdgh = _mm_add_epi32(cdgh, cdgh_before);
  }
  const auto high = reinterpret_cast<Words>(abef), low = reinterpret_cast<Words>(cdgh);
  state = {high[3], high[2], low[3], low[2], high[1], high[0], low[1], low[0]};
}

bool has_sha_instructions() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_SHA) != 0;
}
#endif

void compress(State& state, std::string_view blocks) {
#ifdef __x86_64__
  static const bool fast = has_sha_instructions();
  if (fast) return compress_with_instructions(state, blocks);
#endif
  for (; !blocks.empty(); blocks.remove_prefix(block_size)) compress_portably(state, blocks);
}

}  // namespace

Sha256& Sha256::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t waiting = length_ % block_size;
    size_t taken = bytes.size() - bytes.size() % block_size;
    if (waiting == 0 && taken > 0) {
      compress(state_, bytes.substr(0, taken));
    } else {
      taken = bytes.copy(block_.data() + waiting, block_size - waiting);
      if (waiting + taken == block_size) compress(state_, bytes_of(block_));
    }
    length_ += taken;
    bytes.remove_prefix(taken);
  }
  return *this;
}

Digest Sha256::digest() const {
  // A one bit, zeros up to the last 8 bytes of a block, then the length in bits.
  std::string padding = "\x80";
  while ((length_ + padding.size() + 8) % block_size != 0) padding += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) padding += static_cast<char>(length_ * 8 >> shift);
  const State state = Sha256(*this).add(padding).state_;
  Digest digest;
  for (size_t i = 0; i < digest.size(); ++i) digest[i] = state[i / 4] >> (24 - 8 * (i % 4));
  return digest;
}

Digest sha256_of_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  Sha256 hash;
  std::string piece(1 << 18, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
    hash.add({piece.data(), static_cast<size_t>(file.gcount())});
  require(file.eof(), path.string(), ": cannot read it: ", std::generic_category().message(errno));
  return hash.digest();
}

std::string hex(const Digest& digest) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (const uint8_t byte : digest) result += {digits[byte >> 4], digits[byte & 15]};
  return result;
}

}  // namespace dren
