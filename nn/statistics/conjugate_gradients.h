#pragma once

#include <dren/engine/tensor.h>

#include <functional>
#include <vector>

namespace dren {

/// For each row b of `targets` and each of the rising, positive `shifts` s, solves (A + s I) x = b. `times_a` applies
/// the symmetric, positive semi-definite A to each row of a matrix; rows may each have an A of their own. The result is
/// shifts x rows x columns.
///
/// Conjugate gradients visit the same directions whatever the shift, so one product a step serves them all
/// (Jegerlehner, 1996).
Tensor solve_shifted(const std::function<Tensor(const Tensor&)>& times_a, const Tensor& targets,
                     const std::vector<float>& shifts, int steps);

}  // namespace dren
