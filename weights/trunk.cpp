// Finding a trunk among a checkpoint's tensors, whoever named them.

#include <dren/engine/ops.h>
#include <dren/weights/formats.h>
#include <dren/weights/pretrained.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

namespace dren {
namespace weights {
namespace {

using Json = nlohmann::json;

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

/// A tensor too many is as wrong as one too few: a variant such as SE-ResNet has all of the plain network's tensors.
void require_exactly(std::string_view backbone, const std::vector<std::string>& names, StoredTensors unclaimed) {
  for (const std::string& name : names) require(unclaimed.erase(name) == 1, "the tensor ", name, " is missing");
  if (unclaimed.empty()) return;
  throw InputError(text("it holds a variant of ", backbone, ": the plain network has no tensor ",
                        printable(unclaimed.begin()->first)));
}

/// Some variants have the plain network's tensors and compute something else, which only the configuration tells.
void require_usual(std::string_view backbone, const Json& usual, const Json& config) {
  for (const auto& [key, value] : usual.items()) {
    require(config.value(key, value) == value, "its config.json changes ", key, ", so it has the tensors of ", backbone,
            " but other layers");
  }
}

std::vector<std::string> tensors_of(const Architecture& architecture) {
  std::vector<std::string> names;
  const auto add_unit = [&](const std::string& convolution, const std::string& norm) {
    names.push_back(convolution + ".weight");
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) names.push_back(norm + part);
  };
  add_unit("conv1", "bn1");
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0; block < architecture.blocks[stage]; ++block) {
      const std::string name = block_name(stage, block);
      for (int i = 1; i <= architecture.convolutions; ++i) add_unit(text(name, "conv", i), text(name, "bn", i));
      const bool changes_shape = block == 0 && (stage > 0 || architecture.convolutions == 3);
      if (changes_shape) add_unit(name + "downsample.0", name + "downsample.1");
    }
  }
  return names;
}

/// A ResNet34 has every tensor of a ResNet18, in the same shape, so only a count of the blocks tells them apart.
std::string identify_resnet(const StoredTensors& trunk, const Json& config) {
  const Architecture architecture = architecture_of(trunk);
  const auto known = std::ranges::find(architectures, architecture, [](const auto& row) { return row.second; });
  const auto [a, b, c, d] = architecture.blocks;
  require(known != architectures.end(), "it holds a ResNet with ", a, ", ", b, ", ", c, " and ", d,
          " blocks, which is none of ResNet18, 34, 50, 101 and 152");
  const std::string backbone(known->first);
  require_exactly(backbone, tensors_of(architecture), trunk);

  // timm names a variant: "tv_resnet50" is plain, and "resnetblur50" is not. transformers has switches.
  const std::string name = config.value("architecture", Json()).dump();
  const size_t at = name.find("resnet");
  const size_t after = at == std::string::npos ? at : name.find_first_not_of("0123456789", at + 6);
  require(after == std::string::npos || std::isalpha(static_cast<unsigned char>(name[after])) == 0,
          "its config.json says that it is a ", printable(name), ", which has the tensors of ", backbone,
          " but other layers");
  const Json usual = {
      {"downsample_in_bottleneck", false}, {"downsample_in_first_stage", false}, {"hidden_act", "relu"}};
  if (config.value("model_type", Json()) == "resnet") require_usual(backbone, usual, config);
  return backbone;
}

constexpr int dinov2_blocks = 12;

/// transformers keeps the layers for queries, keys and values apart, where timm has one.
bool has_separate_queries(const auto& trunk) { return trunk.contains("blocks.0.attn.q.weight"); }

std::string identify_dinov2(const StoredTensors& trunk, const Json& config) {
  const auto patches = trunk.find("patch_embed.proj.weight");
  const Shape shape = patches != trunk.end() ? patches->second.shape : Shape();
  require(shape == Shape{384, 3, 14, 14} || shape == Shape{768, 3, 14, 14},
          "it holds a vision transformer whose patch embedding has the shape ", shape,
          ", which is neither DINOv2-small nor DINOv2-base");
  const std::string backbone = shape[0] == 384 ? "dinov2-small" : "dinov2-base";

  std::vector<std::string> names = {"cls_token", "pos_embed"};
  if (trunk.contains("reg_token")) names.emplace_back("reg_token");
  const auto add_layers = [&](const std::string& prefix, const std::vector<std::string>& layers) {
    for (const std::string& layer : layers)
      names.insert(names.end(), {text(prefix, layer, ".weight"), text(prefix, layer, ".bias")});
  };
  add_layers("", {"patch_embed.proj", "norm"});
  for (int block = 0; block < dinov2_blocks; ++block) {
    const std::string name = text("blocks.", block, '.');
    add_layers(name, {"norm1", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2"});
    has_separate_queries(trunk) ? add_layers(name, {"attn.q", "attn.k", "attn.v"}) : add_layers(name, {"attn.qkv"});
    names.insert(names.end(), {name + "ls1.gamma", name + "ls2.gamma"});
  }
  require_exactly(backbone, names, trunk);
  require_usual(backbone, {{"hidden_act", "gelu"}, {"layer_norm_eps", 1e-6}, {"num_attention_heads", shape[0] / 64}},
                config);
  return backbone;
}

/// Brings what transformers saved to timm's form, and notes the one case in which it resamples positions another way.
void finish_dinov2(NamedTensors& trunk) {
  if (!has_separate_queries(trunk)) return;
  for (int block = 0; block < dinov2_blocks; ++block) {
    for (const char* part : {".weight", ".bias"}) {
      const auto take = [&](char layer) {
        return trunk.extract(text("blocks.", block, ".attn.", layer, part)).mapped();
      };
      trunk[text("blocks.", block, ".attn.qkv", part)] = concatenate({take('q'), take('k'), take('v')}, 0);
    }
  }
  if (!trunk.contains("reg_token")) trunk["no_antialias"] = Tensor::full({1}, 1);
}

/// Networks that differ only in size.
struct Family {
  /// How the names of the trunk's tensors begin. The classifier, the optimiser's state and the rest are left out.
  std::vector<std::string_view> parts;
  /// Gives the backbone's name, or throws InputError. `config` is the model's config.json, or an empty object.
  std::string (*identify)(const StoredTensors& trunk, const Json& config);
  /// Does to the loaded tensors whatever renaming cannot. May be null.
  void (*finish)(NamedTensors& trunk) = nullptr;
};

/// One library's names for a family's tensors.
struct Naming {
  const Family* family;
  std::string_view landmark;  ///< A name that gives it away. What stands before it is the prefix of the whole trunk.
  /// Applied in turn, once the prefix is off. Those that begin with a dot match anywhere, and the others at the start.
  std::vector<std::pair<std::string_view, std::string_view>> renamings;
};

const Family resnet = {{"conv1.", "bn1.", "layer1.", "layer2.", "layer3.", "layer4."}, identify_resnet};
const Family dinov2 = {{"cls_token", "reg_token", "dist_token", "pos_embed", "patch_embed.", "blocks.", "norm"},
                       identify_dinov2,
                       finish_dinov2};

/// The first whose landmark is found applies.
const std::vector<Naming> namings = {
    // torchvision and timm.
    {&resnet, "layer1.0.conv1.weight", {}},
    // transformers.
    {&resnet,
     "encoder.stages.0.layers.0.layer.0.convolution.weight",
     {{"embedder.embedder.convolution.", "conv1."},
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
      {".shortcut.normalization.", ".downsample.1."}}},
    // torchvision's children in an nn.Sequential, as fastai and RadImageNet save them.
    {&resnet,
     "4.0.conv1.weight",
     {{"0.", "conv1."}, {"1.", "bn1."}, {"4.", "layer1."}, {"5.", "layer2."}, {"6.", "layer3."}, {"7.", "layer4."}}},
    // timm, and the authors' own code.
    {&dinov2, "blocks.0.attn.qkv.weight", {{"register_tokens", "reg_token"}}},
    // transformers, in its files and then in the memory of its newer versions.
    {&dinov2,
     "encoder.layer.0.layer_scale1.lambda1",
     {{"embeddings.cls_token", "cls_token"},
      {"embeddings.register_tokens", "reg_token"},
      {"embeddings.position_embeddings", "pos_embed"},
      {"embeddings.patch_embeddings.projection.", "patch_embed.proj."},
      {"encoder.layer.", "blocks."},
      {"layernorm.", "norm."},
      {".layer_scale1.lambda1", ".ls1.gamma"},
      {".layer_scale2.lambda1", ".ls2.gamma"},
      {".attention.attention.query.", ".attn.q."},
      {".attention.attention.key.", ".attn.k."},
      {".attention.attention.value.", ".attn.v."},
      {".attention.output.dense.", ".attn.proj."},
      {".attention.q_proj.", ".attn.q."},
      {".attention.k_proj.", ".attn.k."},
      {".attention.v_proj.", ".attn.v."},
      {".attention.o_proj.", ".attn.proj."}}},
};

/// Chooses among the trunks of one checkpoint, by their prefixes.
std::string preferred(std::vector<std::string> prefixes) {
  const auto prefer = [&](const auto& wanted) {
    if (std::ranges::any_of(prefixes, wanted)) std::erase_if(prefixes, std::not_fn(wanted));
  };
  // Training scripts often save a running average beside the model itself, which goes under one of these keys.
  prefer([](const std::string& prefix) {
    return prefix.starts_with("state_dict.") || prefix.starts_with("model_state_dict.") || prefix.starts_with("model.");
  });
  // Self-supervised methods train two networks, and use this one afterwards: DINO, MoCo, and MoCo v3.
  for (const char* key : {".teacher.", ".encoder_q.", ".base_encoder."}) {
    prefer([&](const std::string& prefix) { return ('.' + prefix).find(key) != std::string::npos; });
  }
  if (prefixes.size() == 1) return prefixes[0];
  throw InputError(text("it holds several trunks, under \"", printable(prefixes[0]), "\" and \"",
                        printable(prefixes[1]), "\"; save the one you want by itself"));
}

StoredTensors renamed_trunk(const StoredTensors& tensors, const std::string& prefix, const Naming& naming) {
  StoredTensors trunk;
  for (const auto& [original, tensor] : tensors) {
    if (!original.starts_with(prefix) || original.ends_with("num_batches_tracked")) continue;
    std::string name = original.substr(prefix.size());
    for (const auto& [from, to] : naming.renamings) {
      const size_t at = name.find(from);
      if (at == 0 || (at != std::string::npos && from.starts_with('.'))) name.replace(at, from.size(), to);
    }
    if (std::ranges::any_of(naming.family->parts, [&](auto part) { return name.starts_with(part); })) {
      trunk[name] = tensor;
    }
  }
  return trunk;
}

Json read_config(const std::filesystem::path& weights) {
  const std::filesystem::path file = config_path(weights);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return Json::object();
  // Only its top level matters, and so nothing deeper is kept.
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) { return depth <= 1; };
  Json config = Json::parse(read_file(file, most_header_bytes), is_shallow, false);
  return config.is_object() ? std::move(config) : Json::object();
}

struct StoredTrunk {
  const Family* family;
  std::string backbone;
  StoredTensors tensors;
};

StoredTrunk find_trunk(std::string_view bytes, const Json& config) {
  const StoredTensors all = list_checkpoint(bytes);
  require(!all.empty(), "it holds no tensors");
  for (const Naming& naming : namings) {
    std::vector<std::string> prefixes;
    for (const auto& [name, tensor] : all) {
      if (name.ends_with(naming.landmark)) prefixes.push_back(name.substr(0, name.size() - naming.landmark.size()));
    }
    if (prefixes.empty()) continue;
    StoredTensors trunk = renamed_trunk(all, preferred(prefixes), naming);
    return {naming.family, naming.family->identify(trunk, config), std::move(trunk)};
  }
  throw InputError(text("it holds no ResNet or other trunk that dren knows; its tensors have names such as ",
                        printable(all.begin()->first)));
}

bool is_finite(const Tensor& tensor) {
  return tensor.element() == Element::number &&
         std::all_of(tensor.data(), tensor.data() + tensor.count(), [](float value) { return std::isfinite(value); });
}

}  // namespace
}  // namespace weights

std::string backbone_in(const std::filesystem::path& path) {
  return weights::parse_listing(
      path, [&](std::string_view bytes) { return weights::find_trunk(bytes, weights::read_config(path)).backbone; });
}

NamedTensors read_trunk(const std::filesystem::path& path, std::string_view backbone) {
  return weights::parse_file(path, [&](std::string_view bytes) {
    const weights::StoredTrunk trunk = weights::find_trunk(bytes, weights::read_config(path));
    require(trunk.backbone == backbone, "it holds a ", trunk.backbone, ", but the backbone is ", backbone);
    NamedTensors tensors = weights::load(trunk.tensors, bytes.size());
    for (const auto& [name, tensor] : tensors) {
      require(weights::is_finite(tensor), "the tensor ", name, " holds values that are not finite real numbers");
    }
    if (trunk.family->finish != nullptr) trunk.family->finish(tensors);
    return tensors;
  });
}

}  // namespace dren
