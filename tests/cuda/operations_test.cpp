#include <dren/engine/ops.h>

#include "cuda/gpu.h"
#include "engine/operation_table.h"

namespace dren::testing {
namespace {

// TF32 moves an operand by about 2^-11 at most, and so a product by 2^-10.
constexpr double tf32_tolerance = 1e-3;
constexpr double fp32_tolerance = 2e-5;

class Operations : public GpuTest {
 protected:
  static void expect_as_on_the_cpu(const OperationCase& test, Backend& backend, double tolerance = fp32_tolerance) {
    const auto expected = run_case(test, cpu());
    const auto actual = run_case(test, backend);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance) << test.name << ", result " << i;
    }
  }

  OperationCase convolution(const ConvolutionShape& s) {
    const Window window = s.window;
    return {text("convolve ", Shape{s.batch, s.height, s.width, s.channels}, " to ", s.out_channels, " by ",
                 Shape{window.size, window.stride, window.padding}),
            {noise({s.batch, s.height, s.width, s.channels}).as_parameter(),
             noise({window.size, window.size, s.channels, s.out_channels}).as_parameter(),
             noise({s.out_channels}).as_parameter()},
            [=](const auto& t) { return convolve(t[0], t[1], t[2], window.stride, window.padding); }};
  }

  OperationCase training_batch_norm(const Shape& shape, float offset = 0) {
    const Shape each = {shape.back()};
    return {text("batch_norm ", shape),
            {noise(shape, offset - 1, offset + 1).as_parameter(), noise(each).as_parameter(),
             noise(each).as_parameter(), noise(each), noise(each), noise(shape).as_parameter()},
            [](const auto& t) { return batch_norm(t[0], {t[1], t[2], t[3], t[4]}, {true, t[5], false}); }};
  }
};

TEST_F(Operations, TableMatchesTheNaiveReferenceInFp32) {
  for (const OperationCase& test : operation_table()) {
    EXPECT_LT(error_from_reference(test, gpu_in_fp32), fp32_tolerance) << test.name;
  }
}

TEST_F(Operations, TableMatchesTheCpuWithTheSameBitsInEitherOrder) {
  for (const OperationCase& test : operation_table()) {
    std::vector<std::vector<std::vector<float>>> runs;
    in_both_orders([&] { runs.push_back(run_case(test, gpu)); });
    EXPECT_TRUE(runs[0] == runs[1]) << test.name;
    const auto expected = run_case(test, cpu());
    const double tolerance = test.name.starts_with("convolve") ? tf32_tolerance : fp32_tolerance;
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(relative_error(runs[0][i], expected[i]), tolerance) << test.name;
  }
}

TEST_F(Operations, TableMatchesFiniteDifferences) {
  cuda::set_pooling(!emulated);  // These are thousands of tiny runs, and a real cudaMalloc is slow.
  for (const OperationCase& test : operation_table()) {
    EXPECT_LT(error_from_finite_differences(test, gpu_in_fp32), 1e-2) << test.name;
  }
}

TEST_F(Operations, ConvolutionsOfAwkwardSizesGiveTheSameBitsOnEveryTile) {
  const std::vector<ConvolutionShape> shapes = {
      {1, 1, 1, 1, 1, {1, 1, 0}},     {1, 1, 1, 4, 4, {5, 1, 2}},    {3, 9, 10, 4, 132, {3, 1, 1}},
      {1, 257, 1, 36, 68, {1, 1, 0}}, {2, 8, 11, 132, 5, {3, 2, 0}}, {1, 10, 9, 5, 6, {4, 3, 3}},
      {1, 2, 9, 8, 8, {2, 4, 1}},     {2, 6, 6, 12, 12, {1, 2, 2}},  {1, 23, 20, 1, 9, {7, 2, 3}}};
  for (const ConvolutionShape& shape : shapes) {
    const OperationCase test = convolution(shape);
    expect_as_on_the_cpu(test, gpu_in_fp32);
    expect_as_on_the_cpu(test, gpu, tf32_tolerance);
    const auto automatic = run_case(test, gpu);
    for (const cuda::TileChoice tile : cuda::every_tile) {
      cuda::CudaBackend tiled({.tile = tile});
      in_both_orders([&] { EXPECT_TRUE(run_case(test, tiled) == automatic) << test.name << ", tile " << int(tile); });
    }
  }
#ifdef DREN_EMULATED
  EXPECT_EQ(emulator::machine().bank_conflicts, 0);
#endif
}

TEST_F(Operations, Tf32HasNoBias) {
  // In a long sum of positive products the errors cancel. Plain truncation would leave 7e-4.
  const OperationCase test{"positive convolution",
                           {exp(noise({1, 16, 16, 64}, -3, 3)), exp(noise({3, 3, 64, 8}, -3, 3))},
                           [](const auto& t) { return mean(convolve(t[0], t[1])); }};
  expect_as_on_the_cpu(test, gpu, 1e-4);
}

TEST_F(Operations, LayersOfFullSizeMatchTheCpu) {
  if (emulated) GTEST_SKIP() << "too slow without a GPU";
  for (const ConvolutionShape& shape : {ConvolutionShape{16, 224, 224, 3, 64, {7, 2, 3}},
                                        {32, 56, 56, 64, 64, {3, 1, 1}},
                                        {32, 56, 56, 64, 128, {3, 2, 1}},
                                        {32, 28, 28, 512, 1024, {1, 2, 0}},
                                        {128, 7, 7, 512, 512, {3, 1, 1}},
                                        {128, 7, 7, 2048, 32, {1, 1, 0}}}) {
    expect_as_on_the_cpu(convolution(shape), gpu, tf32_tolerance);
    expect_as_on_the_cpu(convolution(shape), gpu_in_fp32, 1e-4);
  }
  expect_as_on_the_cpu(training_batch_norm({32, 112, 112, 64}), gpu, 1e-4);
}

TEST_F(Operations, ChannelsInWholeChunksMatchTheCpu) {
  const auto unary = [](const char* name, const Tensor& x, Tensor (*operation)(const Tensor&)) {
    return OperationCase{name, {x.as_parameter()}, [=](const auto& t) { return operation(t[0]); }};
  };
  const Tensor images = noise({2, 9, 8, 12});
  const std::vector<OperationCase> cases = {
      unary("max_pool", images, [](const Tensor& x) { return max_pool(relu(x), {3, 2, 1}); }),
      unary("average_pool", images, [](const Tensor& x) { return average_pool(x, {4, 2, 1}); }),
      unary("broadcasts", images, [](const Tensor& x) { return x * mean(x, 3, ReducedAxis::keep) + mean(x, 0); }),
      unary("unaligned slice", images, [](const Tensor& x) { return slice(x, 3, 1, 9); }),
      unary("aligned slice", images, [](const Tensor& x) { return slice(x, 3, 4, 12); }),
      unary("sum in three passes", noise({17000, 128}), [](const Tensor& x) { return sum(x, 0); }),
      training_batch_norm({3, 29, 17, 36})};
  in_both_orders([&] {
    for (const OperationCase& test : cases) expect_as_on_the_cpu(test, gpu);
  });
}

TEST_F(Operations, VarianceSurvivesALargeMean) { expect_as_on_the_cpu(training_batch_norm({999, 8}, 1000), gpu, 3e-4); }

TEST_F(Operations, RowsKeepTheirBitsInAnyBatch) {
  const Tensor x = noise({9, 5000}).to(gpu);
  EXPECT_EQ(softmax(slice(x, 0, 4, 5)).values(), slice(softmax(x), 0, 4, 5).values());
}

TEST_F(Operations, SpecialValuesAreOrderedAndKept) {
  const Tensor row = Tensor::from({NAN, 0.0F, -0.0F, INFINITY, -NAN, -2, -INFINITY, 1e-42F}, {1, 8}, gpu);
  EXPECT_EQ(top_k(row, 8, Extreme::smallest).indices(), (std::vector<int32_t>{6, 5, 1, 2, 7, 3, 0, 4}));
  EXPECT_TRUE(std::isnan(max(row, 1).item()));

  const std::vector<int32_t> indices = {-1, 0, 1, INT32_MAX, INT32_MIN, 0x7f800001, 5, 6};
  EXPECT_EQ(Tensor::from_indices(indices, {8}, gpu).clone().indices(), indices);

  const Tensor broken = Tensor::full({1, 1, 1, 4}, NAN, gpu);
  EXPECT_TRUE(std::isnan(sum(convolve(broken * 2, Tensor::full({1, 1, 4, 4}, 1, gpu))).item()));
}

TEST_F(Operations, EmptyOperandsGiveZeros) {
  EXPECT_EQ(sum(Tensor::empty({0, 3}, gpu), 0).values(), std::vector(3, 0.0F));
  EXPECT_EQ(matmul(Tensor::empty({2, 0}, gpu), Tensor::empty({0, 2}, gpu)).values(), std::vector(4, 0.0F));
}

TEST_F(Operations, PerplexitySearchSuitsEveryScaleAndTies) {
  const Tensor points = noise({45, 6});
  const Tensor repeated = concatenate({points, slice(points, 0, 0, 1), slice(points, 0, 0, 1)}, 0);
  for (const Tensor& x : {points * 1e-6, points * 1e6, repeated, points * 0, slice(points, 0, 0, 2)}) {
    for (const float perplexity : {1.5F, 30.0F}) {
      const Tensor distances = squared_distances(x, x);
      EXPECT_LT(relative_error(conditional_affinities(distances.to(gpu), perplexity),
                               conditional_affinities(distances, perplexity)),
                1e-4);
    }
  }
}

TEST_F(Operations, AdamMatchesTheCpu) {
  for (const int64_t count : {301, 300}) {
    const Tensor gradient = noise({count});
    const auto train = [&](Backend& backend) {
      const Tensor weights = Tensor::full({count}, 0.01F, backend);
      const Tensor mean = Tensor::zeros({count}, backend);
      const Tensor mean_square = Tensor::zeros({count}, backend);
      for (const float step : {1.0F, 2.0F, 5000.0F}) {
        backend.adam({count, 0.9F, 0.999F, 1e-8F, 0.1F, Tensor::full({}, 0.01F, backend).data(),
                      Tensor::full({}, step, backend).data(), gradient.to(backend).data(), weights.data(), mean.data(),
                      mean_square.data()});
      }
      return weights;
    };
    EXPECT_LT(relative_error(train(gpu), train(cpu())), 2e-6);
  }
}

}  // namespace
}  // namespace dren::testing
