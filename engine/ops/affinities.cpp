#include <dren/engine/ops.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

namespace dren {

Tensor conditional_affinities(const Tensor& distances, float perplexity) {
  Backend& backend = backend_of("conditional_affinities", {distances});
  require(distances.rank() == 2 && distances.size(0) == distances.size(1) && distances.size(0) >= 2,
          "conditional_affinities: shape ", distances.shape(), " is not N x N with N of 2 or more");
  require(perplexity > 0, "conditional_affinities: the perplexity must be positive");
  const Timed timed("conditional_affinities", backend, 0);
  Tensor p = Tensor::empty(distances.shape(), backend);
  backend.perplexity_search(distances.size(0), perplexity, distances.data(), p.data());
  return p;
}

Tensor student_t_kl_gradient(const Tensor& p, const Tensor& z, float nu, float exaggeration) {
  Backend& backend = backend_of("student_t_kl_gradient", {p, z});
  require(z.rank() == 2 && p.shape() == Shape{z.size(0), z.size(0)}, "student_t_kl_gradient: shapes ", p.shape(),
          " and ", z.shape(), " are not N x N and N x d");
  require(nu > 0, "student_t_kl_gradient: the degrees of freedom must be positive");
  if (z.size(0) < 2 || z.count() == 0) return Tensor::zeros(z.shape(), backend);
  const Timed timed("student_t_kl_gradient", backend, (6 + 8.0 * z.size(1)) * p.count());
  Tensor dz = Tensor::empty(z.shape(), backend);
  backend.student_t_kl_gradient({z.size(0), z.size(1), nu, exaggeration}, p.data(), z.data(), dz.data());
  return dz;
}

}  // namespace dren
