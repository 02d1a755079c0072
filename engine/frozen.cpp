#include <dren/engine/frozen.h>
#include <dren/engine/ops/checks.h>
#include <dren/engine/profile.h>

namespace dren {

PreparedNetwork::PreparedNetwork(const FrozenNetwork& network, Backend& backend, Precision precision)
    : backend_(&backend),
      image_shape_({1, network.height, network.width, network.channels}),
      flops_per_image_(network.flops()) {
  const std::vector<PlanValue> values = network.values();
  for (const int output : network.outputs) {
    const PlanValue& value = values[output];
    const bool averages = std::holds_alternative<frozen::GlobalAverage>(network.steps[output - 1].operation);
    output_shapes_.push_back(averages ? Shape{1, value.channels} : Shape{1, value.height, value.width, value.channels});
  }
  plan_ = backend.prepare(network, network.needs_exact ? Precision::exact : precision);
}

std::vector<Tensor> PreparedNetwork::operator()(const Tensor& images) const {
  backend_of("plan", {images});
  require(images.rank() == 4 && images.shape().with(0, 1) == image_shape_, "plan: made for images of shape ",
          image_shape_, ", not ", images.shape());
  const int64_t batch = images.size(0);
  std::vector<Tensor> outputs;
  std::vector<float*> arrays;
  for (const Shape& shape : output_shapes_) {
    outputs.push_back(Tensor::empty(shape.with(0, batch), *backend_));
    arrays.push_back(outputs.back().data());
  }
  const Timed timed("plan", *backend_, flops_per_image_ * batch);
  if (batch > 0) plan_->run(images.to(*backend_).data(), batch, arrays);
  return outputs;
}

}  // namespace dren
