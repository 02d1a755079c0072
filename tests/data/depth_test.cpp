// Images of more than 8 bits a sample, and of more bands or pages than a picture has.

#include <dren/data/image.h>

#include "support/errors.h"
#include "support/tiff.h"

#include <limits>

namespace dren::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Bytes = std::vector<uint8_t>;

template <class Sample>
std::vector<Sample> ramp(double low, double high, int count = 1201) {
  std::vector<Sample> samples(count);
  for (int i = 0; i < count; ++i) samples[i] = static_cast<Sample>(low + (high - low) * i / (count - 1));
  return samples;
}

template <class Sample>
ImageSummary summary_of(const std::vector<Sample>& samples, const std::string& no_data = "") {
  TiffPage page(samples.size(), 1, samples);
  page.no_data = no_data;
  return summarise_image(tiff_file({page}));
}

Bytes shown(const std::vector<TiffPage>& pages, const std::vector<int>& bands = {}) {
  return decode_image(tiff_file(pages), {.bands = bands}).rgb;
}

class Tiff : public ::testing::Test {
  void SetUp() override {
    if (!::testing::Value(image_codecs(), ::testing::Contains("TIFF (libtiff)"))) GTEST_SKIP() << "no libtiff";
  }
};

TEST_F(Tiff, ADeclaredNoDataValueIsNoPartOfTheRange) {
  std::vector<float> heights = ramp<float>(100, 8000);
  heights.insert(heights.end(), 700, -999.F);
  EXPECT_EQ(summary_of(heights).range, (SampleRange{-999, 8000}));
  EXPECT_EQ(summary_of(heights, "-999").range, (SampleRange{100, 8000}));
}

TEST_F(Tiff, NorIsAnUndeclaredOneOrSaturatedGlare) {
  for (const float fill :
       {-9999.F, 65535.F, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::quiet_NaN()}) {
    std::vector<float> samples = ramp<float>(0, 1);
    samples.insert(samples.end(), 5000, fill);
    EXPECT_EQ(summary_of(samples).range, (SampleRange{0, 1})) << fill;
  }
  EXPECT_EQ(summary_of<uint16_t>({0, 0, 4000, 0}).range, (SampleRange{0, 4000}));
}

TEST_F(Tiff, LargeValuesHaveARangeOfTheirOwn) {
  const std::string counts = tiff_file({{3, 1, std::vector<uint32_t>{0, 1'000'000, 5'000'000}}});
  const ImageSummary summary = summarise_image(counts);
  EXPECT_THAT(decode_image(counts, {common_range({&summary, 1})}).rgb, ElementsAre(0, 0, 0, 51, 51, 51, 255, 255, 255));
  EXPECT_REFUSED(decode_image(counts), "--range");
}

TEST_F(Tiff, ThatARangeWouldFlattenIsRefused) {
  const ImageSummary twelve = summary_of(ramp<uint16_t>(0, 4095)), sixteen = summary_of(ramp<uint16_t>(0, 65535));
  const ImageSummary shares = summary_of(ramp<float>(0, 1)), dim = summary_of(ramp<uint16_t>(100, 600));
  EXPECT_REFUSED(require_contrast(twelve, {}), "range of 0 to 65535 would turn it nearly flat; give the values");
  EXPECT_REFUSED(require_contrast(twelve, sixteen.range), "--range");
  EXPECT_REFUSED(require_contrast(sixteen, twelve.range), "--range");
  EXPECT_REFUSED(require_contrast(shares, twelve.range), "--range");
  EXPECT_REFUSED(require_contrast(summary_of(ramp<float>(0, 1e6)), {}), "--range");
  for (const ImageSummary& image : {sixteen, shares, ImageSummary()}) EXPECT_NO_THROW(require_contrast(image, {}));
  for (const ImageSummary& image : {twelve, dim, summary_of(ramp<uint16_t>(7, 7))}) {
    EXPECT_NO_THROW(require_contrast(image, twelve.range));
  }
}

TEST(CommonRange, IsWhatTheImagesSpanTogetherButForAFew) {
  std::vector<ImageSummary> images(40, {1, SampleRange{100, 3000}});
  images[0].range = {20, 900};
  images[1].range = {500, 4095};
  images[2].range = std::nullopt;
  EXPECT_EQ(common_range(images), (SampleRange{20, 4095}));
  images[3].range = {0, 65535};
  images[4].range = {-32768, 2000};
  for (int empty_tile = 10; empty_tile < 20; ++empty_tile) images[empty_tile].range = {-9999, -9999};
  EXPECT_EQ(common_range(images), (SampleRange{0, 4095}));
  for (int bright = 20; bright < 25; ++bright) images[bright].range = {100, 60000};
  EXPECT_EQ(common_range(images).value_or(SampleRange()).white, 65535);
  EXPECT_FALSE(common_range(std::vector<ImageSummary>(3)));
}

TEST_F(Tiff, AFourthBandThatIsAMeasurementIsNeverDroppedOrTakenForAlpha) {
  const Bytes pixels = {10, 20, 30, 15, 40, 50, 60, 200};
  for (const uint32_t kind : {TiffPage::unspecified, TiffPage::premultiplied_alpha, TiffPage::straight_alpha}) {
    const TiffPage page(2, 4, pixels, {{TiffPage::extra_samples, kind}});
    EXPECT_REFUSED(shown({page}), "--bands");
    EXPECT_THAT(shown({page}, {1, 2, 3}), ElementsAre(10, 20, 30, 40, 50, 60));
    EXPECT_THAT(shown({page}, {4, 1, 2}), ElementsAre(15, 10, 20, 200, 40, 50));
  }
  EXPECT_REFUSED(shown({{2, 4, pixels}}), "is unspecified");
  const std::map<uint16_t, uint32_t> alpha = {{TiffPage::extra_samples, TiffPage::straight_alpha}};
  EXPECT_REFUSED(shown({{2, 4, ramp<float>(300, 900, 8), alpha}}), "hardly ever opaque");
  EXPECT_REFUSED(shown({{2, 4, Bytes{1, 2, 3, 0, 4, 5, 6, 0}, alpha}}), "hardly ever opaque");
}

TEST_F(Tiff, PaddingAndRealTransparencyAreRead) {
  EXPECT_THAT(shown({{2, 4, Bytes{1, 2, 3, 255, 4, 5, 6, 255}}}), ElementsAre(1, 2, 3, 4, 5, 6));
  const std::map<uint16_t, uint32_t> alpha = {{TiffPage::extra_samples, TiffPage::straight_alpha}};
  EXPECT_THAT(shown({{2, 4, Bytes{1, 2, 3, 255, 0, 0, 0, 55}, alpha}}), ElementsAre(1, 2, 3, 200, 200, 200));
  EXPECT_THAT(shown({{2, 4, Bytes(8), alpha}}), Each(255));
}

TEST_F(Tiff, BandsAndPagesAreChosen) {
  EXPECT_THAT(shown({{1, 5, Bytes{1, 2, 3, 4, 5}}}, {5}), Each(5));
  EXPECT_REFUSED(shown({{1, 5, Bytes{1, 2, 3, 4, 5}}}, {6}), "--bands asks for band 6, and it has 5");
  const std::vector<TiffPage> grey = {{1, 1, Bytes{7}}, {1, 1, Bytes{8}}, {1, 1, Bytes{9}}};
  EXPECT_REFUSED(shown(grey), "3 pages; choose one or three with --bands");
  EXPECT_THAT(shown(grey, {2}), Each(8));
  EXPECT_THAT(shown(grey, {3, 1, 2}), ElementsAre(9, 7, 8));
  EXPECT_REFUSED(shown(grey, {4}), "page 4");
  EXPECT_REFUSED(shown({grey[0], {2, 1, Bytes{1, 2}}}, {1, 2, 1}), "differ in size");
  EXPECT_REFUSED(shown({grey[0], {1, 1, std::vector<uint16_t>{1}}}, {1, 2, 1}), "differ in their type");
  const std::vector<TiffPage> coloured = {{1, 3, Bytes{1, 2, 3}}, {1, 3, Bytes{4, 5, 6}}};
  EXPECT_THAT(shown(coloured, {2}), ElementsAre(4, 5, 6));
  EXPECT_REFUSED(shown(coloured, {1, 2, 1}), "only one page");
}

TEST_F(Tiff, AMuchSmallerPageIsAPreview) {
  const TiffPage picture(8, 1, Bytes(64, 90)), preview(4, 1, Bytes(16, 1));
  EXPECT_EQ(shown({picture, preview}), Bytes(3 * 64, 90));
  EXPECT_EQ(shown({preview, picture}), Bytes(3 * 64, 90));
}

TEST_F(Tiff, WhoseDeflateDataEndsInZerosIsRefused) {
  TiffPage page(8, 1, Bytes(8), {{TiffPage::compression, 8}});
  page.strip = std::string("\x78\x01\x01\x08\0\xf7\xff", 7) + "abcdefgh" + std::string("\x0e\0\x03\x25", 4);
  EXPECT_EQ(shown({page}).back(), 'h');
  page.strip += std::string(5, '\0');  // Padding.
  EXPECT_EQ(shown({page}).back(), 'h');
  // Zeros decode to more pixels than are needed, so the checksum is never reached.
  page.strip = std::string("\x78\x01\x01\x10\0\xef\xff", 7) + "abc" + std::string(17, '\0');
  EXPECT_REFUSED(shown({page}), "fails its checksum");
}

TEST(Bands, AreChosenInAnyFormat) {
  EXPECT_THAT(decode_image("P6 1 1 255\nabc", {.bands = {3, 2, 1}}).rgb, ElementsAre('c', 'b', 'a'));
  EXPECT_THAT(decode_image(encode_png({1, 1, {4, 5, 6}}), {.bands = {2}}).rgb, Each(5));
}

TEST(Options, ForBandsAndRangeAreParsed) {
  EXPECT_THAT(parse_bands("4, 3,2"), ElementsAre(4, 3, 2));
  EXPECT_EQ(parse_range("-0.5,1e6"), (SampleRange{-0.5, 1e6}));
  for (const char* bad : {"", "1,2", "0", "1,2,3,", "red", "1.5"}) EXPECT_REFUSED(parse_bands(bad), "--bands");
  for (const char* bad : {"", "1", "5,5", "9,1", "0,inf", "nan,1", "0-255"})
    EXPECT_REFUSED(parse_range(bad), "--range");
}

}  // namespace
}  // namespace dren::testing
