// The anchored recipe, novelty and suspects, on tables of Gaussian clusters.

#include <dren/engine/ops.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/novelty.h>
#include <dren/nn/dren/suspects.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/neighbours/scores.h>
#include <dren/nn/neighbours/tsne.h>

#include <gmock/gmock.h>

#include <cmath>
#include <set>

namespace dren {
namespace {

struct Layout {
  int32_t classes = 4;
  int32_t count = 160;  ///< Of training rows, and of test rows after them.
  int64_t width = 12;
  float separation = 2;
};

/// Row i is of class i % classes.
struct Clusters {
  explicit Clusters(const Layout& layout = {}) : classes(layout.classes) {
    for (int32_t i = 0; i < 2 * layout.count; ++i) {
      Examples& side = i < layout.count ? train : test;
      side = std::move(side) + Examples{{i}, {i % classes}, {i}};
    }
    Random random({1});
    const Tensor centres = Tensor::normal({classes, layout.width}, layout.separation, random);
    table = rows_of(centres, (train + test).labels) + Tensor::normal({2 * layout.count, layout.width}, 1, random);
  }

  TrainedHead fit(const Settings& settings) const {
    return anchored_recipe().train({FeatureSet(table), train, {}, classes}, settings, cpu(), {});
  }
  Placement placed(const TrainedHead& trained, const Examples& side) const {
    return place(*trained.head, FeatureSet(table), side.rows, cpu());
  }
  double gate_accuracy(const TrainedHead& trained) const {
    return accuracy(most_likely(placed(trained, test).probabilities), test.labels);
  }
  double map_accuracy(const TrainedHead& trained) const {
    return accuracy(knn_classify(trained.place_held_out(train.rows).z, train.labels, placed(trained, test).z),
                    test.labels);
  }
  double trust(const TrainedHead& trained) const {
    return trustworthiness(rows_of(table, test.rows), placed(trained, test).z).value;
  }

  int32_t classes;
  Examples train, test;
  Tensor table;
};

Settings brief(int64_t epochs = 40) {
  Settings settings;
  settings.epochs = epochs;
  settings.batch = 64;
  return settings;
}

TEST(Anchored, MapIsAsAccurateAsTheGateForEveryDivergenceAndDimension) {
  const Clusters data({.classes = 8, .count = 240, .separation = 1.2F});
  for (const auto& [divergence, dim] : {std::pair{"kl", 2}, {"renyi", 3}, {"wasserstein", 16}, {"kl", 1}}) {
    Settings settings = brief();
    settings.divergence = divergence;
    settings.dim = dim;
    const TrainedHead trained = data.fit(settings);
    EXPECT_EQ(data.placed(trained, data.test).z.shape(), (Shape{240, dim}));
    EXPECT_GT(data.gate_accuracy(trained), 0.9);
    EXPECT_NEAR(data.map_accuracy(trained), data.gate_accuracy(trained), 0.03) << divergence << dim;
    EXPECT_LT(trained.history.back().loss, trained.history.front().loss);
  }
}

TEST(Anchored, GateBendsWhereNoLineSeparatesTheClasses) {
  Clusters data({.classes = 2, .count = 300, .width = 3, .separation = 0});
  const std::vector<float> x = data.table.values();
  for (Examples* side : {&data.train, &data.test}) {
    for (int i = 0; i < 300; ++i) side->labels[i] = int32_t{x[3 * side->rows[i]] * x[3 * side->rows[i] + 1] > 0};
  }
  EXPECT_GT(data.gate_accuracy(data.fit(brief(1))), 0.88);
}

TEST(Anchored, ConfidenceAndCrossValidationMatchTheTestAccuracy) {
  const Clusters data({.count = 800, .width = 40, .separation = 0.25F});
  const TrainedHead trained = data.fit(brief(1));
  const double right = data.gate_accuracy(trained);
  ASSERT_LT(right, 0.85);
  EXPECT_NEAR(mean(max(data.placed(trained, data.test).probabilities, 1)).item(), right, 0.05);
  EXPECT_NEAR(trained.validation_accuracy, right, 0.05);
}

TEST(Anchored, GroupsThatShareOnlyTheirLookEarnNoConfidence) {
  Clusters data({.classes = 40, .count = 240, .width = 60});
  data.train.groups = data.train.labels;
  for (int32_t& label : data.train.labels) label %= 2;
  data.classes = 2;
  EXPECT_LT(data.fit(brief(1)).validation_accuracy, 0.75);
  data.train.groups = data.train.rows;
  EXPECT_GT(data.fit(brief(1)).validation_accuracy, 0.95);
}

TEST(Anchored, WithoutLabelsItIsParametricTsne) {
  Clusters data;
  const std::vector<int32_t> truth = std::exchange(data.train.labels, std::vector<int32_t>(160, unlabelled));
  data.classes = 0;
  const TrainedHead trained = data.fit(brief());
  EXPECT_FALSE(data.placed(trained, data.test).probabilities.defined());
  EXPECT_GT(data.trust(trained), 0.9);
  data.train.labels = truth;
  EXPECT_GT(data.map_accuracy(trained), 0.95);
}

TEST(Anchored, HundredsOfClassesLieBesideTheirLikeAsInTsne) {
  const Clusters data({.classes = 400, .count = 1600, .separation = 3});
  const TrainedHead trained = data.fit(brief(10));
  EXPECT_NEAR(data.map_accuracy(trained), data.gate_accuracy(trained), 0.03);
  const Rows one_of_each = Rows(data.test.rows).first(400);
  const Tensor features = rows_of(data.table, one_of_each);
  EXPECT_GT(trustworthiness(features, place(*trained.head, FeatureSet(data.table), one_of_each, cpu()).z).value,
            trustworthiness(features, tsne(features).z).value - 0.08);
}

TEST(Anchored, AFewLabelsAmongManyAreEnough) {
  Clusters data;
  std::fill(data.train.labels.begin() + 12, data.train.labels.end(), unlabelled);
  const TrainedHead trained = data.fit(brief());
  EXPECT_GT(data.map_accuracy(trained), 0.95);
  EXPECT_GT(data.trust(trained), 0.9);
}

TEST(Anchored, AClassWithOneLabelIsPredictedBesideLargerOnes) {
  Clusters data({.width = 1000, .separation = 0.45F});
  data.train = data.train.at(rows_where(40, [](int32_t i) { return i % 4 != 0 || i == 0; }));
  const std::vector<int32_t> predicted = most_likely(data.placed(data.fit(brief(1)), data.test).probabilities);
  const std::vector<int32_t> own = rows_where(160, [](int32_t i) { return i % 4 == 0; });
  EXPECT_GT(accuracy(items_at(predicted, own), items_at(data.test.labels, own)), 0.7);
  EXPECT_GT(accuracy(predicted, data.test.labels), 0.9);
}

TEST(Anchored, AtLambdaOneLabelsDoNotMoveTheMap) {
  Clusters data;
  Settings settings = brief(3);
  settings.lambda = 1;
  const std::vector<float> before = data.placed(data.fit(settings), data.test).z.values();
  std::ranges::sort(data.train.labels);
  EXPECT_EQ(data.placed(data.fit(settings), data.test).z.values(), before);
}

TEST(Anchored, TinySetsWork) {
  for (const auto& [classes, count] : {std::pair{2, 8}, {2, 3}, {2, 2}, {1, 4}, {1, 1}}) {
    const Clusters data({.classes = classes, .count = count, .width = 100});
    const TrainedHead trained = data.fit(brief());
    EXPECT_TRUE(std::isfinite(sum(data.placed(trained, data.test).z).item())) << count;
    EXPECT_EQ(most_likely(data.placed(trained, data.train).probabilities), data.train.labels);
    if (count > classes) {  // One row for each class says nothing of the columns' scales.
      EXPECT_EQ(data.gate_accuracy(trained), 1) << classes << " classes in " << count;
    }
    const FeatureSet features(data.table);
    EXPECT_TRUE(std::isfinite(sum(Novelty::fit(features, {data.train}, 0, cpu()).novelty(data.table, {})).item()));
    EXPECT_EQ(rank_suspects(features, data.train, classes, 0, cpu()).size(), count);
  }
}

TEST(Anchored, ScaleConstantColumnsAndIdenticalRowsDoNoHarm) {
  for (const double scale : {1e-6, 1e6}) {
    Clusters data;
    data.table = scale * concatenate({data.table, Tensor::full({320, 1}, 7)}, 1);
    const TrainedHead trained = data.fit(brief());
    EXPECT_GT(data.map_accuracy(trained), 0.97) << scale;
    EXPECT_GT(data.trust(trained), 0.9) << scale;
  }
  Clusters same;
  same.table = Tensor::full({320, 12}, 3);
  const Placement placed = same.placed(same.fit(brief(3)), same.test);
  EXPECT_TRUE(std::isfinite(sum(placed.z).item()));
  EXPECT_NEAR(max(placed.probabilities, 1).values()[0], 0.25, 0.02);
}

TEST(Anchored, BitsDependOnNeitherThreadsNorTestRows) {
  Clusters data;
  const NamedTensors first = data.fit(brief(3)).head->state();
  data.table = concatenate({slice(data.table, 0, 0, 160), Tensor::zeros({160, 12})}, 0);
  set_thread_count(3);
  const NamedTensors second = data.fit(brief(3)).head->state();
  set_thread_count(0);
  for (const auto& [name, tensor] : first) EXPECT_EQ(tensor.values(), second.at(name).values()) << name;
}

TEST(Anchored, ASavedHeadPlacesOneSampleAsItDidAmongMany) {
  const Clusters data;
  const TrainedHead trained = data.fit(brief(3));
  const auto loaded = anchored_recipe().load(trained.head->state(), FeatureSet(data.table).shape(), 4, brief(), cpu());
  const Placement alone = (*loaded)({slice(data.table, 0, 165, 166)});
  const Placement among = data.placed(trained, data.test);
  EXPECT_LT(sum(abs(alone.z - slice(among.z, 0, 5, 6))).item(), 1e-4);
  EXPECT_LT(sum(abs(alone.probabilities - slice(among.probabilities, 0, 5, 6))).item(), 1e-5);
}

TEST(Anchored, ALossThatBlowsUpStopsTheRun) {
  Settings settings = brief();
  settings.rate = 1e20;
  EXPECT_THROW(Clusters().fit(settings), Error);
}

TEST(Sampling, FoldsKeepGroupsWholeUnlessAClassHasOnlyOne) {
  Examples examples;
  for (int32_t i = 0; i < 60; ++i) examples = examples + Examples{{i}, {i / 30}, {i < 30 ? i / 6 : 99}};
  const Folds folds = deal_folds(examples, 0);
  for (int i = 0; i < 30; ++i) EXPECT_EQ(folds.of[i], folds.of[i / 6 * 6]);
  EXPECT_EQ(std::set(folds.of.begin() + 30, folds.of.end()).size(), folds.count);
}

TEST(Novelty, IsHigherForAWithheldClassAndSurvivesSaving) {
  const Clusters data({.width = 200, .separation = 1});
  Examples known;
  for (const int32_t row : data.train.rows) {
    if (row % 4 != 0) known = std::move(known) + Examples{{row}, {row % 4}, {row}};
  }
  const FeatureSet features(data.table);
  const std::vector<float> sure(known.size(), 1);
  const Novelty novelty(Novelty::fit(features, {known, sure, sure}, 0, cpu()).novelty.state(), features.shape(), cpu());
  const Tensor queries = features.pooled(data.test.rows);
  const Tensor by_class = reshape(novelty(queries, {}), {-1, 4});
  EXPECT_GT((-max(-by_class, 0)).values()[0], max(reshape(slice(by_class, 1, 1, 4), {-1}), 0).item());
  EXPECT_GT(mean(novelty(queries, Tensor::full({160, 3}, 1.0F / 3))).item(), mean(by_class).item());
  EXPECT_GT(-max(-novelty(100 * queries, {}), 0).item(), 0.9);
  EXPECT_THROW(Novelty({}, features.shape(), cpu()), InputError);
}

TEST(Suspects, CopiesDoNotVouchForTheirWrongLabel) {
  Clusters data({.width = 300, .separation = 0.4F});
  data.train.labels[5] = 0;
  for (int copy = 0; copy < 3; ++copy) {
    data.train = data.train + Examples{{static_cast<int32_t>(data.table.size(0))}, {0}, {5}};
    data.table = concatenate({data.table, slice(data.table, 0, 5, 6)}, 0);
  }
  const std::vector<Suspect> suspects = rank_suspects(FeatureSet(data.table), data.train, 4, 0, cpu());
  for (int i = 0; i < 4; ++i) {
    EXPECT_THAT(suspects[i].row, ::testing::AnyOf(5, 320, 321, 322));
    EXPECT_EQ(suspects[i].likeliest, 1);
  }
}

TEST(Suspects, PlantedErrorsComeFirstWithTheirTrueClass) {
  Clusters data;
  for (const int row : {5, 50, 99}) data.train.labels[row] = (row + 1) % 4;
  data.train.labels[7] = unlabelled;
  const std::vector<Suspect> suspects = rank_suspects(FeatureSet(data.table), data.train, 4, 0, cpu());
  ASSERT_EQ(suspects.size(), 159);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(suspects[i].row, ::testing::AnyOf(5, 50, 99));
    EXPECT_EQ(suspects[i].likeliest, suspects[i].row % 4);
  }
}

}  // namespace
}  // namespace dren
