// Trains a small vision transformer from scratch on a folder of images, saves it, and tests what it reads back.

#include <dren/data/loader.h>
#include <dren/nn/losses.h>
#include <dren/nn/training.h>
#include <dren/nn/transformer.h>
#include <dren/weights/safetensors.h>

#include <iostream>

using namespace dren;

constexpr int64_t side = 64, patch = 8, tokens = (side / patch) * (side / patch), width = 64, heads = 4;

struct Network : Module {
  Network(const Scope& scope, int64_t classes)
      : Module(scope),
        patches(scope / "patches", 3, width, {.size = patch, .stride = patch}),
        positions(scope.parameter("positions", {tokens, width}, normal_with(0.02F))),
        blocks(scope / "blocks"),
        norm(scope / "norm", width),
        classifier(scope / "classifier", width, classes) {
    for (int i = 0; i < 3; ++i) {
      blocks.layers.emplace_back(TransformerBlock(scope / "blocks" / i, width, heads, {.dropout = 0.1F}));
    }
  }

  Tensor operator()(const Tensor& images) const {
    const Tensor x = reshape(patches(images), {-1, tokens, width}) + positions;
    return classifier(mean(norm(blocks(x)), 1));
  }

  Convolution patches;
  Tensor positions;
  Sequential blocks;
  LayerNorm norm;
  Linear classifier;
};

int main(int count, char** arguments) try {
  require(count == 3 || count == 4, "usage: transformer FOLDER OUT.safetensors [EPOCHS]");
  Dataset data = open_dataset(arguments[1]);
  summarise_images(data);
  const Partition partition = split_dataset(data);
  const int64_t classes = std::ssize(partition.classes);
  const LoaderOptions options = {.batch_size = 16, .preprocessing = {.size = side}};

  ImageLoader batches(data, partition, Split::train, options);
  const Network network(Scope::random(1), classes);
  Adam adam(network.parameters(), 1e-3F, 0.05F);
  adam.clip_gradients_to(1);
  const std::vector<Epoch> history =
      run_training({.modules = {{"network", network}},
                    .epochs = count == 4 ? std::stoi(arguments[3]) : 40,
                    .steps = batches.steps(),
                    .batch = std::ref(batches),
                    .loss = [&](const Batch& batch) { return Loss{cross_entropy(network(batch[0]), batch[1])}; },
                    .schedule = cosine_schedule(0.1F)},
                   adam);
  for (const Epoch& epoch : history) std::cout << "loss " << epoch.loss << '\n';
  write_safetensors(arguments[2], network.state());

  const NoGrad no_grad;
  const Network reloaded(Scope::saved(read_safetensors(arguments[2]).tensors), classes);
  ImageLoader test(data, partition, Split::test, options);
  std::vector<Tensor> logits, labels;
  for (int64_t step = 0; step < test.steps(); ++step) {
    const Batch batch = test(0, step);
    logits.push_back(reloaded(batch[0]));
    labels.push_back(batch[1]);
  }
  std::cout << "test accuracy " << accuracy(concatenate(logits, 0), concatenate(labels, 0)) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
