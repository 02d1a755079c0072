#include <dren/nn/module.h>

#include <map>
#include <optional>

namespace dren {
namespace {

/// Where a whole tree takes its tensors from.
struct Source {
  Backend* backend;
  uint64_t seed;
  std::optional<NamedTensors> saved;
};

/// FNV-1a. Unlike std::hash, it is the same under every standard library.
uint64_t hash_of(const std::string& name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
  return hash;
}

}  // namespace

struct Scope::Branch {
  std::shared_ptr<const Source> source;
  bool training = false;
  std::string prefix;  ///< From the root, such as "layer1.0.".
  NamedTensors tensors;
  std::map<std::string, std::shared_ptr<Branch>> children;

  NamedTensors all_tensors() const {
    NamedTensors all = tensors;
    for (const auto& [name, child] : children) all.merge(with_prefix(name, child->all_tensors()));
    return all;
  }

  void set_training(bool mode) {
    training = mode;
    for (const auto& [name, child] : children) child->set_training(mode);
  }
};

Initialiser all_equal_to(float value) {
  return [value](const Shape& shape, Random&) { return Tensor::full(shape, value); };
}

Initialiser uniform_within(float bound) {
  return [bound](const Shape& shape, Random& random) { return Tensor::uniform(shape, -bound, bound, random); };
}

Initialiser normal_with(float deviation) {
  return [deviation](const Shape& shape, Random& random) { return Tensor::normal(shape, deviation, random); };
}

Scope Scope::random(uint64_t seed, Backend& backend) {
  const auto source = std::make_shared<Source>(Source{&backend, seed, std::nullopt});
  return Scope(std::make_shared<Branch>(Branch{.source = source, .training = true}));
}

Scope Scope::saved(NamedTensors state, Backend& backend) {
  const auto source = std::make_shared<Source>(Source{&backend, 0, std::move(state)});
  return Scope(std::make_shared<Branch>(Branch{.source = source, .training = false}));
}

Scope Scope::operator/(const std::string& name) const {
  std::shared_ptr<Branch>& child = branch_->children[name];
  if (!child)
    child = std::make_shared<Branch>(Branch{branch_->source, branch_->training, branch_->prefix + name + "."});
  return Scope(child);
}

Tensor Scope::first_values(const std::string& name, const Shape& shape, const Initialiser& initialiser) const {
  const Source& source = *branch_->source;
  const std::string full_name = branch_->prefix + name;
  require(!branch_->tensors.contains(name), full_name, ": two tensors have this name; give each layer its own scope");
  if (source.saved) return find_tensor(*source.saved, full_name, shape).to(*source.backend);
  Random random({source.seed, hash_of(full_name)});
  return initialiser(shape, random).to(*source.backend);
}

Tensor Scope::parameter(const std::string& name, const Shape& shape, const Initialiser& initialiser) const {
  return branch_->tensors.emplace(name, first_values(name, shape, initialiser).as_parameter()).first->second;
}

Tensor Scope::buffer(const std::string& name, const Shape& shape, const Initialiser& initialiser) const {
  return branch_->tensors.emplace(name, first_values(name, shape, initialiser)).first->second;
}

uint64_t Scope::seed() const { return Random({branch_->source->seed, hash_of(branch_->prefix)}).bits(); }

NamedTensors Module::parameters() const {
  NamedTensors learned = state();
  std::erase_if(learned, [](const auto& entry) { return !entry.second.requires_grad(); });
  return learned;
}

NamedTensors Module::state() const { return scope_.branch_->all_tensors(); }

void Module::set_training(bool training) const { scope_.branch_->set_training(training); }

bool Module::training() const { return scope_.branch_->training; }

Backend& Module::backend() const { return *scope_.branch_->source->backend; }

}  // namespace dren
