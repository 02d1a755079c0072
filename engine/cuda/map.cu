// Element-wise primitives.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/kernel.cuh>
#include <dren/engine/random.h>

namespace dren::cuda {
namespace {

constexpr int innermost = Map::rank - 1;

__device__ float select(bool condition, float if_true, float if_false) { return condition ? if_true : if_false; }

__device__ float normal_cdf(float x) { return 0.5F * std::erfc(-0.70710678F * x); }

/// All threads take the same case, so one kernel serves every formula at no cost.
__device__ float evaluate(Formula formula, float a, float b, float c) {
  using std::abs, std::exp, std::log, std::sqrt, std::tanh;
  switch (formula) {
#define DREN_CASE(name, expression) \
  case Formula::name: return expression;
    DREN_FORMULAS(DREN_CASE)
#undef DREN_CASE
  }
  return 0;
}

using Position = int64_t[Map::rank];

__device__ int64_t offset(const Position& position, const int64_t (&strides)[Map::rank]) {
  int64_t total = 0;
#pragma unroll
  for (int axis = 0; axis < Map::rank; ++axis) total += position[axis] * strides[axis];
  return total;
}

template <int Width>
__device__ Floats<Width> read(const Map::Operand& operand, const Position& position) {
  float value = operand.constant;
  if (operand.data != nullptr) {
    const float* first = operand.data + offset(position, operand.strides);
    if (operand.strides[innermost] != 0) return load<Width>(first);
    value = *first;
  }
  Floats<Width> repeated;
#pragma unroll
  for (int i = 0; i < Width; ++i) repeated[i] = value;
  return repeated;
}

template <int Width>
__global__ void map_elements(Map map, int64_t count) {
  int64_t rest = thread_number() * Width;
  if (rest >= count) return;
  Position position = {};
#pragma unroll
  for (int axis = innermost; axis >= 0; --axis) {
    const int64_t above = rest < map.extents[axis] ? 0 : rest / map.extents[axis];  // Division is slow.
    position[axis] = rest - above * map.extents[axis];
    rest = above;
  }
  const auto a = read<Width>(map.operands[0], position);
  const auto b = read<Width>(map.operands[1], position);
  const auto c = read<Width>(map.operands[2], position);
  Floats<Width> results;
#pragma unroll
  for (int i = 0; i < Width; ++i) results[i] = evaluate(map.formula, a[i], b[i], c[i]);
  store(map.out + offset(position, map.out_strides), results);
}

bool moves_by_chunks(const float* data, const int64_t (&strides)[Map::rank]) {
  return strides[innermost] == 1 &&
         std::all_of(strides, strides + innermost, [&](int64_t stride) { return in_chunks(stride, data); });
}

bool works_in_chunks(const Map& map) {
  return in_chunks(map.extents[innermost]) && moves_by_chunks(map.out, map.out_strides) &&
         std::all_of(std::begin(map.operands), std::end(map.operands), [](const Map::Operand& operand) {
           return operand.data == nullptr || operand.strides[innermost] == 0 ||
                  moves_by_chunks(operand.data, operand.strides);
         });
}

__global__ void draw_uniform(int64_t count, uint64_t seed, const float* draw, float* y) {
  const int64_t element = thread_number();
  if (element < count) y[element] = Random({seed, static_cast<uint64_t>(*draw)}).uniform_at(element);
}

/// 1 - beta^step, without the cancellation when beta is near 1.
__device__ float bias_correction(float beta, float step) { return -std::expm1(step * std::log(beta)); }

template <int Width>
__global__ void update_weights(AdamUpdate update) {
  const int64_t element = thread_number() * Width;
  if (element >= update.count) return;
  const auto gradient = load<Width>(update.gradient + element);
  auto weights = load<Width>(update.weights + element);
  auto mean = load<Width>(update.mean + element);
  auto mean_square = load<Width>(update.mean_square + element);
  const float rate = *update.rate;
  const float step_size = rate / bias_correction(update.beta1, *update.step);
  const float square_factor = 1 / bias_correction(update.beta2, *update.step);
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    mean[i] = update.beta1 * mean[i] + (1 - update.beta1) * gradient[i];
    mean_square[i] = update.beta2 * mean_square[i] + (1 - update.beta2) * gradient[i] * gradient[i];
    weights[i] *= 1 - rate * update.weight_decay;
    weights[i] -= step_size * mean[i] / (std::sqrt(mean_square[i] * square_factor) + update.epsilon);
  }
  store(update.weights + element, weights);
  store(update.mean + element, mean);
  store(update.mean_square + element, mean_square);
}

}  // namespace

void CudaBackend::map(const Map& map) {
  int64_t count = 1;
  for (const int64_t extent : map.extents) count *= extent;
  if (works_in_chunks(map)) return launch(map_elements<4>, threads_for(count / 4), map, count);
  launch(map_elements<1>, threads_for(count), map, count);
}

void CudaBackend::uniform_noise(int64_t count, uint64_t seed, const float* draw, float* y) {
  launch(draw_uniform, threads_for(count), count, seed, draw, y);
}

void CudaBackend::adam(const AdamUpdate& update) {
  if (in_chunks(update.count, update.gradient, update.weights, update.mean, update.mean_square)) {
    return launch(update_weights<4>, threads_for(update.count / 4), update);
  }
  launch(update_weights<1>, threads_for(update.count), update);
}

}  // namespace dren::cuda
