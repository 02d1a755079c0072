// --device auto: when the GPU is opened, what is sent to it, and what happens when it is wrong or fails.

#include <dren/nn/dren/extraction.h>

#include "cuda/gpu.h"
#include "support/training.h"

#include <gmock/gmock.h>

namespace dren::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Auto : public TinyJob {
 protected:
  Auto() { cuda::set_pooling(true); }
  ~Auto() override {
    gpu.synchronize();
    emulator::machine() = usual_;
  }

  /// As in a new process.
  void stand_by(double least_flops = 0) {
    const auto open = [this](bool only_plans) {
      ++(only_plans ? opened_for_plans : opened_for_all);
      return Device{&gpu};
    };
    resources.accelerator = std::make_shared<Accelerator>(open, least_flops, resources.progress);
  }

  std::vector<float> features() const {
    return load_workload(open_dataset(data), settings(), resources).features.pooled(first_rows(images)).values();
  }

  static int64_t uploaded_by(const std::function<void()>& work) {
    const int64_t before = emulator::machine().uploaded_bytes;
    work();
    return emulator::machine().uploaded_bytes - before;
  }

  cuda::CudaBackend gpu = gpu_backend();
  int opened_for_plans = 0, opened_for_all = 0;

 private:
  emulator::Machine usual_ = emulator::machine();
};

TEST_F(Auto, OpensTheGpuForEnoughImagesAndLeavesHeadsOnTheCpu) {
  const double flops = images * open_job(open_dataset(data), settings(), {}).trunk->frozen(32, {}).value().flops();
  stand_by(1.01 * flops);
  const dren::Run on_cpu = train();
  EXPECT_EQ(opened_for_plans, 0);
  stand_by(0.99 * flops);
  const dren::Run helped = train();
  EXPECT_EQ(opened_for_plans, 1);
  EXPECT_NE(bits(helped.model), bits(on_cpu.model));
  helped.model.predict(open_dataset(data).file(0));
  EXPECT_EQ(opened_for_plans, 1);
  helped.model.predict_all(open_dataset(data));
  EXPECT_EQ(opened_for_plans, 2);
  EXPECT_EQ(opened_for_all, 0);
  EXPECT_THAT(notes, Not(HasSubstr("Using the CPU")));
}

TEST_F(Auto, OpensNothingForFeaturesThatEitherBackEndHasCached) {
  resources.cache = folder / "from-cpu";
  const std::vector<float> from_cpu = features();
  stand_by();
  EXPECT_EQ(features(), from_cpu);
  EXPECT_EQ(opened_for_plans, 0);

  resources.cache = folder / "from-gpu";
  const std::vector<float> from_gpu = features();
  EXPECT_NE(from_gpu, from_cpu);
  stand_by();
  EXPECT_EQ(features(), from_gpu);
  EXPECT_EQ(opened_for_plans, 1);
  resources.accelerator = nullptr;
  EXPECT_EQ(features(), from_cpu);
}

TEST_F(Auto, EndsInTheCpusResultIfAKernelIsWrongOnlyOnARealBatch) {
  const std::string on_cpu = bits(train().model);
  cuda::set_pooling(false);  // A pooled block might still hold the right values from an earlier test.
  emulator::machine().working_blocks = 200;
  EXPECT_NO_THROW(cuda::self_check(gpu, true));
  stand_by();
  EXPECT_EQ(bits(train().model), on_cpu);
  EXPECT_THAT(notes, HasSubstr("gave features that differ from the CPU's"));

  resources = {.backend = &gpu};
  EXPECT_THAT([&] { train(); }, ThrowsMessage<GpuError>(HasSubstr("differ from the CPU's")));
}

TEST_F(Auto, EndsInTheCpusResultIfTheGpuFailsInMidPass) {
  const std::vector<float> on_cpu = features();
  resources.cache = folder / "cache";
  resources.progress.on_step = [&](std::string_view stage, int64_t done, int64_t /*total*/) {
    if (stage == "Computing features" && done == 0) emulator::machine().working_launches = 60;
    return true;
  };
  stand_by();
  EXPECT_EQ(features(), on_cpu);
  EXPECT_THAT(notes, HasSubstr("Using the CPU: CUDA could not launch a kernel"));
  resources.accelerator = nullptr;
  EXPECT_EQ(features(), on_cpu);
}

TEST_F(Auto, FinetunesOnTheGpuAndEndsInTheCpusResultIfThatFails) {
  const SettingsText finetune = {{"finetune", "true"}, {"epochs", "1"}, {"batch", "14"}};
  resources.cache = folder / "cache";
  const dren::Run on_cpu = train(finetune);
  stand_by();
  const dren::Run helped = train(finetune);
  EXPECT_EQ(opened_for_all, 1);
  EXPECT_NE(helped.history[0].loss, on_cpu.history[0].loss);
  EXPECT_NEAR(helped.history[0].loss, on_cpu.history[0].loss, 0.02 * on_cpu.history[0].loss);
  EXPECT_THAT(notes, Not(HasSubstr("Using the CPU")));

  resources.progress.on_step = [&](std::string_view stage, int64_t done, int64_t /*total*/) {
    if (stage == "Training" && done == 1) emulator::machine().working_launches = 0;
    return true;
  };
  EXPECT_EQ(bits(train(finetune).model), bits(on_cpu.model));
  EXPECT_THAT(notes, HasSubstr("Using the CPU: CUDA could not launch a kernel"));
}

TEST_F(Auto, CachesNothingThatAnotherBackEndOfItsPeersHasComputed) {
  const std::vector<float> on_cpu = features();
  resources.cache = folder / "cache";
  // A second process with a GPU. It sends what this one does, so the second half of the features is wrong.
  resources.peers = {
      0, 2, [&](const std::string& mine) { return std::vector{mine, mine == cpu().name() ? gpu.name() : mine}; }};
  EXPECT_NE(features(), on_cpu);
  resources.peers = {};
  EXPECT_EQ(features(), on_cpu);
}

TEST_F(Auto, SendsImagesAsBytes) {
  constexpr int64_t size = 64;
  const Extractor extractor(open_job(open_dataset(data), settings(), {}).trunk, size, {}, {.backend = &gpu});
  const auto view = [](int64_t i) { return generate_texture(0, i, size); };
  const auto bytes_for = [&](int64_t count) {
    return uploaded_by([&] { extractor(count, [&](int64_t i) { return View{view(i)}; }); });
  };
  bytes_for(1);                                                               // And the weights.
  EXPECT_EQ(bytes_for(2) - bytes_for(1), size * size * 3 + sizeof(int32_t));  // With its flag for overflow.
  const Pixels pixels = extractor.pixels(2, view);
  EXPECT_EQ(extractor.input(pixels.bytes, gpu).values(), extractor.input(pixels.bytes, cpu()).values());
}

TEST_F(Auto, AndCudaSendFeaturesOnce) {
  resources.backend = &gpu;
  resources.cache = folder / "cache";
  // The head is the same at both sizes, so all else that is uploaded cancels out.
  const auto beyond_one_copy = [&](int size) {
    const Settings histres = settings({{"histogram", "true"},
                                       {"bins", "2"},
                                       {"histogram-stage", "1"},
                                       {"histogram-window", text(size / 4)},
                                       {"size", text(size)}});
    const int64_t values = load_workload(open_dataset(data), histres, resources).features.shape().values();
    const int64_t one_copy = images * values * static_cast<int64_t>(sizeof(float));
    return uploaded_by([&] { dren::train(open_dataset(data), histres, resources); }) - one_copy;
  };
  EXPECT_EQ(beyond_one_copy(40), beyond_one_copy(32));
}

TEST_F(Auto, AllowsForRoundingAndNoMore) {
  const Tensor expected = Tensor::from({3, 4}, {2});
  EXPECT_NO_THROW(require_as_on_cpu(gpu, expected * 1.01F, expected));
  EXPECT_THROW(require_as_on_cpu(gpu, expected * 1.03F, expected), GpuError);
}

}  // namespace
}  // namespace dren::testing
