#include <dren/data/csv.h>
#include <dren/nn/dren/run/outputs.h>

#include "support/errors.h"
#include "support/training.h"

#include <future>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Each;
using ::testing::FloatNear;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Pointwise;

using Models = TinyJob;

TEST_F(Models, ReproduceTheirRunFromTheFileAndTheImages) {
  for (const SettingsText& given :
       {SettingsText{{"recipe", "anchored"}},
        {{"lambda", "1"}},
        {{"encoder", "false"}},
        {{"views", "fresh"}, {"dim", "3"}},
        {{"histogram", "true"}, {"histogram-stage", "1"}, {"bins", "1"}, {"pooled-half", "false"}}}) {
    const dren::Run run = train(given);
    run.model.save(folder / "model");
    const Model model = Model::load(folder / "model");
    const Predictions again = model.predict_all(open_dataset(data));
    EXPECT_EQ(again.z.values(), run.predictions.z.values());
    EXPECT_EQ(again.labels, run.predictions.labels);
    EXPECT_EQ(again.confidence, run.predictions.confidence);
    EXPECT_EQ(again.novelty, run.predictions.novelty);
    const HeldOut unseen = hold_out(model, open_dataset(data));
    EXPECT_EQ(unseen.labels, run.fold.test.labels);
    EXPECT_EQ(knn_accuracy(model, unseen), run.test.knn_accuracy);
  }
}

TEST_F(Models, PlaceAnImageAloneAsAmongOthersFromFilesOrPixelsOnSeveralThreads) {
  const dren::Run run = train({{"recipe", "anchored"}});
  run.model.save(folder / "model");
  const Model model = Model::load(folder / "model", cpu(), Precision::fast);
  std::vector<std::future<Prediction>> alone;
  alone.reserve(8);
  for (int i = 0; i < 8; ++i) {
    alone.push_back(std::async(std::launch::async, [&, file = run.workload.data.file(i), i] {
      return i % 2 == 0 ? model.predict(file) : model.predict(decode_image(read_file(file)));
    }));
  }
  for (int i = 0; i < 8; ++i) {
    const Prediction prediction = alone[i].get();
    EXPECT_THAT(prediction.z, Pointwise(FloatNear(1e-3F), slice(run.predictions.z, 0, i, i + 1).values()));
    EXPECT_EQ(prediction.label, model.class_name(run.predictions.labels[i]));
  }
  EXPECT_REFUSED(model.predict(Image{4, 4, {1, 2, 3}}), "3 bytes");
  EXPECT_REFUSED(model.predict(folder.write("notes.jpg", "not an image")), "notes.jpg");
}

TEST_F(Models, AgreeAcrossPrecisions) {
  const dren::Run run = train({{"recipe", "anchored"}});
  run.model.save(folder / "model");
  EXPECT_EQ(Model::load(folder / "model", cpu(), Precision::exact).predict_all(open_dataset(data)).labels,
            run.predictions.labels);
}

TEST_F(Models, WithPretrainedWeightsFindNoiseAndABlankFrameUnknown) {
  const fs::path pretrained = pretrained_path("resnet18.tv_in1k");
  if (!fs::exists(pretrained)) GTEST_SKIP() << pretrained << " is absent";
  write_textures(data, {.classes = classes, .images_per_class = 30, .size = 64});
  std::vector<Image> strange(2, Image::black(64, 64));
  Random random({0});
  for (uint8_t& value : strange[0].rgb) value = 255 * random.below(2);
  std::ranges::fill(strange[1].rgb, 255);
  for (const char* recipe : {"anchored", "paper"}) {
    const dren::Run run = train({{"recipe", recipe}, {"weights", pretrained}, {"size", "64"}});
    const Predictions found = run.model.predict_all(strange);
    EXPECT_THAT(found.novelty, Each(Gt(std::ranges::max(items_at(run.predictions.novelty, run.fold.test.rows)))));
    EXPECT_THAT(found.unknown, Each(1));
    EXPECT_LE(run.test.unknown, 0.17);
  }
}

TEST_F(Models, OweNothingToTheLabelsOfAGivenTestSet) {
  const Dataset all = open_dataset(data);
  const auto trained_with = [&](const std::string& recipe, const std::string& test_label) {
    CsvWriter list;
    list.row({"path", "label", "split"});
    for (int i = 0; i < images; ++i) {
      const Item& item = all.items[i];
      list.row({item.path, i % 4 == 0 && !test_label.empty() ? test_label : item.label, i % 4 == 0 ? "test" : "train"});
    }
    return dren::train(open_dataset(folder.write("data/list.csv", list.bytes())), settings({{"recipe", recipe}}),
                       resources);
  };
  for (const char* recipe : {"anchored", "paper"}) {
    const std::string honest = bits(trained_with(recipe, "").model);
    EXPECT_EQ(bits(trained_with(recipe, all.items.back().label).model), honest);
    const dren::Run strange = trained_with(recipe, "aardvark");
    EXPECT_EQ(bits(strange.model), honest);
    EXPECT_THAT(summary(strange), HasSubstr("Not scored: 9 of 'aardvark'"));
  }
}

TEST_F(Models, LeaveCopiesOfTrainingImagesOutOfTheScore) {
  const Dataset all = open_dataset(data);
  for (int i = 0; i < images; ++i)
    folder.write((i % 4 == 0 ? "given/test" : "given/train") / fs::path(all.items[i].path), read_file(all.file(i)));
  folder.write("given/test" / fs::path(all.items[1].label) / "copy.jpg", read_file(all.file(1)));
  const dren::Run run = dren::train(open_dataset(folder / "given"), settings(), resources);
  EXPECT_EQ(run.test.samples, images / 4);
  EXPECT_THAT(embedding_csv(run), HasSubstr("left_out"));
  EXPECT_EQ(hold_out(run.model, open_dataset(folder / "given")).labels.size(), images / 4);
}

TEST_F(Models, LearnFromNoLabelsOneClassOrNoTestSet) {
  for (const char* recipe : {"anchored", "paper"}) {
    Dataset one_class = open_dataset(data);
    Dataset unlabelled_images = one_class;
    for (Item& item : one_class.items) item.label = "all";
    for (Item& item : unlabelled_images.items) item.label = "";
    EXPECT_THAT(dren::train(one_class, settings({{"recipe", recipe}})).predictions.labels, Each(0));
    const dren::Run map = dren::train(unlabelled_images, settings({{"recipe", recipe}}));
    EXPECT_THAT(map.predictions.labels, Each(unlabelled));
    EXPECT_THAT(summary(map), HasSubstr("no labels"));
    map.model.save(folder / "model");
    EXPECT_EQ(Model::load(folder / "model").predict(unlabelled_images.file(0)).label, "");
    const dren::Run all = train({{"recipe", recipe}, {"test-fraction", "0"}});
    EXPECT_EQ(all.model.training().labels.size(), images);
    EXPECT_THAT(summary(all), HasSubstr("no test accuracy"));
  }
}

TEST_F(Models, KeepTheRangeOfDeepTrainingImages) {
  const Dataset all = open_dataset(data);
  for (int i = 0; i < images; ++i) {
    std::string twelve_bits = "P6 48 48 65535\n";
    for (const uint8_t value : decode_image(read_file(all.file(i))).rgb)
      twelve_bits += {static_cast<char>(value >> 4), static_cast<char>(value << 4)};
    write_file(all.file(i), twelve_bits);
  }
  const dren::Run run = train();
  run.model.save(folder / "model");
  const Model model = Model::load(folder / "model");
  EXPECT_THAT(model.view(all.file(0)).rgb, ::testing::Contains(Gt(100)));
  EXPECT_EQ(model.predict_all(all).z.values(), run.predictions.z.values());
}

TEST_F(Models, LearnFromAFeatureTable) {
  std::string table = "label,a,b,c\n";
  Random random({0});
  for (int i = 0; i < 60; ++i)
    table += text(i % 2 == 0 ? "even," : "odd,", 5 * (i % 2) + random.uniform(), ',', random.uniform(), ",1\n");
  const fs::path file = folder.write("table.csv", table);
  for (const char* recipe : {"anchored", "paper"}) {
    const dren::Run run = dren::train(open_dataset(file), Settings::parse({{"recipe", recipe}}));
    EXPECT_EQ(run.test.accuracy, 1);
    run.model.save(folder / "model");
    const Model model = Model::load(folder / "model");
    EXPECT_EQ(model.predict_all(open_dataset(file)).z.values(), run.predictions.z.values());
    EXPECT_EQ(model.predict_all(run.workload.data).z.values(), run.predictions.z.values());
    EXPECT_THAT(model.headings(), ::testing::ElementsAreArray(run.workload.data.headings));
    EXPECT_REFUSED(model.predict_all(open_dataset(data)), "trained on a feature table");
    EXPECT_REFUSED(model.predict_all(FeatureSet(Tensor::zeros({2, 4}))), "4 columns");
  }
  EXPECT_REFUSED(dren::train(open_dataset(file), Settings::parse({{"histogram", "true"}})), "--histogram");
}

TEST_F(Models, AreRefusedIfNewerDamagedOrNotModels) {
  train().model.save(folder / "model");
  const TensorFile good = read_safetensors(folder / "model");
  const auto load = [&](const TensorFile& file) {
    write_safetensors(folder / "changed", file.tensors, file.metadata);
    Model::load(folder / "changed");
  };
  TensorFile newer = good;
  newer.metadata["dren.format"] = "3";
  EXPECT_REFUSED(load(newer), "version 3, and this dren reads up to version 2");
  for (const char* name : {"trunk.layer2.0.conv1.weight", "head.encoder.1.bias", "training.z", "training.labels"}) {
    TensorFile lacking = good;
    lacking.tensors.erase(name);
    EXPECT_REFUSED(load(lacking), "changed: ");
  }
  for (const float damage : {0.0F, NAN}) {
    TensorFile damaged = good;
    Tensor& bias = damaged.tensors.at("head.encoder.1.bias");
    bias = Tensor::full(bias.shape(), damage);
    EXPECT_REFUSED(load(damaged), "checksum");
  }
  TensorFile renamed = good;
  renamed.metadata["class.0"] = "other";
  EXPECT_REFUSED(load(renamed), "checksum");
  EXPECT_REFUSED(Model::load(weights), "not a model");
  EXPECT_REFUSED(Model::load(data), "no finished run");
}

TEST(Intervals, AreWilsonsAndWidenForGroups) {
  Examples truth = {first_rows(100), std::vector<int32_t>(100, 0), first_rows(100)};
  std::vector<int32_t> predicted(100, 0);
  std::fill_n(predicted.begin(), 20, 1);
  const Interval by_image = accuracy_interval(predicted, truth);
  EXPECT_NEAR(by_image.low, 0.7112, 1e-4);
  EXPECT_NEAR(by_image.high, 0.8666, 1e-4);
  for (int32_t& group : truth.groups) group /= 10;  // As 8 right of 10.
  EXPECT_NEAR(accuracy_interval(predicted, truth).low, 0.4902, 1e-4);
}

}  // namespace
}  // namespace dren::testing
