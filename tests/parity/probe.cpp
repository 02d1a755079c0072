// Computes with the library what the Python tests compute with PyTorch and scikit-learn.
//
//     parity_probe trunk|finetune|tsne INPUT OUTPUT
//
// Both files are safetensors. The input's metadata names the weights.

#include <dren/engine/ops.h>
#include <dren/nn/losses.h>
#include <dren/nn/neighbours/tsne.h>
#include <dren/nn/optimisers.h>
#include <dren/nn/resnet.h>
#include <dren/nn/vit.h>
#include <dren/weights/pretrained.h>
#include <dren/weights/safetensors.h>

#include <iostream>

namespace dren {
namespace {

std::unique_ptr<Trunk> pretrained_trunk(const Metadata& metadata) {
  const std::string backbone = backbone_in(metadata.at("weights"));
  const NamedTensors state = from_pytorch(read_trunk(metadata.at("weights"), backbone));
  if (backbone.starts_with("resnet"))
    return std::make_unique<ResNet>(Scope::saved(state), ResNetLayout::named(backbone));
  return std::make_unique<VisionTransformer>(Scope::saved(state), VitLayout::of(state));
}

NamedTensors trunk_maps(const TensorFile& input) {
  const NoGrad no_grad;
  const auto pretrained = pretrained_trunk(input.metadata);
  const auto& trunk = dynamic_cast<const ResNet&>(*pretrained);
  const Tensor& images = input.tensors.at("images");
  const FrozenNetwork frozen = trunk.freeze(images.size(1), images.size(2));
  return {{"autograd", trunk(images)},
          {"exact", PreparedNetwork(frozen, cpu(), Precision::exact)(images).front()},
          {"fast", PreparedNetwork(frozen, cpu(), Precision::fast)(images).front()}};
}

/// For each of three steps: the state that it starts from, its loss and its gradients. Then the final state.
NamedTensors finetuning_steps(const TensorFile& input) {
  const auto trunk = pretrained_trunk(input.metadata);
  trunk->set_training(true);
  const Tensor& labels = input.tensors.at("labels");
  const Linear classifier(Scope::saved(from_pytorch(input.tensors)) / "fc", input.tensors.at("fc.weight").size(1),
                          input.tensors.at("fc.bias").size(0));
  NamedTensors parameters = trunk->parameters();
  parameters.merge(with_prefix("fc", classifier.parameters()));
  Adam adam(parameters, 1e-4F);

  NamedTensors results;
  for (int step = 0; step < 3; ++step) {
    results.merge(with_prefix(text("start", step), copy_of(parameters)));
    const Tensor loss = cross_entropy(classifier(trunk->features(input.tensors.at("images"), {}).pooled), labels);
    loss.backward();
    results[text("loss", step)] = loss;
    for (const auto& [name, parameter] : parameters) results[text("gradient", step, ".", name)] = parameter.grad();
    adam.step();
  }
  results.merge(with_prefix("final", trunk->state()));
  return results;
}

NamedTensors tsne_map(const TensorFile& input) {
  const TsneMap map = tsne(input.tensors.at("features"));
  return {{"divergence", Tensor::full({}, static_cast<float>(map.divergence))}};
}

}  // namespace
}  // namespace dren

int main(int count, char** arguments) try {
  using namespace dren;
  require(count == 4, "usage: parity_probe trunk|finetune|tsne INPUT OUTPUT");
  const std::map<std::string, NamedTensors (*)(const TensorFile&)> jobs = {
      {"trunk", trunk_maps}, {"finetune", finetuning_steps}, {"tsne", tsne_map}};
  write_safetensors(arguments[3], jobs.at(arguments[1])(read_safetensors(arguments[2])));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
