// The parts of nn/statistics, each against its definition.

#include <dren/engine/ops.h>
#include <dren/nn/losses.h>
#include <dren/nn/statistics/calibration.h>
#include <dren/nn/statistics/conjugate_gradients.h>
#include <dren/nn/statistics/discriminants.h>
#include <dren/nn/statistics/sampling.h>
#include <dren/nn/statistics/scaling.h>

#include <gmock/gmock.h>

#include <algorithm>

namespace dren {
namespace {

using ::testing::ElementsAre;

float largest(const Tensor& x) { return max(reshape(abs(x), {-1}), 0).item(); }

Tensor normal(const Shape& shape, uint64_t seed) {
  Random random({seed});
  return Tensor::normal(shape, 1, random);
}

OfRows reader(const Tensor& x) {
  return [x](std::span<const int32_t> rows) { return rows_of(x, rows); };
}

Tensor standardised(const Tensor& x) {
  const Standardiser standardise(Scope::random(0), x.size(1), Scaling::any);
  standardise.fit(reader(x), first_rows(x.size(0)));
  return standardise(x);
}

TEST(ConjugateGradients, SolveEveryShiftAndStayFiniteOnceSolved) {
  const Tensor root = normal({4, 6}, 1);
  const Tensor a = matmul(root, root, Transposed::a);
  const Tensor targets = concatenate({normal({2, 6}, 2), Tensor::zeros({1, 6})}, 0);
  const std::vector<float> shifts = {0.1F, 1, 30};
  const Tensor solutions = solve_shifted([&](const Tensor& v) { return matmul(v, a); }, targets, shifts, 60);
  for (int i = 0; i < 3; ++i) {
    const Tensor x = reshape(slice(solutions, 0, i, i + 1), {3, 6});
    EXPECT_LT(sum(abs(matmul(x, a) + shifts[i] * x - targets)).item(), 1e-3) << shifts[i];
  }
}

// Few rows go through the rows at each step; many go through their second moments.
class DiscriminantsOfRows : public ::testing::TestWithParam<std::pair<int32_t, int32_t>> {};
INSTANTIATE_TEST_SUITE_P(FewAndMany, DiscriminantsOfRows,
                         ::testing::Values(std::pair(18, 3), std::pair(3600, 3), std::pair(3600, 401)));

TEST_P(DiscriminantsOfRows, SolveTheirEquationWithoutTheirFold) {
  const auto [count, classes] = GetParam();
  std::vector<int32_t> labels;
  std::vector<int32_t> fold_of;
  std::vector<int32_t> outside;
  for (int32_t i = 0; i < count; ++i) {
    labels.push_back(i % classes);
    fold_of.push_back(i % 2);
    if (i % 2 != 0) outside.push_back(i);
  }
  const Tensor x = standardised(normal({count, 8}, 3) + rows_of(normal({classes, 8}, 4), labels));
  const Discriminants fitted = fit_discriminants(reader(x), labels, classes, fold_of, 3, {0.5F});

  const Tensor all_residuals = x - rows_of(class_means(reader(x), labels, classes), labels);
  const float variance = mean(all_residuals * all_residuals).item();
  const Tensor means = class_means(reader(rows_of(x, outside)), items_at(labels, outside), classes);
  const Tensor residuals = rows_of(x, outside) - rows_of(means, items_at(labels, outside));
  const Tensor covariance = matmul(residuals, residuals, Transposed::a) / static_cast<double>(outside.size());
  const Tensor w = reshape(fitted[0].weights, {classes, 8});
  EXPECT_LT(largest(matmul(w, covariance) + 0.5 * variance * w - means), 1e-3);
  EXPECT_LT(largest(fitted[0].biases + sum(w * means, 1) / 2), 1e-4);

  const Tensor held_out = held_out_scores(fitted, x, fold_of);
  EXPECT_LT(largest(rows_of(held_out - fitted[1](x), outside)), 1e-4);
}

TEST(Standardiser, TakesColumnsOfAnyScaleAndSilencesConstantOnes) {
  const Tensor x = normal({500, 3}, 5) * Tensor::from({1e-6F, 1e6F, 0}, {3}) + Tensor::from({0, 3e6F, 0.1F}, {3});
  const Tensor y = standardised(x);
  EXPECT_LT(largest(mean(y, 0)), 1e-4);
  EXPECT_LT(largest(mean(y * y, 0) - Tensor::from({1, 1, 0}, {3})), 1e-4);
}

TEST(PrincipalAxes, AreOrderedOrthonormalAndZeroBeyondTheRank) {
  const Tensor axes = principal_axes(normal({400, 4}, 6) * Tensor::from({1, 0, 25, 5}, {4}), 4, 0);
  const Tensor expected = Tensor::from({0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0}, {4, 4});
  EXPECT_LT(largest(abs(axes) - expected), 0.05);
}

TEST(Sampling, CutsTheLargeClassesFirst) {
  std::vector<int32_t> labels(1003, 0);
  std::fill_n(labels.begin(), 200, 1);
  std::fill_n(labels.end() - 3, 3, 2);
  std::vector<int> counts(3);
  for (const int32_t i : balanced_sample(labels, 100, 0)) ++counts[labels[i]];
  EXPECT_THAT(counts, ElementsAre(48, 49, 3));
  counts = {0, 0, 0};
  for (const int32_t i : balanced_sample(labels, 600, 0)) ++counts[labels[i]];
  EXPECT_THAT(counts, ElementsAre(397, 200, 3));
  EXPECT_EQ(balanced_sample(labels, 5000, 0).size(), labels.size());
}

TEST(Temperature, UndoesAKnownOverconfidence) {
  const Tensor logits = 2 * normal({4000, 2}, 7);
  const std::vector<float> probabilities = softmax(logits).values();
  Random random({8});
  std::vector<int32_t> labels(4000);
  for (int i = 0; i < 4000; ++i)
    labels[i] = i % 10 == 0 ? unlabelled : int32_t{random.uniform() > probabilities[2 * i]};
  EXPECT_NEAR(fit_temperature(3 * logits, labels), 3, 0.25);
}

TEST(Temperature, ClaimsNoCertaintyFromAFewRightAnswers) {
  const Tensor logits = Tensor::from({9, 0, 0, 9}, {2, 2});
  EXPECT_NEAR(softmax(logits / fit_temperature(logits, std::vector{0, 1})).values()[0], 7.0 / 8, 0.01);
  EXPECT_EQ(fit_temperature(logits, std::vector{unlabelled, unlabelled}), 1);
}

}  // namespace
}  // namespace dren
