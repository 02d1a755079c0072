// Whole runs on images of more than 8 bits, or of more than three bands.

#include "support/errors.h"
#include "support/tiff.h"
#include "support/training.h"

namespace dren::testing {
namespace {

using ::testing::HasSubstr;

class DeepImages : public TinyJob {
 protected:
  void SetUp() override {
    if (!::testing::Value(image_codecs(), ::testing::Contains("TIFF (libtiff)"))) GTEST_SKIP() << "no libtiff";
    resources.cache = folder / "cache";
  }

  /// Saves the textures again as TIFF files, `scale` times as bright, and makes those the data. Each has a black and a
  /// white sample. A fourth band repeats the green one.
  template <class Sample>
  void save_as(const std::string& name, double scale, uint32_t bands = 3,
               const std::function<TiffPage(std::vector<Sample>, int64_t)>& page_of = {}) {
    data = folder / name;
    for (int64_t i = 0; i < textures.size(); ++i) {
      Image image = decode_image(read_file(textures.file(i)));
      std::ranges::copy(std::array{0, 255}, image.rgb.begin());
      std::vector<Sample> samples;
      for (size_t at = 0; at < image.rgb.size(); at += 3) {
        for (uint32_t band = 0; band < bands; ++band)
          samples.push_back(static_cast<Sample>(image.rgb[at + (band < 3 ? band : 1)] * scale));
      }
      folder.write(data / (textures.items[i].path + ".tif"),
                   tiff_file({page_of ? page_of(samples, i) : TiffPage(48, bands, samples)}));
    }
  }

  std::vector<float> places(const SettingsText& given = {}) const { return train(given).predictions.z.values(); }

  const Dataset textures = open_dataset(data);
};

TEST_F(DeepImages, OfAnyScaleGiveTheSameMap) {
  save_as<uint8_t>("bytes", 1);
  const std::vector<float> expected = places();
  save_as<uint32_t>("counts", 1000);
  EXPECT_EQ(places(), expected);
  EXPECT_THAT(notes, HasSubstr("0 (black) to 255000 (white); --range"));
  save_as<float>("large", 1e9);
  EXPECT_EQ(places(), expected);
}

TEST_F(DeepImages, KeepTheirRangeDespiteNoDataAndOneFileOfAnotherDepth) {
  save_as<float>("tiles", 1, 3, [](std::vector<float> samples, int64_t i) {
    if (i % 3 == 0) std::fill_n(samples.end() - 900, 900, i % 2 == 0 ? -9999.F : -100.F);
    for (float& sample : samples) sample *= i == 4 ? 257.F : 1.F;
    TiffPage page(48, 3, samples);
    if (i % 2 == 1) page.no_data = "-100";
    return page;
  });
  EXPECT_EQ(train().workload.preprocessing.range, (SampleRange{0, 255}));
  EXPECT_THAT(notes, HasSubstr("leaves 1 image nearly flat: " + textures.items[4].path));
}

TEST_F(DeepImages, AreReadByTheRangeThatIsGiven) {
  save_as<uint16_t>("camera", 16);
  const std::vector<float> whole = places();
  const dren::Run run = train({{"range", "3500,4080"}});
  EXPECT_NE(run.predictions.z.values(), whole);
  run.model.save(folder / "model");
  EXPECT_EQ(Model::load(folder / "model").predict_all(open_dataset(data)).z.values(), run.predictions.z.values());
  EXPECT_REFUSED(train({{"range", "4080"}}), "--range");
}

TEST_F(DeepImages, WithAFourthBandTaggedAsAlphaNeedTheirBandsChosen) {
  save_as<uint16_t>("three", 2);
  const std::vector<float> expected = places();
  save_as<uint16_t>("four", 2, 4, [](const std::vector<uint16_t>& samples, int64_t /*i*/) {
    return TiffPage(48, 4, samples, {{TiffPage::extra_samples, TiffPage::straight_alpha}});
  });
  EXPECT_REFUSED(train(), "--bands");
  EXPECT_NE(places({{"bands", "3,2,1"}}), expected);
  train({{"bands", "1,4,3"}}).model.save(folder / "model");
  const Model model = Model::load(folder / "model");
  EXPECT_EQ(model.predict_all(open_dataset(data)).z.values(), expected);
  EXPECT_EQ(model.reading("1,2,3", "").predict_all(open_dataset(folder / "three")).z.values(), expected);
}

TEST_F(DeepImages, OfTwelveBitsNeedARangeOnAModelOfEight) {
  save_as<uint8_t>("train", 1);
  const dren::Run run = train();
  save_as<uint16_t>("test", 16);
  EXPECT_REFUSED(run.model.predict_all(open_dataset(data)),
                 "nearly flat; give the values for black and white with --range");
  EXPECT_EQ(run.model.reading("", "0,4080").predict_all(open_dataset(data)).z.values(), run.predictions.z.values());

  data = folder / "split";
  create_folder(data);
  for (const char* side : {"train", "test"}) std::filesystem::rename(folder / side, data / side);
  EXPECT_REFUSED(train(), "--range");
}

TEST_F(DeepImages, ArePlacedAndRefusedAlikeFromTheCache) {
  const Model of_bytes = train().model;
  save_as<uint16_t>("twelve-bits", 16);
  const Model deep = train().model;
  const Dataset twelve_bits = open_dataset(data);
  save_as<uint16_t>("sixteen-bits", 257);
  for (int pass = 0; pass < 2; ++pass) {
    for (const auto& [model, placed] :
         {std::pair(deep, twelve_bits), {deep, textures}, {of_bytes, open_dataset(data)}}) {
      EXPECT_EQ(model.predict_all(placed, {.cache = resources.cache}).z.values(), model.predict_all(placed).z.values());
    }
    EXPECT_THROW(of_bytes.predict_all(twelve_bits, {.cache = resources.cache}), InputError);
  }
}

TEST_F(DeepImages, AsFaintAsSomeOfTheTrainingImagesAreNotRefused) {
  save_as<uint16_t>("controls", 16, 3, [](std::vector<uint16_t> samples, int64_t i) {
    for (uint16_t& sample : samples) sample /= i < images / classes ? 30 : 1;
    return TiffPage(48, 3, samples);
  });
  const dren::Run run = train();
  run.model.save(folder / "model");
  const Model model = Model::load(folder / "model");
  EXPECT_EQ(model.predict_all(open_dataset(data)).z.values(), run.predictions.z.values());
  save_as<float>("shares", 1. / 255);
  EXPECT_REFUSED(model.predict_all(open_dataset(data)), "--range");
}

}  // namespace
}  // namespace dren::testing
