#pragma once

// Working with a model's or an optimiser's tensors by name.

#include <dren/engine/tensor.h>

#include <string>

namespace dren {

/// Throws InputError, naming the tensor, unless `state` has it with this shape and kind of element.
const Tensor& find_tensor(const NamedTensors& state, const std::string& name, const Shape& shape,
                          Element element = Element::number);

/// The same for a matrix of any shape that is not empty.
const Tensor& find_matrix(const NamedTensors& state, const std::string& name);

/// Every tensor in an array of its own.
NamedTensors copy_of(const NamedTensors& state);

/// Overwrites each of `targets` with its namesake in `sources`. If one is missing or has another shape, it throws
/// InputError and changes nothing.
void assign_all(const NamedTensors& targets, const NamedTensors& sources);

/// "weight" -> "prefix.weight".
NamedTensors with_prefix(const std::string& prefix, const NamedTensors& state);
/// "prefix.weight" -> "weight", leaving out the tensors under other names.
NamedTensors without_prefix(const std::string& prefix, const NamedTensors& state);

/// From PyTorch's layouts to ours: a convolution's weights from out x in x size x size to size x size x in x out, and a
/// linear layer's from out x in to in x out. A matrix is a linear layer's if it has a bias beside it, as a Linear's
/// must and an Embedding's cannot. Other tensors are shared as they are. Move `state` in, and each array is freed as
/// soon as it has been converted.
NamedTensors from_pytorch(NamedTensors state);

}  // namespace dren
