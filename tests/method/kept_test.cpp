// What the release of format version 1 wrote, in tests/method/kept. Never write those files again.

#include <dren/data/csv.h>
#include <dren/nn/dren/run/folder.h>

#include "support/files.h"

#include <gmock/gmock.h>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::FloatNear;
using ::testing::Pointwise;

const fs::path kept = "tests/method/kept";

void expect_as_released(const Prediction& found, const Prediction& released) {
  EXPECT_THAT(found.z, Pointwise(FloatNear(1e-3F), released.z));
  EXPECT_EQ(found.label, released.label);
  EXPECT_NEAR(found.confidence, released.confidence, 1e-3);
  EXPECT_NEAR(found.novelty, released.novelty, 1e-3);
}

TEST(KeptModels, OfImagesPredictAsTheyDid) {
  Image stripes = Image::black(64, 64);
  for (size_t i = 0; i < stripes.rgb.size(); ++i) stripes.rgb[i] = i / 3 % 8 < 4 ? 40 : 200;
  const auto predict = [&](const char* file) {
    return Model::load(kept / file, cpu(), Precision::exact).predict(stripes);
  };
  expect_as_released(predict("paper-1.safetensors"), {{0.14865F, 4.28195F}, "upright", 0.72529F, 0.29607F});
  expect_as_released(predict("anchored-1.safetensors"), {{1.17564F, -2.18058F}, "upright", 0.93541F, 0.14020F});
}

TEST(KeptRuns, OfTablesGiveTheirOwnRowsAndScoresAgainEvenOnceSavedAnew) {
  const TemporaryFolder folder;
  for (const char* name : {"table-anchored-1", "table-paper-1"}) {
    const Model released = Model::load(kept / name);
    released.save(folder / "again");
    for (const Model& model : {released, Model::load(folder / "again")}) {
      const Predictions found = model.predict_all(open_dataset(kept / "table.csv"));
      EXPECT_TRUE(found.unknown.empty());
      const std::vector<float> z = found.z.values();
      CsvReader rows(read_file(kept / name / "embedding.csv"));
      std::vector<std::string> cells;
      rows.next(cells);
      for (int64_t i = 0; i < found.size(); ++i) {
        ASSERT_TRUE(rows.next(cells));
        expect_as_released(
            {{z[2 * i], z[2 * i + 1]}, model.class_name(found.labels[i]), found.confidence[i], found.novelty[i]},
            {{std::stof(cells[1]), std::stof(cells[2])}, cells[3], std::stof(cells[4]), std::stof(cells[5])});
      }
    }
    const HeldOut test = HeldOut::load(kept / name);
    const std::string metrics = read_file(kept / name / "metrics.json");
    EXPECT_DOUBLE_EQ(knn_accuracy(released, test), std::stod(metrics.substr(metrics.find("knn_accuracy") + 14)));
    EXPECT_EQ(tsne_knn_accuracy(Model::load(kept / name / Model::file_name), test).points, 36);
  }
}

TEST(KeptRuns, AreRecognisedAsTheSameRun) {
  const TemporaryFolder folder;
  fs::copy(kept / "table-paper-1", folder / "run");
  for (const char* page : {"run/report.html", "run/map.svg"}) folder.write(page, "");  // Too large to keep.
  const Settings settings = Settings::parse({{"recipe", "paper"}, {"epochs", "10"}});
  EXPECT_TRUE(
      train_into(folder / "run", open_dataset(kept / "table.csv"), settings, {}, {.pictures = false}).done_before);
}

}  // namespace
}  // namespace dren::testing
