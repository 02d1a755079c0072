#include <dren/nn/dren/queue.h>

#include <gmock/gmock.h>

#include <algorithm>

namespace dren {
namespace {

using ::testing::UnorderedElementsAre;

constexpr int32_t clusters = 4, count = 400;

/// Row i is in cluster i % 4, and no class is known.
Predictions four_clusters() {
  Random random({0});
  std::vector<float> values;
  for (int32_t row = 0; row < count; ++row) {
    for (int32_t column = 0; column < 16; ++column) {
      values.push_back(static_cast<float>(random.normal() + (column % clusters == row % clusters ? 6 : 0)));
    }
  }
  Predictions predictions;
  predictions.inputs = FeatureSet(Tensor::from(values, {count, 16}));
  predictions.labels.assign(count, unlabelled);
  predictions.confidence.resize(count);
  predictions.novelty.resize(count);
  return predictions;
}

std::vector<int32_t> clusters_of_first(const std::vector<int32_t>& queue, int64_t length) {
  std::vector<int32_t> found(length);
  std::transform(queue.begin(), queue.begin() + length, found.begin(), [](int32_t row) { return row % clusters; });
  return found;
}

TEST(Queue, StartsInEachClusterThatHasNoLabel) {
  const std::vector<int32_t> all = first_rows(count), others(all.begin() + 2, all.end());
  EXPECT_THAT(clusters_of_first(labelling_queue(four_clusters(), {}, all, 0), 4), UnorderedElementsAre(0, 1, 2, 3));
  const std::vector<int32_t> queue = labelling_queue(four_clusters(), first_rows(2), others, 0);
  EXPECT_THAT(clusters_of_first(queue, 2), UnorderedElementsAre(2, 3));
  EXPECT_TRUE(std::ranges::is_permutation(queue, others));
}

TEST(Queue, PutsTheUnknownAndTheDoubtfulBeforeTheSure) {
  Predictions predictions = four_clusters();
  predictions.labels.assign(count, 0);
  for (int32_t row = 0; row < count; ++row) {
    predictions.unknown.push_back(row % clusters == 3 ? 1 : 0);
    predictions.confidence[row] = row % clusters == 1 ? 0.5F : 0.99F;
  }
  const std::vector<int32_t> queue = labelling_queue(predictions, {}, first_rows(count), 0);
  EXPECT_THAT(clusters_of_first(queue, 2), ::testing::ElementsAre(3, 1));
  EXPECT_EQ(queue[100] % clusters, 3);
  EXPECT_EQ(queue.back() % 2, 0);
}

}  // namespace
}  // namespace dren
