#pragma once

#include <dren/engine/progress.h>
#include <dren/engine/tensor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace dren {

/// The file that `source` stands for: itself, the weights in a model's folder, or, for a Hugging Face model such as
/// "timm/resnet18.tv_in1k", a copy in dren's cache or Hugging Face's, which is downloaded if need be. Pinned models are
/// checked against their SHA-256. It honours the variables of Hugging Face's client: see docs/weights.md.
std::filesystem::path find_weights(const std::string& source, const Progress& progress = {});

/// The backbone whose trunk a checkpoint holds: "resnet" and a depth of 18, 34, 50, 101 or 152, "dinov2-small" or
/// "dinov2-base". Throws InputError, saying what the file holds, if it is none of them.
std::string backbone_in(const std::filesystem::path& path);

/// The trunk from any checkpoint, still in PyTorch's layouts. A ResNet's comes under torchvision's names, and a
/// vision transformer's under timm's:
///
///     const auto weights = read_trunk(find_weights("timm/resnet18.tv_in1k"), "resnet18");
///     const ResNet trunk(Scope::saved(from_pytorch(weights)), ResNetLayout::resnet18());
///
/// Throws InputError unless backbone_in() gives `backbone`. The trunk's constructor then checks each tensor's shape.
NamedTensors read_trunk(const std::filesystem::path& path, std::string_view backbone);

}  // namespace dren
