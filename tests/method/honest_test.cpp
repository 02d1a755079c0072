// The map and the scores must claim no more than the data holds. Each test trains on a table with default settings.

#include <dren/data/npy.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/run/outputs.h>
#include <dren/nn/neighbours/knn.h>

#include "support/files.h"

#include <gmock/gmock.h>

namespace dren::testing {
namespace {

using ::testing::HasSubstr;

class Honest : public ::testing::Test {
 protected:
  /// Row i lies around the centre of class `classes[i]`.
  Tensor clusters(const std::vector<int32_t>& classes, int64_t width, float separation) {
    Random centres({1});
    return rows_of(Tensor::normal({20, width}, separation, centres), classes) +
           Tensor::normal({std::ssize(classes), width}, 1, random);
  }

  static std::vector<int32_t> in_turn(int32_t count, int32_t classes) {
    std::vector<int32_t> labels = first_rows(count);
    for (int32_t& label : labels) label %= classes;
    return labels;
  }

  Dataset table(const Tensor& rows, const std::vector<int32_t>& labels) const {
    Dataset data = open_dataset(folder.write("table.npy", encode_npy(rows.values(), rows.size(0), rows.size(1))));
    for (size_t i = 0; i < labels.size(); ++i) data.items[i].label = labels[i] == unlabelled ? "" : text(labels[i]);
    return data;
  }

  /// The share of `rows` that have the label of their nearest other on the map.
  static double agreement(const Tensor& z, const std::vector<int32_t>& labels, Rows rows) {
    const std::vector<int32_t> own = items_at(labels, rows);
    return accuracy(items_at(own, nearest_others(rows_of(z, rows), 1).indices()), own);
  }

  /// Each sample's distance from the median of its predicted class's training points, over their median distance.
  static std::vector<float> reach(const Model& model, const Predictions& placed) {
    const auto& [z, novelty, labels, contents, sample_features, sample_labels] = model.training();
    const int64_t classes = std::ssize(model.classes());
    const Tensor cores = class_medians(z, labels, classes);
    const auto distances = [&](const Tensor& points, Rows of) {
      const Tensor away = points - rows_of(cores, of);
      return sqrt(sum(away * away, 1, ReducedAxis::keep));
    };
    return (distances(placed.z, placed.labels) /
            rows_of(class_medians(distances(z, labels), labels, classes), placed.labels))
        .values();
  }

  /// How well `scores` ranks the marked among `rows` above the others.
  static double ranks(const std::vector<float>& scores, Rows rows, const std::function<bool(int32_t)>& marked) {
    std::vector<float> higher, lower;
    for (const int32_t row : rows) (marked(row) ? higher : lower).push_back(scores[row]);
    return auroc(higher, lower);
  }

  TemporaryFolder folder;
  Random random{0};
};

TEST_F(Honest, NoiseGetsTheMapThatItWouldWithoutLabelsAndAWarning) {
  const std::vector<int32_t> labels = in_turn(500, 10);
  const Dataset data = table(clusters(labels, 128, 0), labels);
  const dren::Run run = train(data, Settings::parse({{"epochs", "50"}}));
  EXPECT_LT(agreement(run.predictions.z, labels, first_rows(500)), 0.17);
  EXPECT_EQ(run.predictions.z.values(),
            train(data, Settings::parse({{"epochs", "50"}, {"lambda", "1"}})).predictions.z.values());
  EXPECT_THAT(summary(run), HasSubstr("no better than chance"));
}

TEST_F(Honest, TrainingRowsLookNoCleanerThanTestRows) {
  const std::vector<int32_t> labels = in_turn(800, 4);
  const dren::Run run = train(table(clusters(labels, 400, 0.13F), labels), Settings::parse({{"test-fraction", "0.5"}}));
  const double tested = agreement(run.predictions.z, labels, run.fold.test.rows);
  ASSERT_LT(tested, 0.85);
  EXPECT_LT(agreement(run.predictions.z, labels, run.fold.rows(Split::train)), tested + 0.05);
  EXPECT_EQ(warning(run), "");
}

TEST_F(Honest, RememberedAndNewRowsGetTheSameResultsMixedAsAlone) {
  const std::vector<int32_t> labels = in_turn(900, 3);
  const Dataset data = table(clusters(labels, 8, 1), labels);
  std::map<std::string, int64_t> left;
  Resources resources;
  resources.progress.on_step = [&](std::string_view stage, int64_t done, int64_t total) {
    left[std::string(stage)] = total - done;
    return true;
  };
  const dren::Run run = train(data, Settings::parse({{"epochs", "3"}}), resources);
  EXPECT_EQ(run.workload.data.features.data(), data.features.data());
  for (const char* stage : {"Placing the training set", "Measuring novelty", "Placing", "Checking the labels"}) {
    EXPECT_THAT(left, ::testing::Contains(::testing::Pair(stage, 0)));
  }
  for (int32_t row = 0; row < 900; row += 29) {
    const Predictions alone = run.model.predict_all(FeatureSet(slice(data.features, 0, row, row + 1)));
    EXPECT_NEAR(alone.z.data()[0], run.predictions.z.data()[2 * int64_t{row}], 1e-3);
    EXPECT_NEAR(alone.novelty[0], run.predictions.novelty[row], 1e-4);
    EXPECT_NEAR(alone.confidence[0], run.predictions.confidence[row], 1e-4);
    EXPECT_EQ(alone.labels[0], run.predictions.labels[row]);
  }
}

TEST_F(Honest, WrongAndUnfamiliarRowsLieFarFromTheirCore) {
  const std::vector<int32_t> labels = in_turn(1500, 5);
  const dren::Run run = train(table(clusters(labels, 40, 0.55F), labels), Settings::parse({{"test-fraction", "0.5"}}));
  const auto is_wrong = [&](int32_t row) { return run.predictions.labels[row] != labels[row]; };
  EXPECT_GT(ranks(reach(run.model, run.predictions), run.fold.test.rows, is_wrong), 0.68);

  const std::vector<int32_t> next = in_turn(600, 6);
  const Predictions placed = run.model.predict_all(FeatureSet(clusters(next, 40, 0.55F)));
  const auto is_new = [&](int32_t row) { return next[row] == 5; };
  EXPECT_GT(ranks(reach(run.model, placed), first_rows(600), is_new),
            ranks(placed.novelty, first_rows(600), is_new) - 0.1);
}

TEST_F(Honest, AboutOneOrdinaryRowInTwentyIsUnknownUnderEitherRecipe) {
  const std::vector<int32_t> labels = in_turn(1000, 4);
  for (const char* recipe : {"anchored", "paper"}) {
    for (const int64_t width : {4, 60}) {
      const Model model =
          train(table(clusters(labels, width, 2), labels), Settings::parse({{"recipe", recipe}, {"epochs", "2"}}))
              .model;
      const Predictions placed = model.predict_all(FeatureSet(clusters(in_turn(2000, 4), width, 2)));
      EXPECT_NEAR(std::ranges::count(placed.unknown, 1) / 2000.0, 0.05, 0.03) << recipe << width;
    }
  }
}

TEST_F(Honest, TheThresholdAllowsForTheLookOfANewGroup) {
  const auto grouped = [&](const std::vector<int32_t>& labels) {
    std::vector<int32_t> groups = first_rows(std::ssize(labels));
    for (int32_t& group : groups) group /= 20;
    return clusters(labels, 60, 2) + rows_of(Tensor::normal({std::ssize(labels) / 20, 60}, 1, random), groups);
  };
  const std::vector<int32_t> labels = in_turn(800, 2);
  Dataset data = table(grouped(labels), labels);
  for (int64_t i = 0; i < data.size(); ++i) data.items[i].group = text(i / 20);
  const Model model = train(data, Settings::parse({{"epochs", "2"}})).model;
  EXPECT_LT(std::ranges::count(model.predict_all(FeatureSet(grouped(labels))).unknown, 1) / 800.0, 0.12);
}

TEST_F(Honest, AClassThatNobodyLabelledIsNovelAndCountsTowardTrustworthiness) {
  const std::vector<int32_t> classes = in_turn(400, 5);
  std::vector<int32_t> labels = classes;
  for (int32_t i = 0; i < 400; ++i) labels[i] = classes[i] == 4 || i % 2 == 0 ? unlabelled : classes[i];
  const dren::Run run = train(table(clusters(classes, 60, 1), labels), Settings::parse({{"epochs", "2"}}));
  const std::vector<int32_t> blank = rows_where(400, [&](int32_t row) { return labels[row] == unlabelled; });
  EXPECT_GT(ranks(run.predictions.novelty, blank, [&](int32_t row) { return classes[row] == 4; }), 0.95);
  EXPECT_EQ(run.test.trustworthiness.points, std::ssize(blank) + run.test.samples);
}

TEST_F(Honest, NoveltyInANarrowTableGoesByDistanceAndNotDirection) {
  // The new class lies straight out from the known ones' middle, beyond one of them.
  const auto along_a_line = [&](const std::vector<int32_t>& classes) {
    return rows_of(Tensor::from({-2, 2, 7}, {3, 1}), classes) + clusters(classes, 4, 0);
  };
  const std::vector<int32_t> labels = in_turn(100, 2);
  const Model model = train(table(along_a_line(labels), labels), Settings::parse({{"epochs", "2"}})).model;
  const Predictions placed = model.predict_all(FeatureSet(along_a_line(in_turn(150, 3))));
  EXPECT_GT(ranks(placed.novelty, first_rows(150), [](int32_t row) { return row % 3 == 2; }), 0.95);
}

TEST_F(Honest, OneClassOfGoodPartsIsJudgedByNoveltyAndNotByAccuracy) {
  std::vector<int32_t> labels(160);
  std::fill(labels.begin() + 130, labels.end(), 1);
  Dataset data = table(clusters(labels, 40, 1), labels);
  for (int64_t i = 0; i < data.size(); ++i) data.items[i].split = i < 100 ? Split::train : Split::test;
  const dren::Run run = train(data, Settings::parse({{"epochs", "2"}}));
  EXPECT_TRUE(std::isnan(run.test.accuracy));
  EXPECT_GT(run.test.novelty_auroc, 0.95);
  EXPECT_EQ(findings(run).front().name, "Novelty's AUROC");
}

TEST_F(Honest, RareClassesSurviveTheSamplingOfALargeSetUnderTheirTruePriors) {
  std::vector<int32_t> labels = in_turn(140'000, 2);  // More than the gate learns from.
  for (int32_t i = 0; i < 200; ++i) labels[i] = 2 + i % 4;
  const FeatureSet features(clusters(labels, 32, 1.2F));
  const std::vector<int32_t> rows = first_rows(140'000);
  const TrainedHead trained =
      anchored_recipe().train({features, {rows, labels, rows}, {}, 6}, Settings::parse({{"epochs", "1"}}), cpu(), {});
  const auto recall = [&](const std::vector<int32_t>& truth) {
    return accuracy(most_likely((*trained.head)({clusters(truth, 32, 1.2F)}).probabilities), truth);
  };
  labels.resize(200);
  EXPECT_GT(recall(labels), 0.94);
  EXPECT_GT(recall(in_turn(2000, 2)), 0.995);
}

TEST_F(Honest, TheMapWithoutLabelsKeepsNewRowsAmongTheirKind) {
  const std::vector<int32_t> classes = in_turn(1000, 20);
  const dren::Run run = train(table(clusters(classes, 48, 1), {}), Settings());
  const std::vector<int32_t> seen = run.fold.rows(Split::train);
  const std::vector<int32_t>& test = run.fold.test.rows;
  EXPECT_GT(accuracy(knn_classify(rows_of(run.predictions.z, seen), items_at(classes, seen),
                                  rows_of(run.predictions.z, test)),
                     items_at(classes, test)),
            0.97);
}

TEST_F(Honest, ColumnsInDifferentUnitsCountAlikeAndAnEmbeddingIsLeftAlone) {
  const std::vector<int32_t> classes = in_turn(300, 3);
  const Tensor with_loud_noise = concatenate({clusters(classes, 8, 2), 1000 * clusters(classes, 1, 0)}, 1);
  EXPECT_GT(agreement(train(table(with_loud_noise, {}), Settings()).predictions.z, classes, first_rows(300)), 0.95);

  const Tensor components = concatenate({clusters(classes, 40, 1), 1e-6 * clusters(classes, 8, 0)}, 1);
  EXPECT_EQ(load_workload(table(components, {}), Settings(), {}).features.embeddings(first_rows(300)).values(),
            components.values());
}

TEST_F(Honest, AColumnThatIsRarelyNonZeroIsKept) {
  std::vector<int32_t> words(4000);
  for (int32_t& word : words) word = static_cast<int32_t>(random.below(500));
  std::vector<int32_t> labels = words;
  for (int32_t& label : labels) label %= 3;
  const Tensor rows = concatenate({rows_of(Tensor::identity(500), words), clusters(labels, 1, 0)}, 1);
  EXPECT_GT(train(table(rows, labels), Settings::parse({{"epochs", "1"}})).test.accuracy, 0.97);
}

TEST(Scores, GiveEachClassItsPrecisionAndRecall) {
  Fold fold;
  fold.classes = {"a", "b"};
  fold.training.train = {{4, 5}, {0, 1}, {4, 5}};
  fold.test = {{0, 1, 2, 3}, {0, 0, 0, 1}, {0, 1, 2, 3}};
  const Tensor z = Tensor::from({0, 1, 2, 3, 4, 5}, {6, 1});
  const std::vector<float> ones(6, 1);
  const Scores scores =
      score({.z = z, .labels = {0, 0, 1, 1, 0, 1}, .confidence = ones, .novelty = ones, .inputs = FeatureSet(z)}, fold);
  EXPECT_DOUBLE_EQ(scores.classes[0].recall, 2.0 / 3);
  EXPECT_EQ(scores.classes[0].precision, 1);
  EXPECT_EQ(scores.classes[1].recall, 1);
  EXPECT_EQ(scores.classes[1].precision, 0.5);
  EXPECT_EQ(scores.chance, 0.75);
}

}  // namespace
}  // namespace dren::testing
