#include <dren/engine/ops.h>
#include <dren/engine/profile.h>
#include <dren/nn/optimisers.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace dren {
namespace {

Schedule after_warm_up(float warm_up, float (*decay)(float done)) {
  require(warm_up >= 0 && warm_up < 1, "schedule: the warm-up is a share of the training, below 1, but is ", warm_up);
  return [=](float done) {
    return done < warm_up ? done / warm_up : decay(std::min((done - warm_up) / (1 - warm_up), 1.0F));
  };
}

}  // namespace

Optimiser::Optimiser(const std::vector<ParameterGroup>& groups, int moments) {
  for (size_t position = 0; position < groups.size(); ++position) {
    const ParameterGroup& group = groups[position];
    if (group.parameters.empty()) continue;
    require(group.rate >= 0, "optimiser: the rate must not be negative, but is ", group.rate);
    Backend& backend = group.parameters.begin()->second.backend();
    rates_.push_back({group.rate, Tensor::full({}, group.rate, backend)});
    for (const auto& [name, parameter] : group.parameters) {
      require(parameter.requires_grad(), name, ": this tensor is not a parameter, so it cannot be optimised");
      Slot slot{text(position, ".", name), parameter,         {}, Tensor::zeros({}, backend),
                rates_.back().current,     group.weight_decay};
      for (int i = 0; i < moments; ++i) slot.moments.push_back(Tensor::zeros(parameter.shape(), backend));
      slots_.push_back(std::move(slot));
    }
  }
  require(!slots_.empty(), "optimiser: there are no parameters");
}

void Optimiser::step() {
  const NoGrad no_grad;
  const Tensor factor = gradient_limit_ ? clipping_factor() : Tensor();
  for (const Slot& slot : slots_) {
    const Tensor gradient = slot.parameter.grad();
    if (!gradient.defined()) continue;
    slot.steps.assign(slot.steps + 1);
    update(slot, factor.defined() ? factor * gradient : gradient);
    slot.parameter.clear_grad();
  }
}

void Optimiser::clip_gradients_to(float limit) {
  require(limit > 0, "clip_gradients_to: the limit must be positive, but is ", limit);
  gradient_limit_ = limit;
}

Tensor Optimiser::clipping_factor() const {
  Tensor squares = Tensor::zeros({}, slots_.front().parameter.backend());
  for (const Slot& slot : slots_) {
    if (const Tensor gradient = slot.parameter.grad(); gradient.defined()) squares = squares + sum(gradient * gradient);
  }
  return *gradient_limit_ / at_least(sqrt(squares), *gradient_limit_);
}

void Optimiser::set_rate_factor(float factor) {
  for (const auto& [given, current] : rates_) current.assign(Tensor::full({}, given * factor, current.backend()));
}

NamedTensors Optimiser::state() const {
  NamedTensors state;
  for (const Slot& slot : slots_) {
    state[slot.name + ".steps"] = slot.steps;
    for (size_t i = 0; i < slot.moments.size(); ++i) state[text(slot.name, ".moment", i + 1)] = slot.moments[i];
  }
  return state;
}

void Optimiser::load(NamedTensors saved) const {
  if (const auto shared = saved.find("steps"); shared != saved.end()) {
    for (const Slot& slot : slots_) saved.emplace(slot.name + ".steps", shared->second);
  }
  assign_all(state(), saved);
}

void Sgd::update(const Slot& slot, const Tensor& gradient) const {
  const Tensor& velocity = slot.moments[0];
  velocity.assign(momentum_ * velocity + gradient + slot.weight_decay * slot.parameter);
  slot.parameter.assign(slot.parameter - slot.rate * velocity);
}

void Adam::update(const Slot& slot, const Tensor& gradient) const {
  Backend& backend = slot.parameter.backend();
  const Timed timed("adam", backend, 12.0 * static_cast<double>(gradient.count()));
  backend.adam({.count = gradient.count(),
                .beta1 = options_.beta1,
                .beta2 = options_.beta2,
                .epsilon = options_.epsilon,
                .weight_decay = slot.weight_decay,
                .rate = slot.rate.data(),
                .step = slot.steps.data(),
                .gradient = gradient.data(),
                .weights = slot.parameter.data(),
                .mean = slot.moments[0].data(),
                .mean_square = slot.moments[1].data()});
}

Schedule cosine_schedule(float warm_up) {
  return after_warm_up(warm_up, [](float done) { return (1 + std::cos(std::numbers::pi_v<float> * done)) / 2; });
}

Schedule linear_schedule(float warm_up) {
  return after_warm_up(warm_up, [](float done) { return 1 - done; });
}

Schedule step_schedule(std::vector<float> milestones, float factor) {
  return [milestones = std::move(milestones), factor](float done) {
    const auto passed = std::ranges::count_if(milestones, [=](float milestone) { return milestone <= done; });
    return static_cast<float>(std::pow(factor, passed));
  };
}

}  // namespace dren
