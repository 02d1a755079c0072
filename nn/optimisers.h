#pragma once

#include <dren/nn/state.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace dren {

/// Parameters that learn alike.
struct ParameterGroup {
  NamedTensors parameters;
  float rate = 1e-3F;
  float weight_decay = 0;
};

/// Moves parameters against their gradients. All that changes between steps lives on the parameters' back end, so a
/// step can be part of Backend::replayable.
class Optimiser {
 public:
  virtual ~Optimiser() = default;

  /// Updates each parameter that has a gradient, and clears that gradient.
  void step();

  /// From now on step() scales all gradients down alike wherever their joint Euclidean length is over `limit`.
  void clip_gradients_to(float limit);

  /// For schedules: from now on each group's rate is `factor` times the one that it was given. Call it between replayed
  /// steps, not in one.
  void set_rate_factor(float factor);

  /// The tensors themselves that a resumed run needs besides the model's. The rates are not among them.
  NamedTensors state() const;
  /// Also takes the state of version 0.1, which has one count of steps for all parameters.
  void load(NamedTensors saved) const;

 protected:
  /// One parameter, with the running averages that the method keeps for it.
  struct Slot {
    std::string name;
    Tensor parameter;
    std::vector<Tensor> moments;
    Tensor steps;  ///< The updates that this parameter has had, counting the one under way.
    Tensor rate;
    float weight_decay;
  };

  Optimiser(const std::vector<ParameterGroup>& groups, int moments);

  virtual void update(const Slot& slot, const Tensor& gradient) const = 0;

 private:
  struct Rate {
    float given;
    Tensor current;
  };

  /// What brings the gradients within the limit.
  Tensor clipping_factor() const;

  std::vector<Slot> slots_;
  std::vector<Rate> rates_;
  std::optional<float> gradient_limit_;
};

/// velocity = momentum velocity + gradient + weight_decay parameter; parameter -= rate velocity.
class Sgd : public Optimiser {
 public:
  explicit Sgd(const std::vector<ParameterGroup>& groups, float momentum = 0)
      : Optimiser(groups, 1), momentum_(momentum) {}
  Sgd(const NamedTensors& parameters, float rate, float momentum = 0)
      : Sgd(std::vector<ParameterGroup>{{parameters, rate}}, momentum) {}

 private:
  void update(const Slot& slot, const Tensor& gradient) const override;

  float momentum_;
};

struct AdamOptions {
  float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F;
};

/// Adam (Kingma and Ba, 2015). Weight decay is decoupled from the gradient, which makes it AdamW.
class Adam : public Optimiser {
 public:
  explicit Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options = {})
      : Optimiser(groups, 2), options_(options) {}
  Adam(const NamedTensors& parameters, float rate, float weight_decay = 0)
      : Adam(std::vector<ParameterGroup>{{parameters, rate, weight_decay}}) {}

 private:
  void update(const Slot& slot, const Tensor& gradient) const override;

  AdamOptions options_;
};

/// The factor for set_rate_factor, from the share of the training that is done, 0 to 1.
using Schedule = std::function<float(float done)>;

/// These rise evenly from 0 to 1 over the first share, `warm_up`, and then fall to 0: along half a cosine, or evenly.
Schedule cosine_schedule(float warm_up = 0);
Schedule linear_schedule(float warm_up = 0);
/// 1 at first, and multiplied by `factor` at each of the shares in `milestones`.
Schedule step_schedule(std::vector<float> milestones, float factor = 0.1F);

}  // namespace dren
