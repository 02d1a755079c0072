#pragma once

#include <dren/engine/cpu/simd/math.h>

namespace dren::host::DREN_ISA {

inline float subtract_least(int64_t count, float* values) {
  const float least = -max_over(count, [=](int64_t j, int n) { return -load(values + j, n); });
  return sum_over(count, [=](int64_t j, int n) {
    const Floats gaps = load(values + j, n) - least;
    store(values + j, gaps, n);
    return select(gaps < infinity, gaps * (1 / static_cast<float>(count)), 0.0F);
  });
}

inline GaussianSums gaussian_weights(int64_t count, float beta, const float* distances, float* weights) {
  constexpr float negligible = 60;  // e^-60 of the nearest neighbour's weight.
  Floats total = {}, first = {}, second = {};
  for_vectors(count, [&](int64_t j, int n) {
    const Floats scaled = first_lanes(beta * load(distances + j, n), n, infinity);
    const Floats u = select(scaled > negligible, 0.0F, scaled);
    const Floats w = select(scaled > negligible, 0.0F, exp(-u));
    store(weights + j, w, n);
    total += w;
    first += w * u;
    second += w * u * u;
  });
  return {sum_of_lanes(total), sum_of_lanes(first), sum_of_lanes(second)};
}

inline void student_t_forces(const StudentTKl& shape, int64_t i, const float* p_row, const float* coordinates,
                             float* forces, float* scratch) {
  const int64_t count = shape.count, dim = shape.dim;
  const float nu = shape.nu;
  const auto difference = [=](int64_t d, int64_t j, int n) {
    return coordinates[d * count + i] - load(coordinates + d * count + j, n);
  };
  float* const pull = scratch;
  float* const push = scratch + count;
  Floats total = {};
  for_vectors(count, [&](int64_t j, int n) {
    Floats spread = splat(nu);
    for (int64_t d = 0; d < dim; ++d) spread += difference(d, j, n) * difference(d, j, n);
    const Floats closeness = nu / spread;
    const Floats weight = nu == 1 ? closeness : exp((nu + 1) / 2 * log(closeness));
    total += first_lanes(select(lane_numbers() == static_cast<int>(i - j), 0.0F, weight), n);
    store(pull + j, load(p_row + j, n) * closeness, n);
    store(push + j, weight * closeness, n);
  });
  forces[2 * dim] = sum_of_lanes(total);
  for (int64_t d = 0; d < dim; ++d) {
    Floats attraction = {}, repulsion = {};
    for_vectors(count, [&](int64_t j, int n) {
      attraction += load(pull + j, n) * difference(d, j, n);
      repulsion += load(push + j, n) * difference(d, j, n);
    });
    forces[d] = sum_of_lanes(attraction);
    forces[dim + d] = sum_of_lanes(repulsion);
  }
}

}  // namespace dren::host::DREN_ISA
