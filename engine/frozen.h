#pragma once

#include <dren/engine/plan.h>
#include <dren/engine/tensor.h>

namespace dren {

/// A back end's plan, with tensors going in and coming out. Nothing is recorded for autograd.
class PreparedNetwork {
 public:
  PreparedNetwork(const FrozenNetwork& network, Backend& backend, Precision precision);

  /// One tensor on the plan's back end for each of the network's outputs: N x H x W x C for a map, N x C for a global
  /// average. `images` may be on any back end. Several threads may call this at once.
  std::vector<Tensor> operator()(const Tensor& images) const;

 private:
  Backend* backend_;
  Shape image_shape_;
  std::vector<Shape> output_shapes_;
  double flops_per_image_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace dren
