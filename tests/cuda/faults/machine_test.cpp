// Machines that are missing something, or whose GPU is wrong or small.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/ops.h>
#include <dren/nn/resnet.h>

#include "cuda/gpu.h"

#include <gmock/gmock.h>

namespace dren::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Machines : public GpuTest {
 protected:
  ~Machines() override { emulator::machine() = usual_; }

  static void expect_refused(const emulator::Machine& machine, const std::string& reason) {
    emulator::machine() = machine;
    EXPECT_THAT([] { cuda::open(0); }, ThrowsMessage<Error>(HasSubstr(reason)));
  }

  void leave_only(size_t bytes) const { emulator::machine().memory_bytes -= gpu.free_memory() - bytes; }

  /// Adds 1 to `total` by way of a temporary of `bytes`.
  std::function<void()> counting_step(const Tensor& total, int64_t bytes) {
    return gpu.replayable([this, total, bytes] { total.assign(total + mean(Tensor::full({bytes / 4}, 1, gpu))); });
  }

 private:
  emulator::Machine usual_ = emulator::machine();
};

TEST_F(Machines, WithoutAUsableGpuSayWhy) {
  expect_refused({.driver = 0}, "no NVIDIA driver is installed");
  expect_refused({.driver = 11080}, "the NVIDIA driver supports CUDA 11.8, and this build needs CUDA 13");
  expect_refused({.gpus = 0}, "no NVIDIA GPU is visible");
  expect_refused({.capability = 61}, "is an sm_61 GPU; sm_75 or later is needed");
}

TEST_F(Machines, WithAWrongKernelFailTheSelfCheck) {
  struct ForgetsTheBias : cuda::CudaBackend {
    void convolve(const ConvolutionShape& shape, const float* x, const float* weights, const float*,
                  float* y) override {
      CudaBackend::convolve(shape, x, weights, nullptr, y);
    }
  } forgets;
  EXPECT_THAT([&] { cuda::self_check(forgets); }, ThrowsMessage<Error>(HasSubstr("results for convolution differ")));

  struct DoesNothing : cuda::CudaBackend {
    void adam(const AdamUpdate&) override {}
  } idle;
  EXPECT_THAT([&] { cuda::self_check(idle); }, ThrowsMessage<Error>(HasSubstr("results for Adam differ")));
}

TEST_F(Machines, WithoutTensorCoresRunAPlanInFloat32) {
  const FrozenNetwork network = ResNet(Scope::random(1), {.width = 8}).freeze(32, 32);
  const Tensor images = noise({1, 32, 32, 3});
  const std::vector<float> exact = PreparedNetwork(network, gpu, Precision::exact)(images)[0].values();
  const auto is_exact_on = [&](const char* name, int capability) {
    const int usual = std::exchange(emulator::machine().capability, capability);
    emulator::machine().name = name;
    cuda::select_gpu(1);
    const PreparedNetwork trunk(network, gpu, Precision::fast);
    gpu.synchronize();  // Selecting a GPU makes a new stream.
    emulator::machine().capability = usual;
    emulator::machine().name = emulator::Machine().name;
    cuda::select_gpu(1);
    return trunk(images)[0].values() == exact;
  };
  for (const char* name : {"NVIDIA GeForce GTX 1660 Ti", "NVIDIA T1000 8GB", "GeForce MX450"})
    EXPECT_TRUE(is_exact_on(name, 75)) << name;
  for (const char* name : {"Tesla T4", "NVIDIA GeForce RTX 2060"}) EXPECT_FALSE(is_exact_on(name, 75)) << name;
}

TEST_F(Machines, WithLittleMemoryRunAPlanInParts) {
  const PreparedNetwork trunk(ResNet(Scope::random(1), {.width = 8}).freeze(32, 32), gpu, Precision::fast);
  const Tensor images = noise({7, 32, 32, 3}).to(gpu);
  const std::vector<float> expected = trunk(images)[0].values();
  leave_only(64 << 10);  // The unfolded copy of one image takes 24 kB.
  EXPECT_EQ(trunk(images)[0].values(), expected);
  leave_only(16 << 10);
  EXPECT_THROW(trunk(images), OutOfMemory);
}

TEST_F(Machines, WithRoomForOneStepAlsoRunTheShortLastBatch) {
  const Tensor total = Tensor::zeros({}, gpu);
  cuda::set_pooling(true);
  leave_only(384 << 10);
  const auto full_batch = counting_step(total, 256 << 10);
  const auto last_batch = counting_step(total, 224 << 10);
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (int batch = 0; batch < 3; ++batch) full_batch();
    last_batch();
  }
  EXPECT_EQ(total.item(), 12);
}

TEST_F(Machines, FullOfIdleBlocksStillRecordAStep) {
  const Tensor total = Tensor::zeros({}, gpu);
  cuda::set_pooling(true);
  leave_only(1 << 20);
  const auto step = counting_step(total, 64 << 10);
  step();
  Tensor::empty({1 << 18}, gpu);  // It displaces the step's blocks, and is too large to stand in for them.
  const int64_t launches = emulator::machine().graph_launches;
  step();
  step();
  EXPECT_EQ(emulator::machine().graph_launches, launches + 2);
  EXPECT_EQ(total.item(), 3);
}

TEST_F(Machines, WithSeveralGpusLetTheProgramUseAnother) {
  const Tensor x = Tensor::full({}, 2, gpu);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  EXPECT_EQ((x * x).item(), 4);
}

}  // namespace
}  // namespace dren::testing
