#include <dren/engine/parallel.h>
#include <dren/nn/losses.h>
#include <dren/nn/neighbours/kd_tree.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/neighbours/tsne.h>

#include "nn/support.h"
#include "support/errors.h"

#include <algorithm>

namespace dren::testing {
namespace {

using ::testing::ElementsAre;
using Labels = std::vector<int32_t>;

Tensor on_a_line(const std::vector<float>& places) { return Tensor::from(places, {std::ssize(places), 1}); }

std::vector<int32_t> indices_of(const Neighbours& neighbours) {
  std::vector<int32_t> all(neighbours.all.size());
  std::ranges::transform(neighbours.all, all.begin(), &Neighbour::index);
  return all;
}

TEST(Neighbours, MatchTheReference) {
  const NamedTensors reference = golden("neighbours");
  const Tensor& train = reference.at("train_features");
  const Tensor& test = reference.at("test_features");
  EXPECT_EQ(indices_of(nearest_neighbours(train, test, 3)), reference.at("knn3_indices").indices());

  const Labels predicted = knn_classify(train, reference.at("train_labels").indices(), test);
  const Labels expected = reference.at("knn3_labels").indices();
  const std::vector<int32_t> tied = reference.at("knn3_tied").indices();
  for (size_t i = 0; i < predicted.size(); ++i) EXPECT_TRUE(tied[i] != 0 || predicted[i] == expected[i]) << i;

  EXPECT_NEAR(trustworthiness(train, reference.at("train_z")).value, reference.at("trustworthiness10").item(), 1e-6);
  EXPECT_LT(relative_error(place_among(train, reference.at("train_z"), test), reference.at("test_z")), 1e-4);
}

TEST(Neighbours, AreTheSameThroughATreeEvenAmongTies) {
  const auto on_a_grid = [](const Tensor& x) { return greater(x, 0) + greater(x, 0.5) + greater(x, -0.5); };
  for (const int64_t width : {1, 2, 3, 8}) {
    for (const int64_t count : {1, 17, 33, 3001}) {
      const Tensor points = noise({count, width});
      const Tensor queries = noise({200, width}, 1);
      const int64_t k = std::min<int64_t>(count, 11);
      const auto expect_the_same = [&](const Tensor& among, const Tensor& from) {
        EXPECT_EQ(nearest_in_tree(among, from, k).indices(),
                  top_k(squared_distances(from, among), k, Extreme::smallest).indices());
      };
      expect_the_same(points, queries);
      expect_the_same(on_a_grid(points), on_a_grid(queries) / 2);
    }
  }
}

TEST(Neighbours, AreFoundAmongManyEqualPointsAndBesideNaN) {
  const Neighbours copies = nearest_others(Tensor::zeros({100'000, 2}), 2);
  EXPECT_EQ(copies.of(99'999)[1].index, 1);
  const Tensor points = noise({2000, 2});
  points.data()[0] = NAN;
  const std::vector<int32_t> found = nearest_neighbours(points, points, 1).indices();
  EXPECT_EQ(found, sample_indices(2000, 2000, 0));
}

TEST(Neighbours, AreFoundAcrossChunksOfQueries) {
  const Tensor points = noise({2000, 4});
  EXPECT_EQ(indices_of(nearest_neighbours(points, points, 1)), sample_indices(2000, 2000, 0));
}

TEST(Neighbours, LeaveOutThePointItselfEvenAmongCopies) {
  EXPECT_THAT(indices_of(nearest_others(on_a_line({5, 5, 5, 9}), 1)), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(indices_of(nearest_others(on_a_line({1, 2}), 10)), ElementsAre(1, 0));
  EXPECT_EQ(nearest_others(on_a_line({1}), 10).k, 0);
}

TEST(Neighbours, ComeInOrderFromLongRowsWithTiesAndNaN) {
  std::vector<float> places(1000, NAN);
  places[700] = places[999] = INFINITY;
  EXPECT_THAT(indices_of(nearest_neighbours(on_a_line(places), on_a_line({0}), 3)), ElementsAre(700, 999, 0));
  for (size_t i = 1; i < places.size(); ++i) places[i] = static_cast<float>(i % 333);
  EXPECT_THAT(indices_of(nearest_neighbours(on_a_line(places), on_a_line({0}), 5)), ElementsAre(333, 666, 999, 1, 334));
}

TEST(Knn, GivesATieToTheNearestAndIgnoresUnlabelledPoints) {
  const Tensor points = on_a_line({0, 1, 2, 3});
  const Tensor queries = on_a_line({0, 3});
  EXPECT_THAT(knn_classify(points, Labels{unlabelled, 7, 2, 5}, queries), ElementsAre(7, 5));
  EXPECT_THAT(knn_classify(points, Labels{1, 4, 4, 1}, queries), ElementsAre(4, 4));
  EXPECT_THAT(knn_classify(points, Labels(4, unlabelled), queries), ElementsAre(unlabelled, unlabelled));
  EXPECT_TRUE(knn_classify(points, Labels{1, 4, 4, 1}, on_a_line({})).empty());
  EXPECT_REFUSED(knn_classify(points, Labels{1, 4, 4, 1}, queries, 0), "k must be at least 1");
}

TEST(Scores, CountOnlyWhatIsLabelled) {
  EXPECT_EQ(accuracy(Labels{0, 1, 1}, Labels{0, unlabelled, 2}), 0.5);
  EXPECT_TRUE(std::isnan(accuracy(Labels{0}, Labels{unlabelled})));
}

TEST(Trustworthiness, HandlesFewPointsAndSamplesMany) {
  EXPECT_TRUE(std::isnan(trustworthiness(noise({2, 3}), noise({2, 2})).value));
  EXPECT_EQ(trustworthiness(noise({5, 2}), noise({5, 2})).value, 1);
  const Trustworthiness random_map = trustworthiness(noise({6000, 2}), noise({6000, 2}, 1), 2);
  EXPECT_EQ(random_map.points, quadratic_limit);
  EXPECT_NEAR(random_map.value, 0.5, 0.02);
}

TEST(Tsne, SeparatesClustersWithTheSameBitsOnAnyThreadCount) {
  Labels labels(120);
  for (int32_t i = 0; i < 120; ++i) labels[i] = i % 4;
  const Tensor features = 6 * take_rows(noise({4, 10}), indices(labels)) + noise({120, 10}, 1);
  const TsneOptions options = {.perplexity = 10, .iterations = 400};
  const TsneMap map = tsne(features, options);
  EXPECT_EQ(knn_classify(map.z, labels, map.z, 10), labels);
  EXPECT_LT(map.divergence, 0.5);

  set_thread_count(1);
  EXPECT_EQ(tsne(features, options).z.values(), map.z.values());
  set_thread_count(0);
}

TEST(Tsne, UnfoldsASmallSetThatTheEarlyPullCollapses) {
  const Tensor features = noise({40, 2});
  EXPECT_GT(trustworthiness(features, tsne(features).z, 5).value, 0.95);
}

TEST(Tsne, MapsOneOrTwoOrIdenticalPoints) {
  for (const Tensor& features : {noise({1, 3}), noise({2, 3}), noise({5, 3}), Tensor::zeros({9, 3})}) {
    const TsneMap map = tsne(features, {.dim = 3, .iterations = 100});
    EXPECT_EQ(map.z.shape(), features.shape());
    EXPECT_TRUE(std::isfinite(map.divergence + sum(map.z).item()));
  }
}

TEST(Placement, InterpolatesButNeverExtrapolates) {
  const Tensor placed = place_among(on_a_line({0, 0, 4}), on_a_line({10, 10, 30}), on_a_line({1, 0, -5, 9}));
  EXPECT_LT(relative_error(placed, on_a_line({15, 10, 10, 30})), 1e-6);
}

}  // namespace
}  // namespace dren::testing
