#include <dren/weights/pretrained.h>
#include <dren/weights/safetensors.h>

#include "support/errors.h"
#include "support/memory.h"
#include "support/server.h"
#include "weights/samples.h"

#include <cmath>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

enum class Names { torchvision, transformers };

/// A ResNet's names, each with one number that tells it from the others.
NamedTensors resnet(const std::array<int, 4>& blocks, int convolutions, Names names = Names::torchvision,
                    const std::string& prefix = "") {
  NamedTensors tensors;
  const auto add = [&](const std::string& name) { tensors[prefix + name] = Tensor::full({1}, float(tensors.size())); };
  const auto add_unit = [&](std::string convolution, std::string norm, const std::string& in_transformers) {
    if (names == Names::transformers) {
      convolution = in_transformers + ".convolution";
      norm = in_transformers + ".normalization";
    }
    add(convolution + ".weight");
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) add(norm + part);
  };
  add_unit("conv1", "bn1", "embedder.embedder");
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0; block < blocks[stage]; ++block) {
      const std::string ours = text("layer", stage + 1, '.', block),
                        theirs = text("encoder.stages.", stage, ".layers.", block);
      for (int i = 1; i <= convolutions; ++i) {
        add_unit(text(ours, ".conv", i), text(ours, ".bn", i), text(theirs, ".layer.", i - 1));
      }
      if (block > 0 || (stage == 0 && convolutions == 2)) continue;
      add_unit(ours + ".downsample.0", ours + ".downsample.1", theirs + ".shortcut");
    }
  }
  return tensors;
}

NamedTensors resnet18(const std::string& prefix = "") { return resnet({2, 2, 2, 2}, 2, Names::torchvision, prefix); }

std::map<std::string, float> numbers(const NamedTensors& tensors) {
  std::map<std::string, float> result;
  for (const auto& [name, tensor] : tensors) result[name] = tensor.item();
  return result;
}

NamedTensors joined(NamedTensors first, NamedTensors second) {
  second.merge(first);
  return second;
}

NamedTensors trunk_of(const NamedTensors& tensors, std::string_view backbone = "resnet18") {
  const TemporaryFolder folder;
  write_safetensors(folder / "weights", tensors);
  return read_trunk(folder / "weights", backbone);
}

TEST(Trunk, IsFoundUnderAnyPrefixAmongOtherTensors) {
  for (const std::string prefix : {"", "module.", "_orig_mod.", "state_dict.module.backbone."}) {
    const NamedTensors others = {{prefix + "fc.weight", Tensor::zeros({1})},
                                 {prefix + "bn1.num_batches_tracked", Tensor::from_indices({5}, {})},
                                 {"optimizer.state.0.exp_avg", Tensor::zeros({1})}};
    EXPECT_EQ(numbers(trunk_of(joined(resnet18(prefix), others))), numbers(resnet18())) << prefix;
  }
}

TEST(Trunk, IsFoundUnderTheNamesOfTransformers) {
  EXPECT_EQ(numbers(trunk_of(resnet({2, 2, 2, 2}, 2, Names::transformers))), numbers(resnet18()));
  EXPECT_EQ(numbers(trunk_of(resnet({3, 4, 6, 3}, 3, Names::transformers, "resnet."), "resnet50")),
            numbers(resnet({3, 4, 6, 3}, 3)));
}

TEST(Trunk, IsTheModelItselfAndNeverAGuess) {
  const NamedTensors average =
      joined(resnet18("state_dict_ema."), {{"state_dict_ema.conv1.weight", Tensor::full({1}, -1)}});
  EXPECT_EQ(numbers(trunk_of(joined(average, resnet18("state_dict.")))), numbers(resnet18()));
  EXPECT_REFUSED(trunk_of(joined(resnet18("left."), resnet18("right."))), "several trunks");
}

TEST(Trunk, OfASelfSupervisedPairIsTheOneThatIsUsedAfterwards) {
  for (const auto& [used, other] : {std::pair{"teacher.backbone.", "student.module.backbone."},
                                    {"state_dict.module.encoder_q.", "state_dict.module.encoder_k."}}) {
    const NamedTensors unused = joined(resnet18(other), {{text(other, "conv1.weight"), Tensor::full({1}, -1)}});
    EXPECT_EQ(numbers(trunk_of(joined(resnet18(used), unused))), numbers(resnet18())) << used;
  }
}

TEST(Trunk, IsFoundInASequential) {
  const std::map<std::string, int> children = {{"conv1", 0},  {"bn1", 1},    {"layer1", 4},
                                               {"layer2", 5}, {"layer3", 6}, {"layer4", 7}};
  const NamedTensors plain = resnet({3, 4, 6, 3}, 3);
  for (const std::string prefix : {"", "backbone.", "model.0."}) {
    NamedTensors saved = {{prefix + "9.weight", Tensor::zeros({1})}, {"model.1.4.weight", Tensor::zeros({1})}};
    for (const auto& [name, tensor] : plain) {
      const size_t dot = name.find('.');
      saved[text(prefix, children.at(name.substr(0, dot)), name.substr(dot))] = tensor;
    }
    EXPECT_EQ(numbers(trunk_of(saved, "resnet50")), numbers(plain)) << prefix;
  }
}

/// DINOv2's names in timm. Only the patch embedding has its true shape.
NamedTensors dinov2(const Shape& patch_embedding = {384, 3, 14, 14}) {
  NamedTensors tensors = {{"patch_embed.proj.weight", Tensor::zeros(patch_embedding)}};
  for (const char* name : {"cls_token", "pos_embed", "patch_embed.proj.bias", "norm.weight", "norm.bias"}) {
    tensors[name] = Tensor::zeros({1});
  }
  for (int block = 0; block < 12; ++block) {
    for (const char* layer : {"norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2"}) {
      for (const char* part : {".weight", ".bias"})
        tensors[text("blocks.", block, '.', layer, part)] = Tensor::zeros({1});
    }
    for (const char* scale : {".ls1.gamma", ".ls2.gamma"}) tensors[text("blocks.", block, scale)] = Tensor::zeros({1});
  }
  return tensors;
}

TEST(Trunk, OfDinov2KeepsItsRegistersAndIsToldFromOtherTransformers) {
  const Tensor one = Tensor::zeros({1});
  const NamedTensors found =
      trunk_of(joined(dinov2(), {{"register_tokens", one}, {"mask_token", one}}), "dinov2-small");
  EXPECT_TRUE(found.contains("reg_token"));
  EXPECT_EQ(found.size(), dinov2().size() + 1);
  EXPECT_REFUSED(trunk_of(dinov2({768, 3, 14, 14}), "dinov2-small"), "it holds a dinov2-base");
  EXPECT_REFUSED(trunk_of(dinov2({384, 3, 16, 16}), "dinov2-small"), "neither DINOv2-small nor");
  EXPECT_REFUSED(trunk_of(joined(dinov2(), {{"norm_pre.bias", one}}), "dinov2-small"), "no tensor norm_pre.bias");
}

TEST(Trunk, NamesItsBackbone) {
  const TemporaryFolder folder;
  for (const auto& [name, tensors] : std::map<std::string, NamedTensors>{{"resnet18", resnet18()},
                                                                         {"resnet34", resnet({3, 4, 6, 3}, 2)},
                                                                         {"resnet50", resnet({3, 4, 6, 3}, 3)},
                                                                         {"resnet101", resnet({3, 4, 23, 3}, 3)},
                                                                         {"resnet152", resnet({3, 8, 36, 3}, 3)}}) {
    write_safetensors(folder / "weights", tensors);
    EXPECT_EQ(backbone_in(folder / "weights"), name);
    EXPECT_EQ(numbers(read_trunk(folder / "weights", name)), numbers(tensors));
  }
  write_safetensors(folder / "weights", resnet({2, 2, 2, 2}, 3));
  EXPECT_REFUSED(backbone_in(folder / "weights"), "a ResNet with 2, 2, 2 and 2 blocks");
}

TEST(Trunk, WithAPlainResNetsTensorsIsRefusedIfItsConfigurationNamesAVariant) {
  const TemporaryFolder folder;
  write_safetensors(folder / "model.safetensors", resnet18());
  const auto backbone_with = [&](const std::string& config) {
    folder.write("config.json", config);
    return backbone_in(find_weights(folder.path()));
  };
  EXPECT_REFUSED(backbone_with(R"({"architecture": "resnetblur18", "cfg": {"a": [1]}})"), "resnetblur18");
  EXPECT_REFUSED(backbone_with(R"({"model_type": "resnet", "downsample_in_bottleneck": true})"), "downsample_in");
  for (const char* plain :
       {R"({"architecture": "resnet18"})", R"({"architecture": "ssl_resnet18"})", R"({"architecture": "resnet"})",
        R"({"model_type": "resnet", "hidden_act": "relu"})", R"({"architecture": 7})", "[oops"}) {
    EXPECT_EQ(backbone_with(plain), "resnet18") << plain;
  }
}

TEST(Trunk, OfAnotherNetworkIsRefusedSayingWhich) {
  EXPECT_REFUSED(trunk_of(resnet18(), "resnet50"), "weights: it holds a resnet18, but the backbone is resnet50");
  EXPECT_REFUSED(trunk_of(resnet({3, 4, 6, 3}, 3)), "it holds a resnet50");
  EXPECT_REFUSED(trunk_of(resnet({3, 4, 6, 3}, 2)), "it holds a resnet34");
  EXPECT_REFUSED(trunk_of(resnet({3, 4, 23, 3}, 3), "resnet50"), "it holds a resnet101");
  EXPECT_REFUSED(trunk_of(joined(resnet18(), {{"layer1.0.se.fc1.weight", Tensor::zeros({1})}})),
                 "a variant of resnet18");
  EXPECT_REFUSED(trunk_of({{"features.0.weight", Tensor::zeros({1})}}), "it holds no ResNet");
}

TEST(Trunk, WithATensorMissingOrNotFiniteIsRefused) {
  NamedTensors tensors = resnet18();
  tensors.erase("layer3.1.bn2.running_var");
  EXPECT_REFUSED(trunk_of(tensors), "layer3.1.bn2.running_var is missing");
  EXPECT_REFUSED(trunk_of(joined(resnet18(), {{"bn1.bias", Tensor::full({1}, NAN)}})),
                 "bn1.bias holds values that are not finite");
}

/// A hub that serves `files`, and empty caches.
class Hub : public ::testing::Test {
 protected:
  static constexpr const char* pinned = "timm/resnet18.tv_in1k";

  fs::path put_in_hugging_face_cache(const std::string& hub, const std::string& model, const std::string& bytes) const {
    const std::string revision(40, 'a'), root = hub + "/models--" + model;
    folder.write(root + "/refs/main", revision);
    return folder.write(root + "/snapshots/" + revision + "/model.safetensors", bytes);
  }

  std::string weights = safetensors_file(R"({"a":{"dtype":"F32","shape":[6],"data_offsets":[0,24]}})", zero_to_five());
  std::map<std::string, std::string> files;
  TemporaryFolder folder;
  Server server{[this](const Request& request) {
    return files.contains(request.path) ? Reply::with(files[request.path], request) : Reply{404};
  }};
  ScopedVariable endpoint{"HF_ENDPOINT", server.url() + "/"}, cache{"XDG_CACHE_HOME", folder.path()};
  ScopedVariable home{"HF_HOME", ""}, hub_cache{"HF_HUB_CACHE", ""}, online{"HF_HUB_OFFLINE", ""};
  ScopedVariable old_hub_cache{"HUGGINGFACE_HUB_CACHE", ""}, old_online{"TRANSFORMERS_OFFLINE", ""};
};

TEST_F(Hub, ModelsAreDownloadedOnceIntoOurOwnCache) {
  files["/me/net/resolve/main/model.safetensors"] = weights;
  EXPECT_EQ(find_weights("me/net"), folder / "dren/weights/me/net.safetensors");
  EXPECT_EQ(read_file(find_weights("me/net")), weights);
  EXPECT_EQ(server.requests().size(), 2);  // The configuration and the weights.
  EXPECT_FALSE(fs::exists(folder / "huggingface"));

  folder.write("dren/weights/me/net.safetensors", weights.substr(0, 30));
  EXPECT_EQ(read_file(find_weights("me/net")), weights);
}

TEST_F(Hub, OlderModelsComeAsPyTorchFiles) {
  files["/me/old/resolve/main/pytorch_model.bin"] = pytorch_zip("}");
  EXPECT_EQ(read_file(find_weights("me/old")), pytorch_zip("}"));
  EXPECT_REFUSED(find_weights("me/absent"), "no such file, nor such a public model");
}

TEST_F(Hub, WrongBytesNeverBecomeTheWeights) {
  files["/me/page/resolve/main/model.safetensors"] = "<html>Please log in to the hotel's network</html>";
  files["/me/short/resolve/main/model.safetensors"] = weights.substr(0, weights.size() - 1);
  files[text('/', pinned, "/resolve/main/model.safetensors")] = weights;
  EXPECT_FAILS(find_weights("me/page"), "HTML");
  EXPECT_FAILS(find_weights("me/short"), "cut off");
  EXPECT_FAILS(find_weights(pinned), "its SHA-256 is");
  EXPECT_TRUE(fs::is_empty(folder / "dren/weights/me") && fs::is_empty(folder / "dren/weights/timm"));
}

TEST_F(Hub, HuggingFacesCacheIsReadWhereItsVariablesPutIt) {
  const ScopedVariable offline("HF_HUB_OFFLINE", "True");
  EXPECT_REFUSED(find_weights("me/net"), "HF_HUB_OFFLINE");
  const fs::path usual = put_in_hugging_face_cache("huggingface/hub", "me--net", weights);
  const fs::path under_home = put_in_hugging_face_cache("home/hub", "me--net", weights);
  const fs::path direct = put_in_hugging_face_cache("direct", "me--net", weights);
  EXPECT_EQ(find_weights("me/net"), usual);
  const ScopedVariable user("HOME", folder.path()), other_home("HF_HOME", "~/home");
  EXPECT_EQ(find_weights("me/net"), under_home);
  const fs::path by_old_name = put_in_hugging_face_cache("old", "me--net", weights);
  const ScopedVariable old_cache("HUGGINGFACE_HUB_CACHE", "~/old");
  EXPECT_EQ(find_weights("me/net"), by_old_name);
  const ScopedVariable other_cache("HF_HUB_CACHE", folder / "direct");
  EXPECT_EQ(find_weights("me/net"), direct);
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(Hub, ACachedCopyOfPinnedWeightsMustHaveTheirHash) {
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  const fs::path theirs = put_in_hugging_face_cache("huggingface/hub", "timm--resnet18.tv_in1k", weights);
  std::string notes;
  EXPECT_REFUSED(find_weights(pinned, {.on_note = [&](std::string_view line) { notes += line; }}), "no copy");
  EXPECT_THAT(notes, HasSubstr("not the pinned one"));
  EXPECT_TRUE(fs::exists(theirs));
}

TEST_F(Hub, TheOfflineSwitchOfTransformersCounts) {
  const ScopedVariable offline("TRANSFORMERS_OFFLINE", "1");
  EXPECT_REFUSED(find_weights("me/net"), "forbids a download");
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(Hub, PinnedWeightsAreLookedForUnderTheirHash) {
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  const fs::path blob =
      "huggingface/hub/models--timm--resnet18.tv_in1k/blobs/"
      "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81";
  folder.write(blob, weights);
  std::string notes;
  EXPECT_REFUSED(find_weights(pinned, {.on_note = [&](std::string_view line) { notes += line; }}), "no copy");
  EXPECT_THAT(notes, HasSubstr(blob.string()));
  if (!fs::exists(pretrained_path("resnet18.tv_in1k"))) GTEST_SKIP() << "the real weights are absent";
  folder.write(blob, read_file(pretrained_path("resnet18.tv_in1k")));
  EXPECT_EQ(find_weights(pinned), folder / blob);
}

TEST_F(Hub, PinnedWeightsComeFromTheirCommitOnceTheMainBranchHasMoved) {
  const std::string commit = text('/', pinned, "/resolve/bbd144b3e5565108aad885f145491d11bc6ce807/model.safetensors");
  files[text('/', pinned, "/resolve/main/model.safetensors")] = weights;
  EXPECT_FAILS(find_weights(pinned), "its SHA-256 is");
  EXPECT_EQ(server.requests().back().path, commit);
  if (!fs::exists(pretrained_path("resnet18.tv_in1k"))) GTEST_SKIP() << "the real weights are absent";
  files[commit] = read_file(pretrained_path("resnet18.tv_in1k"));
  EXPECT_EQ(backbone_in(find_weights(pinned)), "resnet18");
}

TEST_F(Hub, AModelsConfigurationComesWithIt) {
  write_safetensors(folder / "source", resnet18());
  files["/me/blur/resolve/main/model.safetensors"] = read_file(folder / "source");
  files["/me/blur/resolve/main/config.json"] = R"({"architecture": "resnetblur18"})";
  EXPECT_REFUSED(backbone_in(find_weights("me/blur")), "resnetblur18");
}

TEST_F(Hub, RunningOutOfMemoryDeletesNoWeights) {
  constexpr int64_t size = int64_t{1} << 30;
  const std::string header =
      safetensors_file(text(R"({"a":{"dtype":"U8","shape":[)", size, R"(],"data_offsets":[0,)", size, "]}}"), "");
  const fs::path own = folder.write("dren/weights/me/net.safetensors", header);
  fs::resize_file(own, header.size() + size);
  const MemoryLimit limit(size / 4);
  if (!limit.works()) GTEST_SKIP() << "a sanitizer would end the process";
  EXPECT_ANY_THROW(find_weights("me/net"));
  EXPECT_TRUE(fs::exists(own));
}

TEST_F(Hub, PathsStayOnThisMachine) {
  const fs::path file = folder.write("clone/model.safetensors", weights);
  EXPECT_EQ(find_weights(file), file);
  EXPECT_EQ(find_weights(folder / "clone"), file);
  for (const char* mistyped : {"absent/resnet.pth", "tests/absent", "../absent", "absent/..", "a/b/c", "resnet18"}) {
    EXPECT_REFUSED(find_weights(mistyped), "No such file");
  }
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(Hub, PretrainedWeightsHaveTheirPinnedHashes) {
  for (const std::string name : {"resnet18.tv_in1k", "resnet18.a1_in1k", "resnet50.tv_in1k", "resnet50.a1_in1k"}) {
    if (!fs::exists(pretrained_path(name))) GTEST_SKIP() << pretrained_path(name) << " is absent";
    files = {{"/timm/" + name + "/resolve/main/model.safetensors", read_file(pretrained_path(name))}};
    const NamedTensors trunk = read_trunk(find_weights("timm/" + name), name.substr(0, 8));
    EXPECT_EQ(trunk.size(), name.starts_with("resnet18") ? 100 : 265);
    EXPECT_EQ(trunk.at("conv1.weight").shape(), Shape({64, 3, 7, 7}));
  }
}

}  // namespace
}  // namespace dren::testing
