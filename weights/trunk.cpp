// Finding a ResNet's trunk among a checkpoint's tensors, whoever named them.

#include <dren/data/io/files.h>
#include <dren/weights/formats.h>
#include <dren/weights/header.h>
#include <dren/weights/pretrained.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace dren {
namespace weights {
namespace {

/// timm's names are torchvision's; those of transformers are these.
constexpr auto renamings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"embedder.embedder.convolution.", "conv1."},
    {"embedder.embedder.normalization.", "bn1."},
    {"encoder.stages.0.layers.", "layer1."},
    {"encoder.stages.1.layers.", "layer2."},
    {"encoder.stages.2.layers.", "layer3."},
    {"encoder.stages.3.layers.", "layer4."},
    {".layer.0.convolution.", ".conv1."},
    {".layer.1.convolution.", ".conv2."},
    {".layer.2.convolution.", ".conv3."},
    {".layer.0.normalization.", ".bn1."},
    {".layer.1.normalization.", ".bn2."},
    {".layer.2.normalization.", ".bn3."},
    {".shortcut.convolution.", ".downsample.0."},
    {".shortcut.normalization.", ".downsample.1."},
});

StoredTensors under_torchvision_names(const StoredTensors& tensors) {
  StoredTensors renamed;
  for (const auto& [original, tensor] : tensors) {
    std::string name = original;
    for (const auto& [from, to] : renamings) {
      if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
    }
    if (!name.ends_with("num_batches_tracked")) renamed[name] = tensor;
  }
  return renamed;
}

/// What stands before the trunk's names: nothing, "module.", "state_dict.backbone." and so on.
std::string find_prefix(const StoredTensors& tensors) {
  constexpr std::string_view landmark = "layer1.0.conv1.weight";
  require(!tensors.empty(), "it holds no tensors");
  std::vector<std::string> prefixes;
  for (const auto& [name, tensor] : tensors) {
    if (name.ends_with(landmark)) prefixes.push_back(name.substr(0, name.size() - landmark.size()));
  }
  require(!prefixes.empty(), "it holds no ResNet: none of its tensors, such as ", printable(tensors.begin()->first),
          ", is the ", landmark, " of one");
  if (prefixes.size() == 1) return prefixes[0];

  // Training scripts often save a running average beside the model itself, which goes under one of these keys.
  const auto is_the_model = [](const std::string& prefix) {
    return prefix.starts_with("state_dict.") || prefix.starts_with("model_state_dict.") || prefix.starts_with("model.");
  };
  require(std::ranges::count_if(prefixes, is_the_model) == 1, "it holds several ResNets, under \"",
          printable(prefixes[0]), "\" and \"", printable(prefixes[1]), "\"; save the one you want by itself");
  return *std::ranges::find_if(prefixes, is_the_model);
}

/// Leaves out the classifier, the optimiser's state and whatever else was saved.
StoredTensors trunk_under(const std::string& prefix, const StoredTensors& tensors) {
  StoredTensors trunk;
  for (const auto& [name, tensor] : tensors) {
    for (const char* part : {"conv1.", "bn1.", "layer1.", "layer2.", "layer3.", "layer4."}) {
      if (name.starts_with(prefix + part)) trunk[name.substr(prefix.size())] = tensor;
    }
  }
  return trunk;
}

struct Architecture {
  std::array<int, 4> blocks = {};
  int convolutions = 2;  ///< In a block.

  bool operator==(const Architecture&) const = default;
};

constexpr auto architectures = std::to_array<std::pair<std::string_view, Architecture>>({
    {"resnet18", {{2, 2, 2, 2}, 2}},
    {"resnet34", {{3, 4, 6, 3}, 2}},
    {"resnet50", {{3, 4, 6, 3}, 3}},
    {"resnet101", {{3, 4, 23, 3}, 3}},
    {"resnet152", {{3, 8, 36, 3}, 3}},
});

std::string block_name(int stage, int block) { return text("layer", stage + 1, '.', block, '.'); }

bool has_any_under(const StoredTensors& trunk, const std::string& prefix) {
  const auto next = trunk.lower_bound(prefix);
  return next != trunk.end() && next->first.starts_with(prefix);
}

Architecture architecture_of(const StoredTensors& trunk) {
  Architecture found = {.convolutions = has_any_under(trunk, "layer1.0.conv3.") ? 3 : 2};
  for (int stage = 0; stage < 4; ++stage) {
    while (has_any_under(trunk, block_name(stage, found.blocks[stage]))) ++found.blocks[stage];
  }
  return found;
}

std::string name_of(const Architecture& architecture) {
  for (const auto& [name, known] : architectures) {
    if (known == architecture) return std::string(name);
  }
  const auto [a, b, c, d] = architecture.blocks;
  return text("ResNet with ", a, ", ", b, ", ", c, " and ", d, " blocks");
}

/// A tensor too many is as wrong as one too few: a variant such as SE-ResNet has all of the plain network's tensors.
void require_exactly(const Architecture& architecture, StoredTensors unclaimed) {
  const auto claim = [&](const std::string& name) {
    require(unclaimed.erase(name) == 1, "the tensor ", name, " is missing");
  };
  const auto claim_unit = [&](const std::string& convolution, const std::string& norm) {
    claim(convolution + ".weight");
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) claim(norm + part);
  };
  claim_unit("conv1", "bn1");
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0; block < architecture.blocks[stage]; ++block) {
      const std::string name = block_name(stage, block);
      for (int i = 1; i <= architecture.convolutions; ++i) claim_unit(text(name, "conv", i), text(name, "bn", i));
      const bool changes_shape = block == 0 && (stage > 0 || architecture.convolutions == 3);
      if (changes_shape) claim_unit(name + "downsample.0", name + "downsample.1");
    }
  }
  if (unclaimed.empty()) return;
  throw InputError(text("it holds a variant of ", name_of(architecture), ": the plain network has no tensor ",
                        printable(unclaimed.begin()->first)));
}

bool is_finite(const Tensor& tensor) {
  return tensor.element() == Element::number &&
         std::all_of(tensor.data(), tensor.data() + tensor.count(), [](float value) { return std::isfinite(value); });
}

NamedTensors parse_trunk(std::string_view bytes, std::string_view backbone) {
  const StoredTensors all = under_torchvision_names(list_checkpoint(bytes));
  const StoredTensors trunk = trunk_under(find_prefix(all), all);
  // A ResNet34 has every tensor of a ResNet18, in the same shape, so only a count of the blocks tells them apart.
  const Architecture architecture = architecture_of(trunk);
  require(name_of(architecture) == backbone, "it holds a ", name_of(architecture), ", but the backbone is ", backbone);
  require_exactly(architecture, trunk);
  NamedTensors tensors = load(trunk, bytes.size());
  for (const auto& [name, tensor] : tensors) {
    require(is_finite(tensor), "the tensor ", name, " holds values that are not finite real numbers");
  }
  return tensors;
}

}  // namespace
}  // namespace weights

NamedTensors read_trunk(const std::filesystem::path& path, std::string_view backbone) {
  return weights::parse_file(path, [&](std::string_view bytes) { return weights::parse_trunk(bytes, backbone); });
}

}  // namespace dren
