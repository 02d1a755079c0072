#include <dren/engine/ops.h>
#include <dren/nn/state.h>

namespace dren {

const Tensor& find_tensor(const NamedTensors& state, const std::string& name, const Shape& shape, Element element) {
  const auto found = state.find(name);
  require(found != state.end(), name, ": this tensor is missing");
  const Tensor& tensor = found->second;
  require(tensor.shape() == shape, name, ": the tensor has shape ", tensor.shape(), " where ", shape, " is needed");
  require(tensor.element() == element, name, ": the tensor holds ",
          element == Element::number ? "integers where real numbers" : "real numbers where integers", " are needed");
  return tensor;
}

const Tensor& find_matrix(const NamedTensors& state, const std::string& name) {
  const auto found = state.find(name);
  require(found != state.end() && found->second.rank() == 2 && found->second.count() > 0, name,
          ": the tensor is missing, empty or not a matrix");
  return found->second;
}

NamedTensors copy_of(const NamedTensors& state) {
  NamedTensors copy;
  for (const auto& [name, tensor] : state) copy[name] = tensor.clone();
  return copy;
}

void assign_all(const NamedTensors& targets, const NamedTensors& sources) {
  for (const auto& [name, target] : targets) find_tensor(sources, name, target.shape());
  for (const auto& [name, target] : targets) target.assign(sources.at(name));
}

NamedTensors with_prefix(const std::string& prefix, const NamedTensors& state) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : state) renamed[prefix + "." + name] = tensor;
  return renamed;
}

NamedTensors without_prefix(const std::string& prefix, const NamedTensors& state) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : state) {
    if (name.starts_with(prefix + ".")) renamed[name.substr(prefix.size() + 1)] = tensor;
  }
  return renamed;
}

NamedTensors from_pytorch(NamedTensors state) {
  for (auto& [name, tensor] : state) {
    if (!name.ends_with("weight")) continue;
    if (tensor.rank() == 4) tensor = permute(tensor, {2, 3, 1, 0});
    const std::string layer = name.substr(0, name.rfind("weight"));
    if (tensor.rank() == 2 && state.contains(layer + "bias")) tensor = transpose(tensor);
  }
  return state;
}

}  // namespace dren
