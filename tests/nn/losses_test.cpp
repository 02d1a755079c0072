#include <dren/engine/gradcheck.h>
#include <dren/nn/layers.h>
#include <dren/nn/losses.h>

#include "nn/support.h"
#include "support/errors.h"

namespace dren::testing {
namespace {

const std::map<std::string, Divergence> divergences = {
    {"kl", kl_divergence}, {"renyi", renyi_divergence()}, {"wasserstein", wasserstein_distance}};

void expect_joint_distribution(const Tensor& p) {
  EXPECT_NEAR(sum(p).item(), 1, 1e-5);
  EXPECT_EQ(p.values(), transpose(p).values());
  EXPECT_EQ(sum(p * Tensor::identity(p.size(0))).item(), 0);
  EXPECT_EQ(sum(greater(0, p)).item(), 0);
}

TEST(CrossEntropy, IsTheMeanOverLabelledRows) {
  const Tensor logits = Tensor::from({0, std::log(3.0F), 5, -5, 1000, 1000}, {3, 2}).as_parameter();
  const Tensor loss = cross_entropy(logits, indices({1, unlabelled, 0}));
  EXPECT_NEAR(loss.item(), (std::log(4.0 / 3) + std::log(2.0)) / 2, 1e-4);
  loss.backward();
  EXPECT_LT(relative_error(logits.grad(), Tensor::from({0.125, -0.125, 0, 0, -0.25, 0.25}, {3, 2})), 1e-4);
  EXPECT_EQ(cross_entropy(logits, indices({unlabelled, unlabelled, unlabelled})).item(), 0);
  EXPECT_REFUSED(cross_entropy(logits, indices({0, 1})), "one label for each row");
}

TEST(MeanSquaredError, AveragesOverAllElementsAndDoesNotBroadcast) {
  const Tensor predicted = Tensor::from({1, 5}, {2, 1}).as_parameter();
  const Tensor loss = mean_squared_error(predicted, Tensor::from({2, 2}, {2, 1}));
  loss.backward();
  EXPECT_EQ(loss.item(), 5);
  EXPECT_THAT(predicted.grad().values(), ::testing::ElementsAre(-1, 3));
  EXPECT_REFUSED(mean_squared_error(predicted, Tensor::zeros({2})), "shapes [2, 1] and [2] differ");
}

TEST(GaussianAffinities, MatchTheReference) {
  const NamedTensors reference = golden("divergences");
  EXPECT_LT(relative_error(gaussian_affinities(reference.at("features"), 30), reference.at("p")), 1e-4);
}

TEST(GaussianAffinities, PassNoGradient) {
  const Tensor features = noise({12, 5}).as_parameter();
  const Tensor z = noise({12, 2}, 1).as_parameter();
  const Tensor p = gaussian_affinities(features, 4);
  EXPECT_FALSE(p.requires_grad());
  kl_divergence(p, student_t_affinities(z)).backward();
  EXPECT_FALSE(features.grad().defined());
  EXPECT_TRUE(z.grad().defined());
}

TEST(GaussianAffinities, IgnoreScaleAndConstantColumns) {
  const Tensor features = noise({50, 8});
  const Tensor p = gaussian_affinities(features, 10);
  for (const double scale : {1e-6, 1e6}) {
    EXPECT_LT(relative_error(gaussian_affinities(features * scale, 10), p), 1e-4) << scale;
  }
  EXPECT_LT(relative_error(gaussian_affinities(concatenate({features, Tensor::full({50, 1}, 1e6)}, 1), 10), p), 1e-4);
}

TEST(GaussianAffinities, SpreadEvenlyOverIdenticalRows) {
  EXPECT_LT(relative_error(gaussian_affinities(Tensor::full({6, 3}, 7), 2), (1 - Tensor::identity(6)) / 30), 1e-6);

  // Each row has more copies than the perplexity allows neighbours, so they share everything.
  const Tensor p = gaussian_affinities(concatenate({Tensor::full({10, 3}, 1), Tensor::full({10, 3}, 2)}, 0), 3);
  expect_joint_distribution(p);
  EXPECT_NEAR(p.values()[1], 1.0 / 180, 1e-6);
  EXPECT_NEAR(p.values()[10], 0, 1e-6);
}

TEST(GaussianAffinities, SurviveAFarOutlier) {
  expect_joint_distribution(gaussian_affinities(concatenate({noise({20, 4}), Tensor::full({1, 4}, 1e6)}, 0), 5));
}

TEST(GaussianAffinities, LowerThePerplexityForSmallBatches) {
  EXPECT_EQ(usable_perplexity(128, 30), 30);
  EXPECT_EQ(usable_perplexity(31, 30), 10);
  EXPECT_EQ(usable_perplexity(2, 30), 1);
  for (const int64_t count : {2, 3, 4, 30, 31, 32}) expect_joint_distribution(gaussian_affinities(noise({count, 4})));
}

TEST(StudentTAffinities, FollowTheFormulaForAnyDegreesOfFreedom) {
  const Tensor z = Tensor::from({0, 1, 3}, {3, 1});
  for (const float nu : {1.0F, 0.5F, 4.0F}) {
    const auto kernel = [nu](double distance) { return std::pow(1 + distance * distance / nu, -(nu + 1) / 2); };
    const Tensor q = student_t_affinities(z, nu);
    expect_joint_distribution(q);
    EXPECT_NEAR(q.values()[2], kernel(3) / (2 * (kernel(1) + kernel(2) + kernel(3))), 1e-6) << nu;
  }
}

TEST(Divergences, MatchTheReferenceWithTheirGradients) {
  const NamedTensors reference = golden("divergences");
  for (const auto& [name, divergence] : divergences) {
    const Tensor z = reference.at("z").as_parameter();
    const Tensor loss = divergence(reference.at("p"), student_t_affinities(z));
    EXPECT_LT(relative_error(loss, reference.at(name)), 1e-5) << name;
    loss.backward();
    EXPECT_LT(relative_error(z.grad(), reference.at(name + "_grad_z")), 1e-4) << name;
  }
}

TEST(Divergences, TheFusedKlMatchesTheReferenceToo) {
  const NamedTensors reference = golden("divergences");
  const Tensor z = reference.at("z").as_parameter();
  const Tensor loss = student_t_kl(reference.at("p"), z);
  EXPECT_LT(relative_error(loss, reference.at("kl")), 1e-5);
  (3 * loss).backward();
  EXPECT_LT(relative_error(z.grad(), 3 * reference.at("kl_grad_z")), 1e-4);
}

TEST(Divergences, AreZeroBetweenEquals) {
  const Tensor q = student_t_affinities(noise({9, 2}));
  for (const auto& [name, divergence] : divergences) EXPECT_NEAR(divergence(q, q).item(), 0, 1e-5) << name;
}

TEST(Divergences, StayFiniteForTinyBatchesAndExtremeMaps) {
  for (const auto& [name, divergence] : divergences) {
    for (const int64_t count : {1, 2, 3, 20}) {
      for (const double scale : {0.0, 1.0, 1e6}) {
        const Tensor z = (noise({count, 2}) * scale).as_parameter();
        const Tensor loss = divergence(gaussian_affinities(noise({count, 4}, 1)), student_t_affinities(z));
        loss.backward();
        EXPECT_TRUE(std::isfinite(loss.item() + sum(z.grad()).item())) << name << ' ' << count << ' ' << scale;
      }
    }
  }
}

TEST(Renyi, HandlesEveryOrderWherePIsZero) {
  const Tensor p = Tensor::from({0, 0.5, 0, 0.5, 0, 0, 0, 0, 0}, {3, 3});
  const Tensor q = (1 - Tensor::identity(3)) / 6;
  for (const float alpha : {0.01F, 0.5F, 1.0F, 2.0F, 50.0F}) {
    EXPECT_NEAR(renyi_divergence(alpha)(p, q).item(), std::log(3), 1e-4) << alpha;
  }
  EXPECT_REFUSED(renyi_divergence(0), "alpha");
}

TEST(Renyi, HasTheRightGradientAtOtherOrdersAndDegreesOfFreedom) {
  const Tensor p = gaussian_affinities(noise({8, 4}), 3);
  const auto loss = [&](const std::vector<Tensor>& z) { return renyi_divergence(2)(p, student_t_affinities(z[0], 3)); };
  EXPECT_LT(gradcheck(loss, {noise({8, 2}, 1).as_parameter()}), 1e-2);
}

}  // namespace
}  // namespace dren::testing
