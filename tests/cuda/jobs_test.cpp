// From a folder of images to predictions. On the emulator, this also shows that no host code reads a device's tensor.

#include "cuda/gpu.h"
#include "support/training.h"

#include <future>

namespace dren::testing {
namespace {

class Jobs : public TinyJob {
 protected:
  /// The model must say the same on the CPU, and be about the one that the CPU would have trained.
  void expect_as_on_the_cpu(const SettingsText& given) {
    const dren::Run on_cpu = train(given);
    cuda::set_pooling(true);
    resources.backend = &gpu;
    const dren::Run on_gpu = train(given);
    const double first_loss = on_cpu.history.front().loss;
    EXPECT_NEAR(on_gpu.history.front().loss, first_loss, 0.02 * first_loss);

    on_gpu.model.save(folder / "model.safetensors");
    for (Backend* backend : {&cpu(), resources.backend}) {
      const Predictions again = Model::load(folder / "model.safetensors", *backend).predict_all(open_dataset(data));
      EXPECT_LT(relative_error(again.z, on_gpu.predictions.z), backend == &cpu() ? 0.02 : 1e-5);
    }
  }

  cuda::CudaBackend gpu = gpu_backend();
};

TEST_F(Jobs, Anchored) { expect_as_on_the_cpu({{"recipe", "anchored"}}); }

TEST_F(Jobs, PaperWithHistogram) {
  expect_as_on_the_cpu({{"histogram", "true"},
                        {"bins", "2"},
                        {"histogram-stage", "2"},
                        {"histogram-window", "3"},
                        {"histogram-stride", "1"},
                        {"divergence", "wasserstein"}});
}

TEST_F(Jobs, Finetuned) { expect_as_on_the_cpu({{"finetune", "true"}, {"epochs", "2"}}); }

TEST_F(Jobs, PredictFromSeveralThreadsAtOnce) {
  const std::filesystem::path file = folder / "model.safetensors";
  train().model.save(file);
  cuda::set_pooling(true);
  const Model shared = Model::load(file, gpu);  // The first of the threads to predict prepares its plan.
  const Dataset samples = open_dataset(data);
  std::vector<std::future<Prediction>> together(6);
  for (int i = 0; i < std::ssize(together); ++i) {
    together[i] = std::async(std::launch::async, [&, i] { return shared.predict(samples.file(i)); });
  }
  const Model alone = Model::load(file, gpu);
  for (int i = 0; i < std::ssize(together); ++i) EXPECT_EQ(together[i].get().z, alone.predict(samples.file(i)).z);
}

}  // namespace
}  // namespace dren::testing
