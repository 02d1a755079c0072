// Seeded random shapes, to meet the edges of tiles and blocks that the table's chosen ones miss.

#include <dren/engine/frozen.h>
#include <dren/engine/ops.h>

#include "engine/backends.h"
#include "engine/operation_table.h"

#include <gtest/gtest.h>

namespace dren::testing {
namespace {

using Tensors = const std::vector<Tensor>&;
using Arrays = const std::vector<naive::Array>&;

class RandomShapes : public ::testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) { return low + random.below(high - low + 1); }
  Tensor parameter(const Shape& shape) { return Tensor::uniform(shape, 0.5F, 1.5F, random).as_parameter(); }

  /// One in three suits Winograd's algorithm.
  ConvolutionShape convolution() {
    if (random.below(3) == 0) {
      return {between(1, 2), between(3, 9), between(3, 6), 16 * between(1, 2), 16 * between(1, 3), {3, 1, 1}};
    }
    const Window window = {between(1, 5), between(1, 3), between(0, 3)};
    const int64_t least = std::max<int64_t>(1, window.size - 2 * window.padding);
    return {between(1, 2), between(least, 8), between(least, 8), between(1, 9), between(1, 70), window};
  }

  void expect_right(const OperationCase& test, double tolerance = 2e-5) {
    Backend& backend = cpu_backends()[random.below(std::ssize(cpu_backends()))];
    EXPECT_LT(error_from_reference(test, backend), tolerance) << test.name << " on " << backend.name();
  }

  Random random{11};
};

TEST_F(RandomShapes, ConvolveAsTheFormulaDoes) {
  for (int trial = 0; trial < 60; ++trial) {
    const ConvolutionShape s = convolution();
    expect_right({text("convolution ", trial),
                  {parameter({s.batch, s.height, s.width, s.channels}),
                   parameter({s.window.size, s.window.size, s.channels, s.out_channels})},
                  [=](Tensors t) { return convolve(t[0], t[1], {}, s.window.stride, s.window.padding); },
                  [=](Arrays a) { return naive::convolve(a[0], a[1], nullptr, s.window.stride, s.window.padding); }});
  }
}

TEST_F(RandomShapes, RoundToInt16WithinAFewThousandths) {
  for (int trial = 0; trial < 60; ++trial) {
    const ConvolutionShape s = convolution();
    const Tensor weights = Tensor::normal({s.window.size, s.window.size, s.channels, s.out_channels}, 1, random);
    const frozen::Convolution step = {s.window, weights, Tensor::full({s.out_channels}, 1),
                                      Tensor::zeros({s.out_channels})};
    const FrozenNetwork network = {s.height, s.width, s.channels, {{step}}, {1}};
    expect_right({text("plan ", trial),
                  {Tensor::normal({s.batch, s.height, s.width, s.channels}, 1, random), weights},
                  [&](Tensors t) { return PreparedNetwork(network, t[0].backend(), Precision::fast)(t[0]).front(); },
                  [=](Arrays a) { return naive::convolve(a[0], a[1], nullptr, s.window.stride, s.window.padding); }},
                 5e-3);
  }
}

TEST_F(RandomShapes, BroadcastAsNumPyDoes) {
  for (int trial = 0; trial < 100; ++trial) {
    Shape whole(between(0, 6));
    for (int64_t& extent : whole) extent = between(1, 4);
    Shape part(whole.end() - between(0, whole.rank()), whole.end());
    for (int64_t& extent : part) extent = random.below(2) == 0 ? 1 : extent;
    expect_right(
        {text("broadcast ", trial, whole, part),
         {parameter(part), parameter(whole)},
         [](Tensors t) { return t[0] / t[1]; },
         [=](Arrays a) { return naive::tabulate(whole, [&](const naive::Index& i) { return a[0][i] / a[1][i]; }); }},
        1e-4);
  }
}

}  // namespace
}  // namespace dren::testing
