#include <dren/engine/ops.h>
#include <dren/nn/layers.h>
#include <dren/nn/training.h>

#include <gmock/gmock.h>

namespace dren {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;

/// Fits y = 2 x + 1 to ten points, four at a time.
class Line : public ::testing::Test {
 protected:
  std::vector<Epoch> run(Training training) {
    Adam adam(line.parameters(), 0.1F);
    training.modules = {{"line", line}};
    training.steps = batches.steps();
    training.batch = [&](int64_t epoch, int64_t step) { return Batch{rows_of(x, batches.rows(epoch, step))}; };
    training.loss = [&](const Batch& batch) {
      const Tensor error = line(batch[0]) - (2 * batch[0] + 1);
      return Loss{mean(error * error)};
    };
    return run_training(training, adam);
  }

  Random random{0};
  Tensor x = Tensor::normal({10, 1}, 1, random);
  ShuffledBatches batches{10, 4, 0};
  Linear line{Scope::random(0), 1, 1};
};

TEST_F(Line, IsLearnedUnderASchedule) {
  std::vector<float> asked;
  const auto schedule = [&](float done) { return 1 - asked.emplace_back(done); };
  EXPECT_LT(run({.epochs = 200, .schedule = schedule}).back().loss, 1e-3);
  EXPECT_NEAR(line.weight.item(), 2, 0.02);
  EXPECT_FALSE(line.training());
  EXPECT_EQ(asked.size(), 600);
  EXPECT_THAT(asked.back(), FloatEq(599.5F / 600));
}

TEST_F(Line, EndsWithTheBestEpochsWeights) {
  std::vector<float> weights;
  const auto validate = [&] {
    weights.push_back(line.weight.item());
    return weights.size() == 2 ? 1.0F : 0.0F;
  };
  run({.epochs = 4, .validate = validate});
  EXPECT_EQ(line.weight.item(), weights[1]);
}

TEST_F(Line, ResumesToTheSameBits) {
  std::vector<NamedTensors> saved;
  const float last =
      run({.epochs = 4,
           .checkpoint = {.save = [&](const auto& all) { saved.push_back(copy_of(all)); }, .interval = {}}})
          .back()
          .loss;
  const std::vector<Epoch> resumed = run({.epochs = 4, .checkpoint = {.load = [&] { return saved[1]; }}});
  EXPECT_EQ(resumed.size(), 4);
  EXPECT_EQ(resumed.back().loss, last);
}

TEST_F(Line, SavesAfterTheFirstEpochAndThenByTheClock) {
  int saves = 0;
  run({.epochs = 4, .checkpoint = {.save = [&](const NamedTensors& /*all*/) { ++saves; }}});
  EXPECT_EQ(saves, 1);
}

TEST(ShuffledBatches, GiveEachRowOnceInAnEpoch) {
  ShuffledBatches batches(5, 2, 0);
  std::vector<int> seen(5);
  for (int64_t step = 0; step < batches.steps(); ++step) {
    for (const int32_t row : batches.rows(3, step)) ++seen[row];
  }
  EXPECT_THAT(seen, ElementsAre(1, 1, 1, 1, 1));
}

}  // namespace
}  // namespace dren
