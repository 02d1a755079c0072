#pragma once

#include <dren/nn/state.h>

#include <functional>
#include <memory>
#include <string>

namespace dren {

/// Makes a new tensor's first values.
using Initialiser = std::function<Tensor(const Shape& shape, Random& random)>;

Initialiser all_equal_to(float value);
/// Uniform in +-bound.
Initialiser uniform_within(float bound);
/// Normal, with a mean of 0.
Initialiser normal_with(float deviation);

/// A place in a model's tree of names, from which a module takes its tensors as it is built. The root decides where
/// they come from, so one constructor serves both a new model and a saved one:
///
///     Linear(Scope::random(seed) / "fc", 8, 2)    // draws "fc.weight" and "fc.bias"
///     Linear(Scope::saved(state) / "fc", 8, 2)    // finds them in `state`
class Scope {
 public:
  /// Each tensor's values depend on the seed and its name alone. Modules start in training mode.
  static Scope random(uint64_t seed, Backend& backend = cpu());
  /// Tensors that are on `backend` already are shared, not copied, so training changes them. One that is missing or has
  /// another shape is an InputError; spare ones are ignored. Modules start in evaluation mode.
  static Scope saved(NamedTensors state, Backend& backend = cpu());

  Scope operator/(const std::string& name) const;
  Scope operator/(size_t position) const { return *this / std::to_string(position); }

  /// A tensor that is learned.
  Tensor parameter(const std::string& name, const Shape& shape, const Initialiser& initialiser) const;
  /// A tensor that is saved with the model but gets no gradient.
  Tensor buffer(const std::string& name, const Shape& shape, const Initialiser& initialiser) const;
  /// For what a module draws as it runs. It depends on the root's seed and this scope's name.
  uint64_t seed() const;

 private:
  friend class Module;
  struct Branch;

  explicit Scope(std::shared_ptr<Branch> branch) : branch_(std::move(branch)) {}

  Tensor first_values(const std::string& name, const Shape& shape, const Initialiser& initialiser) const;

  std::shared_ptr<Branch> branch_;
};

/// A layer or a whole model: all the tensors made in and under one scope. Like a tensor it is a handle, so its copies
/// share them. Derive from it, build the parts from the scope, and write an operator():
///
///     struct Perceptron : Module {
///       explicit Perceptron(const Scope& scope) : Module(scope), in(scope / "in", 8, 32), out(scope / "out", 32, 2) {}
///       Tensor operator()(const Tensor& x) const { return out(relu(in(x))); }
///       Linear in, out;
///     };
class Module {
 public:
  explicit Module(Scope scope) : scope_(std::move(scope)) {}

  /// What an optimiser updates, under names such as "in.weight".
  NamedTensors parameters() const;
  /// The parameters and buffers themselves, for saving.
  NamedTensors state() const;
  /// Overwrites the state in place, as assign_all does.
  void load(const NamedTensors& saved) const { assign_all(state(), saved); }

  /// For this module and all its parts. In training mode, batch norm uses and tracks each batch's statistics, and
  /// dropout drops.
  void set_training(bool training) const;
  bool training() const;

  Backend& backend() const;

 private:
  Scope scope_;
};

}  // namespace dren
