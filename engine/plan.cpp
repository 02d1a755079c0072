#include <dren/engine/ops/checks.h>
#include <dren/engine/plan_values.h>

#include <algorithm>

namespace dren {
namespace {

Shape made_by(const PlanStep& step, const ConvolutionShape& shape) {
  return step.kind == PlanStep::Kind::global_average ? Shape{1, 1, 1, shape.channels} : output_shape(shape);
}

}  // namespace

std::vector<ConvolutionShape> FrozenNetwork::shapes() const {
  std::vector<Shape> values = {{1, height, width, channels}};
  const auto value = [&](int number) {
    require(number >= 0 && number < std::ssize(values), "plan: value ", number, " is used before it is made");
    return values[number];
  };
  std::vector<ConvolutionShape> result;
  for (const PlanStep& step : steps) {
    const bool averages = step.kind == PlanStep::Kind::global_average;
    ConvolutionShape shape = window_over("plan", value(step.input), averages ? Window() : step.window);
    if (step.kind == PlanStep::Kind::convolution) {
      shape.out_channels = step.out_channels;
      require(step.weights.defined() && &step.weights.backend() == &cpu() && step.out_channels > 0 &&
                  step.weights.count() == shape.patch_size() * step.out_channels &&
                  std::ssize(step.scale) == step.out_channels && std::ssize(step.bias) == step.out_channels,
              "plan: step ", result.size(), " needs weights, and a scale and a bias for each channel");
      require(step.residual == PlanStep::none || value(step.residual) == output_shape(shape), "plan: step ",
              result.size(), " has a residual of another shape than its result");
    }
    values.push_back(made_by(step, shape));
    result.push_back(shape);
  }
  for (const int output : outputs) {
    require(output > 0 && output < std::ssize(values) && std::ranges::count(outputs, output) == 1, "plan: output ",
            output, " is repeated, or is not the result of a step");
  }
  return result;
}

std::vector<PlanValue> values_of(const FrozenNetwork& network) {
  const std::vector<ConvolutionShape> shapes = network.shapes();
  std::vector<PlanValue> values = {{network.height, network.width, network.channels, 0}};
  for (int i = 0; i < std::ssize(shapes); ++i) {
    const PlanStep& step = network.steps[i];
    const Shape made = made_by(step, shapes[i]);
    values.push_back({made[1], made[2], made[3], i});
    values[step.input].last_use = i;
    if (step.residual != PlanStep::none) values[step.residual].last_use = i;
  }
  return values;
}

}  // namespace dren
