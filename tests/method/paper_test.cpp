#include <dren/nn/dren/paper/training.h>

#include "support/errors.h"
#include "support/training.h"

#include <cmath>
#include <set>

namespace dren::testing {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

TEST(Settings, FollowTheRecipeThatIsNamedOrImplied) {
  EXPECT_EQ(Settings::parse({}), Settings());
  EXPECT_EQ(Settings::parse({{"recipe", "paper"}}), Settings::paper());
  EXPECT_EQ(Settings::parse({{"histogram", "true"}}).perplexity, 30);
  EXPECT_EQ(Settings::parse({{"encoder", "false"}}).recipe, "paper");
  EXPECT_EQ(Settings::parse({{"finetune", "true"}}).views, Settings::fresh_views);
  EXPECT_EQ(Settings::parse({{"histogram", "false"}}).recipe, "anchored");
}

TEST(Settings, SurviveBeingWrittenDown) {
  const Settings changed =
      Settings::parse({{"finetune", "true"}, {"lambda", "0.1"}, {"group-by", "(a|b)_"}, {"test-fraction", "0"}});
  for (const Settings& settings : {Settings(), Settings::paper(), changed})
    EXPECT_EQ(Settings::parse(settings.to_text()), settings);
  EXPECT_EQ(changed.to_text().size(), all_settings().size());
}

TEST(Settings, RefuseBadValuesByName) {
  const auto parse = [](const std::string& name, const std::string& value) { Settings::parse({{name, value}}); };
  EXPECT_REFUSED(parse("lambda", "1.5"), "--lambda: 1.5 is not between 0 and 1");
  EXPECT_REFUSED(parse("lambda", "nan"), "--lambda");
  EXPECT_REFUSED(parse("dim", "2.5"), "--dim: '2.5' is not a whole number");
  EXPECT_REFUSED(parse("fold", "0"), "--fold");
  EXPECT_REFUSED(parse("divergence", "kl|renyi"), "is not one of");
  EXPECT_REFUSED(parse("colour", "red"), "no such setting");
  EXPECT_REFUSED(parse("bins", "8"), "--bins: only --recipe paper");
  EXPECT_REFUSED(Settings::parse({{"recipe", "anchored"}, {"finetune", "true"}}), "only --recipe paper");
  EXPECT_REFUSED(Settings::parse({{"encoder", "false"}, {"lambda", "0.5"}}), "--no-encoder");
}

/// Rows around one centre for each of three classes, of which every fifth is for validation.
TrainingSet blobs(int32_t count, float scale = 1, float spread = 0.3F) {
  Random random({1});
  std::vector<float> values;
  TrainingSet data = {.classes = 3};
  for (int32_t row = 0; row < count; ++row) {
    for (int column = 0; column < 6; ++column)
      values.push_back(scale * ((column == row % 3 ? 2 : 0) + spread * random.normal()));
    values.push_back(7 * scale);  // A constant column.
    Examples& side = row % 5 == 4 ? data.validation : data.train;
    side = side + Examples{{row}, {row % 3}, {row}};
  }
  data.features = FeatureSet(Tensor::from(values, {count, 7}));
  return data;
}

TrainedHead train_head(const TrainingSet& data, SettingsText given, const Progress& progress = {}) {
  given.merge(SettingsText{{"recipe", "paper"}, {"epochs", "15"}, {"batch", "32"}});
  return paper_recipe().train(data, Settings::parse(given), cpu(), progress);
}

double validation_accuracy(const TrainedHead& trained, const TrainingSet& data) {
  return accuracy(most_likely(place(*trained.head, data.features, data.validation.rows, cpu()).probabilities),
                  data.validation.labels);
}

TEST(PaperRecipe, LearnsUnderEveryDivergenceAndAtAnyScale) {
  for (const auto& [divergence, scale] :
       {std::pair{"kl", 1e-6F}, {"kl", 1e6F}, {"renyi", 1.0F}, {"wasserstein", 1.0F}}) {
    const TrainingSet data = blobs(100, scale);
    const TrainedHead trained = train_head(data, {{"divergence", divergence}});
    EXPECT_GE(validation_accuracy(trained, data), 0.95) << divergence << ' ' << scale;
    EXPECT_LT(trained.history.back().loss, trained.history.front().loss);
  }
}

TEST(PaperRecipe, KeepsTheEpochWithTheBestValidationAccuracy) {
  const TrainingSet data = blobs(200, 1, 2);
  const TrainedHead trained = train_head(data, {{"epochs", "30"}});
  const float best = std::ranges::max(trained.history, {}, &Epoch::validation_accuracy).validation_accuracy;
  ASSERT_LT(trained.history.back().validation_accuracy, best);
  EXPECT_FLOAT_EQ(validation_accuracy(trained, data), best);
}

TEST(PaperRecipe, TrainsOnALastBatchOfOneAndLowersThePerplexity) {
  const TrainingSet data = blobs(21);
  ASSERT_EQ(data.train.size(), 17);
  std::string notes;
  std::set<int64_t> done;
  const Progress progress = {
      [&](std::string_view /*stage*/, int64_t count, int64_t /*total*/) { return done.insert(count).second; },
      [&](std::string_view line) { notes += line; }};
  EXPECT_TRUE(std::isfinite(train_head(data, {{"batch", "16"}, {"epochs", "2"}}, progress).history.back().loss));
  EXPECT_EQ(done, (std::set<int64_t>{0, 1, 2, 3}));  // It counts steps: two in each epoch.
  EXPECT_THAT(notes, HasSubstr("Perplexity lowered from 30 to 5"));
}

TEST(PaperRecipe, StaysFiniteOnIdenticalRows) {
  EXPECT_TRUE(std::isfinite(train_head(blobs(40, 0), {}).history.back().loss));
}

TEST(PaperRecipe, AtLambdaOneNeedsNoLabelsAndLeavesTheClassifierAlone) {
  TrainingSet data = blobs(60);
  const NamedTensors with_labels = train_head(data, {{"lambda", "1"}}).head->state();
  const PaperNetwork untrained(Scope::random(0), data.features.shape(), 3, Settings::paper());
  EXPECT_EQ(with_labels.at("classifier.weight").values(), untrained.state().at("classifier.weight").values());
  std::ranges::fill(data.train.labels, unlabelled);
  data.classes = 0;
  EXPECT_EQ(train_head(data, {{"lambda", "1"}}).head->state().at("encoder.3.weight").values(),
            with_labels.at("encoder.3.weight").values());
}

TEST(PaperRecipe, CalibratesItsConfidence) {
  const TrainingSet data = blobs(1500, 1, 1.5F);
  const TrainedHead trained = train_head(data, {{"lambda", "0.95"}, {"batch", "128"}, {"epochs", "4"}});
  const Tensor confidence = max(place(*trained.head, data.features, data.validation.rows, cpu()).probabilities, 1);
  EXPECT_NEAR(mean(confidence).item(), validation_accuracy(trained, data), 0.05);
}

/// The authors' tensors under `prefix`, in our layouts and under our names.
NamedTensors golden_weights(const NamedTensors& golden, const std::string& prefix) {
  NamedTensors renamed;
  for (const auto& [name, tensor] : without_prefix(prefix, golden)) {
    if (name.starts_with("histogram")) continue;
    renamed[name.starts_with("encoder") || name.starts_with("classifier") ? name : "histres." + name] = tensor;
  }
  renamed = from_pytorch(renamed);
  renamed["histres.histogram.centres"] = golden.at(prefix + ".histogram.centers");
  renamed["histres.histogram.widths"] = golden.at(prefix + ".histogram.widths");
  return renamed;
}

class GoldenHead : public ::testing::Test {
 protected:
  GoldenHead() {
    const NamedTensors state = network.state();
    for (const auto& [name, tensor] : golden_weights(golden, "initial")) state.at(name).assign(tensor);
  }

  void expect_near(const Tensor& actual, const Tensor& expected, float tolerance) {
    const float largest = max(reshape(abs(expected), {-1}), 0).item();
    EXPECT_THAT(actual.values(), Pointwise(FloatNear(tolerance * largest + 1e-8F), expected.values()));
  }

  NamedTensors golden = read_safetensors("tests/golden/head.safetensors").tensors;
  Tensor map = permute(golden.at("feature_map"), {0, 2, 3, 1});
  Features inputs = {global_average(map), map};
  Settings settings =
      Settings::parse({{"histogram", "true"}, {"rate", "0.001"}, {"lambda", "0.3"}, {"perplexity", "10"}});
  PaperNetwork network = {Scope::random(0), {128, 128, {7, 7, 128}, Scaling::activations}, 5, settings};
};

TEST_F(GoldenHead, GivesTheAuthorsOutputsAndGradients) {
  const auto [features, z, logits] = network(inputs);
  expect_near(features, golden.at("features"), 1e-4F);
  expect_near(z, golden.at("z"), 1e-4F);
  expect_near(logits, golden.at("logits"), 1e-4F);
  const Tensor divergence = kl_divergence(gaussian_affinities(features, 10), student_t_affinities(z));
  (0.7 * cross_entropy(logits, golden.at("labels")) + 0.3 * divergence).backward();
  for (const auto& [name, gradient] : golden_weights(golden, "grad")) {
    SCOPED_TRACE(name);
    expect_near(network.parameters().at(name).grad(), gradient, 1e-3F);
  }
}

TEST_F(GoldenHead, FollowsTheAuthorsLossCurveForTenSteps) {
  Adam adam(network.parameters(), settings.rate);
  const std::vector<Epoch> history =
      run_training({.modules = {{"head", network}},
                    .epochs = 10,
                    .batch = [&](int64_t /*epoch*/, int64_t /*step*/) { return Batch{golden.at("labels")}; },
                    .loss = [&](const Batch& batch) { return paper_loss(network(inputs), batch[0], settings); }},
                   adam);
  for (size_t step = 0; step < 10; ++step) {
    const Epoch& losses = history.at(step);
    EXPECT_NEAR(losses.cross_entropy, golden.at("cross_entropy").values()[step], 1e-4) << step;
    EXPECT_NEAR(losses.divergence, golden.at("kl").values()[step], 1e-4) << step;
  }
  expect_near(network(inputs).z, golden.at("final_eval_z"), 1e-3F);
}

}  // namespace
}  // namespace dren::testing
