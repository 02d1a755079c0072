// Memory, uploads and replayed steps.

#include <dren/engine/device.h>
#include <dren/engine/ops.h>

#include "cuda/gpu.h"

#include <gmock/gmock.h>

#include <thread>

namespace dren::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Runtime : public GpuTest {
 protected:
  Runtime() { cuda::set_pooling(true); }
};

TEST_F(Runtime, PassesItsSelfCheck) { EXPECT_NO_THROW(cuda::self_check(gpu)); }

TEST_F(Runtime, ConvolvesInFloat32WhenAskedForExact) {
  gpu.synchronize();  // Opening the GPU makes a new stream.
  const Tensor images = noise({1, 8, 8, 16});
  const Tensor weights = noise({1, 1, 16, 8});
  const auto error_at = [&](Precision precision) {
    Backend& backend = *choose_device("cuda", precision, cuda::gpu().number).backend;
    return relative_error(convolve(images.to(backend), weights.to(backend)), convolve(images, weights));
  };
  EXPECT_LT(error_at(Precision::exact), 1e-6);
  EXPECT_EQ(error_at(Precision::fast) > 1e-5, gpu.options().tf32);
}

TEST_F(Runtime, ReusesReleasedMemory) {
  const float* first = Tensor::empty({123456}, gpu).data();
  EXPECT_EQ(Tensor::empty({123400}, gpu).data(), first);
}

TEST_F(Runtime, RefusesMoreThanTheGpuHasAndCarriesOn) {
  EXPECT_THAT([&] { Tensor::empty({int64_t{1} << 40}, gpu); }, ThrowsMessage<OutOfMemory>(HasSubstr("has no room")));
  EXPECT_EQ(sum(Tensor::full({10}, 2, gpu)).item(), 20);
}

TEST_F(Runtime, UploadsKeepTheirPlaceAmongKernels) {
  in_both_orders([&] {
    const Tensor x = Tensor::empty({1000}, gpu);
    const Tensor total = Tensor::zeros({1000}, gpu);
    std::vector<float> host(1000);
    for (int round = 1; round <= 50; ++round) {  // More than there are staging buffers.
      std::ranges::fill(host, round);
      gpu.upload(host.data(), x.data(), host.size() * sizeof(float));
      total.assign(total + x * x);
    }
    EXPECT_THAT(total.values(), Each(50 * 51 * 101 / 6));
  });
}

TEST_F(Runtime, UploadsArraysOfSeveralPieces) {
  const Tensor x = noise({2'500'001});
  EXPECT_TRUE(x.to(gpu).values() == x.values());
}

TEST_F(Runtime, RecordsAStepOnceAndReplaysIt) {
  const Tensor total = Tensor::zeros({70}, gpu);
  const Tensor input = Tensor::zeros({70}, gpu);
  int calls = 0;
  const auto step = gpu.replayable([&] {
    ++calls;
    total.assign(total + (input * 2 + 1) - input);
  });
  std::vector<Tensor> bystanders;  // They would take the step's temporaries, if those went back to the pool.
  for (int round = 1; round <= 5; ++round) {
    input.assign(Tensor::full({70}, round));
    for (int i = 0; i < 4; ++i) bystanders.push_back(Tensor::full({70}, 7, gpu));
    step();
  }
  EXPECT_EQ(calls, 2);
  EXPECT_THAT(total.values(), Each(20));
  for (const Tensor& bystander : bystanders) EXPECT_THAT(bystander.values(), Each(7));
}

TEST_F(Runtime, GivesBackAStepsMemoryWithTheStep) {
  const float* used = nullptr;
  auto step = gpu.replayable([&] { used = Tensor::zeros({54321}, gpu).data(); });
  for (int round = 0; round < 3; ++round) step();
  const Tensor meanwhile = Tensor::empty({54321}, gpu);
  EXPECT_NE(meanwhile.data(), used);
  step = nullptr;
  EXPECT_EQ(Tensor::empty({54321}, gpu).data(), used);
}

TEST_F(Runtime, RunsAStepThatInvolvesTheHostAsItIs) {
  const Tensor total = Tensor::zeros({}, gpu);
  const auto step = gpu.replayable([&] { total.assign(Tensor::full({}, total.item() + 1)); });
  for (int round = 0; round < 4; ++round) step();
  EXPECT_EQ(total.item(), 4);
}

TEST_F(Runtime, RecoversFromAStepThatFailsWhileRecorded) {
  const Tensor total = Tensor::zeros({}, gpu);
  bool download = false;
  const auto inner = gpu.replayable([&] { total.assign(total + 1); });
  const auto step = gpu.replayable([&] {
    inner();
    if (download) total.item();
  });
  step();
  download = true;
  EXPECT_THAT(step, ThrowsMessage<Error>(HasSubstr("replayable")));
  download = false;
  step();
  step();
  EXPECT_EQ(total.item(), 3);
}

TEST_F(Runtime, ServesSeveralThreadsThatRecordAndUploadAtOnce) {
  const Tensor start = noise({9, 9}, -0.3F, 0.3F);
  const auto iterate = [&] {
    const Tensor x = start.to(gpu);
    const Tensor input = Tensor::empty({9, 9}, gpu);
    const auto step = gpu.replayable([&] {
      const Tensor product = matmul(x, input);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));  // So that the others are busy during the capture.
      x.assign(softmax(product) + input);
    });
    for (int round = 0; round < 8; ++round) {
      input.assign(start * round);
      step();
      if (round % 3 == 0) x.values();
    }
    return x.values();
  };
  const std::vector<float> alone = iterate();
  for (const bool pooling : {true, false}) {
    cuda::set_pooling(pooling);
    std::vector<std::vector<float>> results(6);
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (auto& result : results) threads.emplace_back([&] { result = iterate(); });
    for (auto& thread : threads) thread.join();
    EXPECT_THAT(results, Each(alone));
  }
}

}  // namespace
}  // namespace dren::testing
