#pragma once

#include <dren/engine/progress.h>
#include <dren/engine/tensor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace dren {

/// The file that `source` stands for: itself, the weights in a model's folder, or, for a Hugging Face model such as
/// "timm/resnet18.tv_in1k", a copy in dren's cache or Hugging Face's, which is downloaded if need be. The default
/// weights are checked against their SHA-256. Honours HF_HOME, HF_HUB_CACHE, HF_ENDPOINT and HF_HUB_OFFLINE.
std::filesystem::path find_weights(const std::string& source, const Progress& progress = {});

/// A ResNet's trunk from any checkpoint, under torchvision's names and still in PyTorch's layouts:
///
///     const auto weights = read_trunk(find_weights("timm/resnet18.tv_in1k"), "resnet18");
///     const ResNet trunk(Scope::saved(from_pytorch(weights)), ResNetLayout::resnet18());
///
/// Throws InputError, saying what the file holds, unless its names are those of `backbone`: "resnet18" or "resnet50".
/// ResNet's constructor then checks each tensor's shape.
NamedTensors read_trunk(const std::filesystem::path& path, std::string_view backbone);

}  // namespace dren
