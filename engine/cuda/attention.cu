// Attention for a frozen network, with no stored matrix of scores. A query walks over the keys, and keeps its greatest
// score so far, the sum of its weights and the weighted sum of the values. When the greatest rises, both sums shrink to
// match (Milakov and Gimelshein, 2018).

#include <dren/engine/cuda/attention.h>
#include <dren/engine/cuda/kernel.cuh>

namespace dren::cuda {
namespace {

constexpr int block_threads = 128;

/// One head of one image, as chunks of 16 bytes. Those past its tokens or its width read as zeros.
template <class T>
class Head {
 public:
  enum Part : uint8_t { query, key, value };

  __device__ Head(const AttentionShape& shape, int64_t number, const T* x, T* y)
      : tokens_(shape.tokens), chunks_(shape.head_width / chunk_width<T>), width_(shape.heads * shape.head_width) {
    const int64_t image = number / shape.heads * tokens_ * width_;
    const int64_t head = number % shape.heads * shape.head_width;
    x_ = x + 3 * image + head;
    y_ = y + image + head;
  }

  template <class Chunk>
  __device__ Chunk read(Part part, int token, int chunk) const {
    if (token >= tokens_ || chunk >= chunks_) return {};
    return load_16_bytes<Chunk>(x_ + ((3 * token + part) * width_ + chunk * chunk_width<T>));
  }

  __device__ void write(int token, int chunk, const Floats<chunk_width<T>>& values) const {
    if (token < tokens_ && chunk < chunks_) store(y_ + (token * width_ + chunk * chunk_width<T>), values);
  }

 private:
  int tokens_, chunks_, width_;
  const T* x_;
  T* y_;
};

/// A thread for each query.
__global__ void __launch_bounds__(block_threads) attend_in_floats(AttentionShape shape, const float* x, float* y) {
  constexpr int chunks = AttentionShape::widest_head / 4;
  if (thread_number() >= shape.batch * shape.heads * shape.tokens) return;
  const Head<float> head(shape, thread_number() / shape.tokens, x, y);
  const int token = static_cast<int>(thread_number() % shape.tokens);
  const float factor = rsqrtf(static_cast<float>(shape.head_width));

  Floats<4> query[chunks];
  Floats<4> sums[chunks] = {};
#pragma unroll
  for (int c = 0; c < chunks; ++c) query[c] = head.read<Floats<4>>(Head<float>::query, token, c);
  float greatest = -INFINITY;
  float total = 0;
#pragma unroll 1
  for (int other = 0; other < shape.tokens; ++other) {
    float score = 0;
#pragma unroll
    for (int c = 0; c < chunks; ++c) {
      const auto key = head.read<Floats<4>>(Head<float>::key, other, c);
#pragma unroll
      for (int i = 0; i < 4; ++i) score += query[c][i] * key[i];
    }
    const float risen = larger(greatest, score);
    const float shrink = std::exp((greatest - risen) * factor);
    const float weight = std::exp((score - risen) * factor);
    greatest = risen;
    total = total * shrink + weight;
#pragma unroll
    for (int c = 0; c < chunks; ++c) {
      if (4 * c >= shape.head_width) break;
      const auto value = head.read<Floats<4>>(Head<float>::value, other, c);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[c][i] = sums[c][i] * shrink + weight * value[i];
    }
  }
  const float inverse = 1 / total;
#pragma unroll
  for (int c = 0; c < chunks; ++c) {
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[c][i] *= inverse;
    head.write(token, c, sums[c]);
  }
}

using Words = Vector<uint32_t, 4>;

__device__ uint32_t pair_of(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }

/// Combines the values of the four lanes that share a row of the tensor cores' sums.
template <class Combine>
__device__ float along_row(float value, Combine combine) {
  value = combine(value, shuffle_xor(value, 1));
  return combine(value, shuffle_xor(value, 2));
}

/// A warp's 16 queries on the tensor cores, meeting 16 keys at a time. Lane 4 g + t has queries g and g + 8.
///
/// The channels may go through a product in any order, and the orders here let each lane read and write whole chunks of
/// global memory, so nothing passes through shared memory.
class QueryTile {
 public:
  __device__ QueryTile(const Head<Half>& head, int first) : head_(head), first_(first) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      queries_[i] = head.read<Words>(Head<Half>::query, first + g() + i % 2 * 8, t() + i / 2 * 4);
  }

  /// scores[piece] are laid out as mma_fp16's sums, for the keys from `first_key` + 8 piece on.
  __device__ void score(int first_key, float (&scores)[2][4]) const {
#pragma unroll
    for (int piece = 0; piece < 2; ++piece) {
      const auto low = head_.read<Words>(Head<Half>::key, first_key + 8 * piece + g(), t());
      const auto high = head_.read<Words>(Head<Half>::key, first_key + 8 * piece + g(), t() + 4);
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const uint32_t queries[] = {queries_[0][w], queries_[1][w], queries_[2][w], queries_[3][w]};
        mma_fp16(scores[piece], queries, low[w], high[w]);
      }
    }
  }

  /// Turns the scores of the first `keys` keys into weights, which come out laid out as mma_fp16's left operand.
  __device__ void weigh(const float (&scores)[2][4], int keys, float factor, uint32_t (&weights)[4]) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float own[4];
      float risen = greatest_[row];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        own[i] = i / 2 * 8 + 2 * t() + i % 2 < keys ? scores[i / 2][2 * row + i % 2] * factor : -INFINITY;
        risen = std::fmax(risen, own[i]);
      }
      risen = along_row(risen, [](float a, float b) { return std::fmax(a, b); });
      const float shrink = std::exp2(greatest_[row] - risen);
      greatest_[row] = risen;
#pragma unroll
      for (float& weight : own) weight = std::exp2(weight - risen);
      totals_[row] = totals_[row] * shrink + (own[0] + own[1]) + (own[2] + own[3]);
      weights[row] = pair_of(round_to_half(own[0]), round_to_half(own[1]));
      weights[2 + row] = pair_of(round_to_half(own[2]), round_to_half(own[3]));
#pragma unroll
      for (int i = 0; i < 16; ++i) sums_[i / 2][2 * row + i % 2] *= shrink;
    }
  }

  /// Column g of piece j is channel 8 g + j.
  __device__ void add_values(int first_key, const uint32_t (&weights)[4]) {
    Words values[4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
      values[i] = head_.read<Words>(Head<Half>::value, first_key + i / 2 * 8 + 2 * t() + i % 2, g());
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const auto channel = [&](int i) { return values[i][j / 2] >> (j % 2 * 16); };
      mma_fp16(sums_[j], weights, pair_of(channel(0), channel(1)), pair_of(channel(2), channel(3)));
    }
  }

  /// The results are averages of halves, so they fit halves.
  __device__ void write() const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float inverse = 1 / along_row(totals_[i / 2], [](float a, float b) { return a + b; });
      Floats<8> chunk;
#pragma unroll
      for (int j = 0; j < 8; ++j) chunk[j] = sums_[j][i] * inverse;
      head_.write(first_ + g() + i / 2 * 8, 2 * t() + i % 2, chunk);
    }
  }

 private:
  __device__ static int g() { return lane_number() / 4; }
  __device__ static int t() { return lane_number() % 4; }

  const Head<Half>& head_;
  int first_;
  Words queries_[4];
  float greatest_[2] = {-INFINITY, -INFINITY};
  float totals_[2] = {};  ///< Of this lane's own weights.
  float sums_[8][4] = {};
};

__global__ void __launch_bounds__(block_threads, 4) attend_in_halves(AttentionShape shape, const Half* x, Half* y) {
  const int64_t tiles = ceil_div(shape.tokens, 16);
  if (warp_number() >= shape.batch * shape.heads * tiles) return;
  const Head<Half> head(shape, warp_number() / tiles, x, y);
  const float factor = 1.44269504F * rsqrtf(static_cast<float>(shape.head_width));  // For powers of 2, not of e.
  QueryTile tile(head, static_cast<int>(warp_number() % tiles) * 16);
  for (int first = 0; first < shape.tokens; first += 16) {
    float scores[2][4] = {};
    uint32_t weights[4];
    tile.score(first, scores);
    tile.weigh(scores, shape.tokens - first, factor, weights);
    tile.add_values(first, weights);
  }
  tile.write();
}

Grid grid_of(int64_t threads) { return {ceil_div(threads, block_threads), block_threads}; }

}  // namespace

void attend(const AttentionShape& shape, const float* x, float* y) {
  launch(attend_in_floats, grid_of(shape.batch * shape.heads * shape.tokens), shape, x, y);
}

void attend(const AttentionShape& shape, const Half* x, Half* y) {
  launch(attend_in_halves, grid_of(shape.batch * shape.heads * ceil_div(shape.tokens, 16) * warp_size), shape, x, y);
}

}  // namespace dren::cuda
