#include <dren/engine/ops/checks.h>
#include <dren/engine/plan.h>

#include <algorithm>

namespace dren {
namespace {

bool holds(const Tensor& tensor, int64_t count) {
  return tensor.defined() && &tensor.backend() == &cpu() && tensor.count() == count;
}

PlanValue result_of(const Window& window, const PlanValue& x, int64_t channels) {
  const ConvolutionShape shape = window_over("plan", {1, x.height, x.width, x.channels}, window);
  return {shape.out_height(), shape.out_width(), channels};
}

PlanValue result_of(const frozen::Convolution& step, const PlanValue& x) {
  const int64_t channels = step.bias.count();
  require(channels > 0 && holds(step.bias, channels) && holds(step.scale, channels) &&
              holds(step.weights, step.window.size * step.window.size * x.channels * channels),
          "plan: a convolution needs weights, a scale and a bias for each channel, on the CPU");
  return result_of(step.window, x, channels);
}

PlanValue result_of(const frozen::MaxPool& step, const PlanValue& x) { return result_of(step.window, x, x.channels); }

PlanValue result_of(const frozen::GlobalAverage& /*step*/, const PlanValue& x) { return {1, 1, x.channels}; }

PlanValue result_of(const frozen::LayerNorm& step, const PlanValue& x) {
  require(holds(step.scale, x.channels) && holds(step.shift, x.channels),
          "plan: a layer norm needs a scale and a shift for each channel, on the CPU");
  return x;
}

PlanValue result_of(const frozen::Attention& step, const PlanValue& x) {
  require(step.heads > 0 && x.channels % (3 * step.heads) == 0, "plan: ", x.channels,
          " channels are not the queries, keys and values of ", step.heads, " heads");
  return {x.height, x.width, x.channels / 3};
}

PlanValue result_of(const frozen::Slice& step, const PlanValue& x) {
  const PlanValue y = {step.height, step.width, x.channels};
  require(y.height > 0 && y.width > 0 && (!step.addend.defined() || holds(step.addend, y.count())),
          "plan: a slice is empty, or has an addend of another shape");
  return y;
}

}  // namespace

int FrozenNetwork::add(frozen::Operation operation, int input, int residual) {
  steps.push_back({std::move(operation), input, residual});
  return static_cast<int>(steps.size());
}

std::vector<PlanValue> FrozenNetwork::values() const {
  std::vector<PlanValue> values = {{height, width, channels}};
  for (int i = 0; i < std::ssize(steps); ++i) {
    const PlanStep& step = steps[i];
    const auto use = [&](int number) {
      require(number >= 0 && number <= i, "plan: value ", number, " is used before it is made");
      values[number].last_use = i;
      return values[number];
    };
    const PlanValue x = use(step.input);
    const PlanValue y = std::visit([&](const auto& operation) { return result_of(operation, x); }, step.operation);
    if (step.residual != PlanStep::none) {
      const PlanValue added = use(step.residual);
      require(std::holds_alternative<frozen::Convolution>(step.operation) && added.height == y.height &&
                  added.width == y.width && added.channels == y.channels,
              "plan: step ", i, " has a residual of another shape than its result, or is no convolution");
    }
    values.push_back({y.height, y.width, y.channels, i});
  }
  for (const int output : outputs) {
    require(output > 0 && output < std::ssize(values) && std::ranges::count(outputs, output) == 1, "plan: output ",
            output, " is repeated, or is not the result of a step");
  }
  return values;
}

double FrozenNetwork::flops() const {
  const std::vector<PlanValue> made = values();
  double total = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const PlanValue& y = made[i + 1];
    if (const auto* convolution = std::get_if<frozen::Convolution>(&steps[i].operation)) {
      total += 2.0 * y.pixels() * convolution->weights.count();
    } else if (std::holds_alternative<frozen::Attention>(steps[i].operation)) {
      total += 4.0 * y.pixels() * y.count();
    }
  }
  return total;
}

}  // namespace dren
