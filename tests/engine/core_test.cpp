#include <dren/engine/gradcheck.h>
#include <dren/engine/half.h>
#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/engine/profile.h>

#include "engine/backends.h"
#include "support/errors.h"

#include <chrono>
#include <cmath>
#include <numeric>
#include <thread>

namespace dren::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;
using ::testing::IsNan;

Tensor scalar_parameter(float value) { return Tensor::full({}, value).as_parameter(); }

TEST(Autograd, AddsUpPathsAndCalls) {
  const Tensor x = scalar_parameter(3);
  const Tensor square = x * x;
  (square * square + square).backward();
  EXPECT_EQ(x.grad().item(), 4 * 27 + 6);
  (2 * x).backward();
  EXPECT_EQ(x.grad().item(), 4 * 27 + 8);
  x.clear_grad();
  EXPECT_FALSE(x.grad().defined());
}

TEST(Autograd, WalksAndFreesLongChainsWithoutRecursion) {
  const Tensor x = scalar_parameter(1);
  const auto chain = [&] {
    Tensor y = x;
    for (int i = 0; i < 50000; ++i) y = y * x;
    return y;
  };
  chain();
  chain().backward();
  EXPECT_EQ(x.grad().item(), 50001);
}

TEST(Autograd, FreesWhatDerivativesCapturedAsItGoes) {
  const Tensor x = scalar_parameter(1);
  auto captured = std::make_shared<int>();
  const std::weak_ptr<int> watcher = captured;
  bool freed_before_earlier_step = false;
  const Tensor first = record("first", x, {{x, [&](const Tensor& dy) {
                                              freed_before_earlier_step = watcher.expired();
                                              return dy;
                                            }}});
  const Tensor second =
      record("second", first, {{first, [kept = std::move(captured)](const Tensor& dy) { return dy; }}});
  second.backward();
  EXPECT_TRUE(freed_before_earlier_step);
  EXPECT_REFUSED(second.backward(), "freed this graph");
}

TEST(Autograd, RecordsNothingUnderNoGrad) {
  const Tensor x = scalar_parameter(1);
  {
    const NoGrad no_grad;
    EXPECT_FALSE((x * x).requires_grad());
  }
  EXPECT_TRUE((x * x).requires_grad());
}

TEST(Autograd, CatchesWrongDerivatives) {
  const auto wrong = [](const std::vector<Tensor>& t) {
    return record("twice", 2 * t[0].detach(), {{t[0], [](const Tensor& dy) { return 3 * dy; }}});
  };
  EXPECT_NEAR(gradcheck(wrong, {scalar_parameter(1)}), 0.5, 1e-3);
  const Tensor x = scalar_parameter(1);
  const Tensor y = record("odd", x, {{x, [](const Tensor&) { return Tensor::zeros({2}); }}});
  EXPECT_REFUSED(y.backward(), "odd: a gradient has shape [2]");
}

TEST(Inspection, DrawsTheGraphAndProfilesBothPasses) {
  const Tensor w = Tensor::zeros({4, 4}).as_parameter();
  const std::string dot = to_graphviz(exp(w), {{"my \"w\"", w}});
  EXPECT_THAT(dot, HasSubstr(R"(1 [label="my \"w\" [4, 4]", shape=box])"));
  EXPECT_THAT(dot, HasSubstr("1 -> 0"));

  const Profile times = profile([&] { sum(matmul(w, w)).backward(); });
  const auto row = std::ranges::find(times.rows, "matmul", &ProfileRow::operation);
  ASSERT_NE(row, times.rows.end());
  EXPECT_EQ(row->calls, 3);
  EXPECT_EQ(row->flops, 3 * 128);
  EXPECT_THAT(text(times), HasSubstr("GFLOP/s"));
}

TEST(Inspection, PrintsTensorsAsNestedRows) {
  EXPECT_EQ(text(Tensor::from({1, 2.5F, -3, 4}, {2, 1, 2})), "[[[1, 2.5]],\n [[-3, 4]]]");
  EXPECT_EQ(text(Tensor::from_indices({-1, 16777217}, {2})), "[-1, 16777217]");
  EXPECT_EQ(text(cumulative_sum(Tensor::full({2000}, 1), 0)), "[1, 2, 3, ..., 1998, 1999, 2000]");
  EXPECT_EQ(text(Tensor::full({}, 7), ' ', Tensor::zeros({2, 0}), ' ', Tensor()), "7 [] absent");
}

TEST(Operations, NameThemselvesWhenTheyRefuse) {
  const Tensor x = Tensor::zeros({2, 3});
  EXPECT_REFUSED(x + Tensor::zeros({2}), "add: shapes [2, 3] and [2] do not broadcast");
  EXPECT_REFUSED(x + Tensor(), "add: a tensor is absent");
  EXPECT_REFUSED(exp(Tensor::from_indices({1}, {1})), "exp: a tensor holds indices");
  EXPECT_REFUSED(matmul(x, x), "matmul: shapes [2, 3] and [2, 3] do not fit");
  EXPECT_REFUSED(matmul(Tensor::zeros({2, 1, 1}), Tensor::zeros({3, 1, 1})), "matmul: shapes [2] and [3] do not broad");
  EXPECT_REFUSED(linear(x, x, x), "linear: shapes");
  EXPECT_REFUSED(layer_norm(x, x, x), "layer_norm: a scale [2, 3]");
  EXPECT_REFUSED(self_attention(Tensor::zeros({1, 2, 9}), 2), "self_attention: shape [1, 2, 9]");
  EXPECT_REFUSED(dropout(x, 1, DeviceRandom(0)), "dropout: the rate");
  EXPECT_REFUSED(sum(x, 2), "sum: shape [2, 3] has no axis 2");
  EXPECT_REFUSED(reshape(x, {4, -1}), "reshape: [2, 3] cannot become");
  EXPECT_REFUSED(slice(x, 1, 2, 4), "slice: 2 to 4");
  EXPECT_REFUSED(permute(x, {0, 0}), "permute: axis 0 is named twice");
  EXPECT_REFUSED(convolve(Tensor::zeros({1, 2, 2, 1}), Tensor::zeros({3, 3, 1, 1})), "convolve: a window of 3");
  EXPECT_REFUSED(x * x.to(cpu_backends().front()), "multiply: the tensors are on different back ends");
  EXPECT_REFUSED(Tensor::empty({1LL << 40, 1LL << 40}), "too large");
}

TEST(Operations, AcceptEmptyTensors) {
  const Tensor none = Tensor::zeros({0, 3});
  EXPECT_THAT(sum(exp(none), 0).values(), ElementsAre(0, 0, 0));
  EXPECT_EQ(matmul(none, Tensor::zeros({3, 2})).shape(), Shape({0, 2}));
  const Tensor bias = Tensor::full({3}, 1);
  EXPECT_THAT(linear(Tensor::zeros({1, 0}), none, bias).values(), ElementsAre(1, 1, 1));
  EXPECT_EQ(self_attention(reshape(softmax(layer_norm(none, bias, bias)), {0, 1, 3}), 1).shape(), Shape({0, 1, 1}));
  EXPECT_THAT(concatenate({none, Tensor::full({1, 3}, 1)}, 0).values(), ElementsAre(1, 1, 1));
}

TEST(Operations, MoveRunningStatisticsAsPyTorchDoes) {
  const BatchNormState state = {Tensor::full({1}, 1), Tensor::zeros({1}), Tensor::zeros({1}), Tensor::full({1}, 1)};
  batch_norm(Tensor::from({10001, 10003, 10005}, {3, 1}), state, {.training = true});
  EXPECT_FLOAT_EQ(state.running_mean.item(), 1000.3F);
  EXPECT_FLOAT_EQ(state.running_variance.item(), 0.9F + 0.1F * 4);
}

TEST(Operations, KeepExpAndLogAccurateOverTheirWholeRange) {
  std::vector<float> powers(1750);
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = -86.4F + 0.1F * i;
  for (Backend& backend : cpu_backends()) {
    const Tensor y = exp(Tensor::from(powers, {1750}, backend));
    const std::vector<float> values = y.values();
    const std::vector<float> logarithms = log(y).values();
    for (size_t i = 0; i < powers.size(); ++i) {
      ASSERT_THAT(values[i], FloatEq(std::exp(powers[i]))) << backend.name();
      ASSERT_THAT(logarithms[i], FloatEq(std::log(values[i]))) << backend.name();
    }
    const Tensor edges = Tensor::from({-INFINITY, INFINITY, NAN, 0, 1e-42F}, {5}, backend);
    EXPECT_THAT(exp(edges).values(), ElementsAre(0, INFINITY, IsNan(), 1, 1));
    EXPECT_THAT(log(edges).values(), ElementsAre(IsNan(), INFINITY, IsNan(), -INFINITY, FloatEq(std::log(1e-42F))));
    EXPECT_THAT(relu(edges).values()[2], IsNan());
    EXPECT_THAT(top_k(reshape(edges, {1, 5}), 5, Extreme::smallest).indices(), ElementsAre(0, 3, 4, 1, 2));
  }
}

TEST(Half, RoundTripsEveryValueAndRoundsTiesToEven) {
  std::vector<Half> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> values(halves.size());
  from_half(halves, values.data());
  EXPECT_EQ(values[0x3c00], 1);
  EXPECT_EQ(values[0x8001], -0x1p-24F);
  EXPECT_EQ(values[0x7c00], INFINITY);
  to_half(values, halves.data());
  for (size_t i = 0; i < halves.size(); ++i) ASSERT_EQ(std::isnan(values[i]) ? (i & 0x8000) | 0x7e00 : i, halves[i]);

  halves.resize(5);
  to_half(std::vector{2049.0F, 2051.0F, 0x1.8p-24F, 65519.0F, 65520.0F}, halves.data());
  EXPECT_THAT(halves, ElementsAre(0x6800, 0x6802, 2, 0x7bff, 0x7c00));
}

// With far more threads than cores, calls stall, so the caller keeps changing between working alone and with the team.
TEST(Parallel, RunsEachTaskOnceOnCrowdedCores) {
  set_thread_count(256);
  std::vector<int> runs(1000);
  for (int call = 0; call < 200; ++call) {
    parallel_for(std::ssize(runs), [&](int64_t i) {
      if (i % 250 == 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
      ++runs[i];
    });
  }
  set_thread_count(0);
  EXPECT_THAT(runs, ::testing::Each(200));
}

TEST(Parallel, CarriesOutTheFirstException) {
  EXPECT_REFUSED(parallel_for(100, [](int64_t i) { require(i < 17, "task ", i); }), "task 17");
}

}  // namespace
}  // namespace dren::testing
