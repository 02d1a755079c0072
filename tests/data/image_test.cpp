#include <dren/data/codecs/decoders.h>
#include <dren/data/io/files.h>
#include <dren/data/resize.h>
#include <dren/data/textures.h>
#include <dren/data/views.h>

#include "support/errors.h"
#include "support/memory.h"
#include "support/tiff.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

namespace dren {
namespace {

using namespace std::string_literals;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::StartsWith;

Image noise(int64_t width, int64_t height) {
  Random random({1});
  Image image = Image::black(width, height);
  for (uint8_t& level : image.rgb) level = random.below(256);
  return image;
}

double mean_error(const Image& first, const Image& second) {
  EXPECT_EQ(first.width, second.width);
  double total = 0;
  for (size_t i = 0; i < first.rgb.size(); ++i) total += std::abs(first.rgb[i] - second.rgb.at(i));
  return total / first.rgb.size();
}

std::string little_endian(std::initializer_list<uint32_t> words) { return std::string(bytes_of(words)); }

std::string ppm(const Image& image) {
  return text("P6 ", image.width, ' ', image.height, " 255\n", bytes_of(image.rgb));
}

std::string bmp(uint32_t width, uint32_t height, uint32_t bits, const std::string& rows, uint32_t compression = 0) {
  return "BM" + little_endian({0, 0, 54, 40, width, height, 1 | bits << 16, compression, 0, 0, 0, 0, 0}) + rows;
}

std::string deep_pgm(const std::vector<int>& samples) {
  std::string file = text("P2 ", samples.size(), " 1 65535\n");
  for (const int sample : samples) file += text(sample, ' ');
  return file;
}

/// One row of bytes. `alpha` is 1 if it is premultiplied and 2 if it is straight.
std::string tiff(uint32_t width, uint32_t bands, uint32_t photometric, const std::string& row, uint32_t alpha = 0) {
  using testing::TiffPage;
  TiffPage page(width, bands, std::vector<uint8_t>(width * bands), {{TiffPage::photometric, photometric}});
  if (alpha > 0) page.tags[TiffPage::extra_samples] = alpha;
  page.strip = row;
  return testing::tiff_file({page});
}

bool reads(const std::string& format) { return ::testing::Value(image_codecs(), Contains(StartsWith(format))); }

TEST(Decoding, TheContentPicksTheDecoder) {
  const Image image = generate_texture(2, 0, 40);
  EXPECT_EQ(decode_image(encode_png(image)), image);
  EXPECT_EQ(decode_image(ppm(image)), image);
  EXPECT_LT(mean_error(decode_image(encode_jpeg(image, 98)), image), 2);
  EXPECT_THAT(decode_image(bmp(1, 2, 24, "cba-fed-")).rgb, ElementsAre('d', 'e', 'f', 'a', 'b', 'c'));
  EXPECT_THAT(decode_image(bmp(1, 1, 32, "cba\1")).rgb, ElementsAre('a', 'b', 'c'));
}

TEST(Decoding, ReadsRunLengthCodedBitmaps) {
  const auto with_runs = [](uint32_t bits, const std::string& runs) {
    return bmp(3, 2, bits, little_endian({0, 0x010101, 0x020202}) + runs, bits == 8 ? 1 : 2).replace(10, 1, 1, 54 + 12);
  };
  EXPECT_EQ(decode_image(with_runs(8, "\0\3\1\2\1\0\0\0\0\2\1\0\2\2\0\1"s)), decode_image("P2 3 2 255 0 2 2 1 2 1"));
  EXPECT_EQ(decode_image(with_runs(4, "\3\x12\0\0\0\3\x20\x10"s)), decode_image("P2 3 2 255 2 0 1 1 2 1"));
  EXPECT_REFUSED(decode_image(with_runs(8, "\3\1\0\0\1\1"s)), "cut off");
}

TEST(Decoding, ReadsEveryKindOfPnm) {
  EXPECT_THAT(decode_image("P1 2 1\n10").rgb, ElementsAre(0, 0, 0, 255, 255, 255));
  EXPECT_EQ(decode_image("P4 2 1\n\x80"), decode_image("P1 2 1\n10"));
  EXPECT_THAT(decode_image("P2\n# From a scanner\n1 1\n15\n5\n").rgb, Each(85));
  EXPECT_THAT(decode_image("P3 1 1 1000 0 500 1000").rgb, ElementsAre(0, 128, 255));
  EXPECT_THAT(decode_image("P5 1 1 65535\n\x40\x40").rgb, Each(64));
  EXPECT_THAT(decode_image("P6\r\n1 1\r\n255\r\nabc").rgb, ElementsAre('a', 'b', 'c'));
  EXPECT_THAT(decode_image("P6 1 1 255\n\n #").rgb, ElementsAre('\n', ' ', '#'));
  EXPECT_REFUSED(decode_image("P2 1 1 15 16"), "above its maximum");
  EXPECT_REFUSED(decode_image("P5 1 1 255\naP5 1 1 255\nb"), "several images");
}

TEST(Decoding, ReadsTiffOrNamesTheMissingLibrary) {
  if (!reads("TIFF")) {
    EXPECT_REFUSED(decode_image(tiff(1, 1, 1, "a")), "libtiff");
    return;
  }
  EXPECT_THAT(decode_image(tiff(1, 1, 0, "\5")).rgb, Each(250));
  EXPECT_THAT(decode_image(tiff(1, 4, 5, "\xff\0\x80\0"s)).rgb, ElementsAre(0, 255, 127));
  EXPECT_THAT(decode_image(tiff(2, 4, 2, "xyz\0\0\0\xff\x80"s, 2)).rgb, ElementsAre(255, 255, 255, 127, 127, 255));
  EXPECT_THAT(decode_image(tiff(1, 4, 2, "\0\0\x80\x80"s, 1)).rgb, ElementsAre(127, 127, 255));
  EXPECT_REFUSED(decode_image(tiff(1, 5, 2, "abcde")), "5 bands");
  EXPECT_REFUSED(decode_image(tiff(1, 2, 1, "ab")), "2 bands");
  // tiff() puts the directory after the pixels, so only a long row runs past the end of the file.
  EXPECT_REFUSED(decode_image(tiff(900, 1, 1, "abc")), "cut-off");
  std::string pixels_last = "II*\0\x08\0\0\0\x08\0"s;
  for (const auto& [tag, value] : std::vector<std::pair<uint32_t, uint32_t>>{
           {256, 9}, {257, 1}, {258, 8}, {262, 1}, {273, 110}, {277, 1}, {279, 3}, {284, 1}}) {
    pixels_last += little_endian({tag | 3 << 16, 1, value});
  }
  EXPECT_REFUSED(decode_image(pixels_last + little_endian({0}) + "abc"), "cut-off");
}

TEST(Decoding, ReadsWebpOrNamesTheMissingLibrary) {
  const std::string clear_pixel = "RIFF\x1a\0\0\0WEBPVP8L\x0d\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0"s;
  if (reads("WebP")) {
    EXPECT_THAT(decode_image(clear_pixel).rgb, ElementsAre(255, 255, 255));
  } else {
    EXPECT_REFUSED(decode_image(clear_pixel), "libwebp");
  }
}

TEST(Decoding, TurnsPhotographsUpright) {
  const std::string plain = encode_jpeg(noise(3, 2));
  const Image stored = decode_image(plain);
  // For each orientation, the stored pixels in the order that they are seen.
  const std::vector<std::string> orders = {"012345", "210543", "543210", "345012",
                                           "031425", "304152", "524130", "251403"};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = "\xff\xe1\0\x1e"s + "Exif\0\0II*\0\x08\0\0\0\1\0"s +
                             little_endian({274 | 3 << 16, 1, static_cast<uint32_t>(orientation)});
    const Image seen = decode_image(plain.substr(0, 2) + exif + plain.substr(2));
    EXPECT_EQ(seen.width, orientation < 5 ? 3 : 2);
    for (int i = 0; i < 6; ++i) EXPECT_EQ(seen.rgb[3 * i], stored.rgb[3 * (orders[orientation - 1][i] - '0')]);
  }
}

TEST(Decoding, ReadsDeepSamplesByOneRange) {
  const std::string camera = deep_pgm({0, 2048, 4095, 9000});
  const Image ranged = decode_image(camera, {SampleRange{0, 4095}});
  EXPECT_THAT(ranged.rgb, ElementsAre(0, 0, 0, 128, 128, 128, 255, 255, 255, 255, 255, 255));
  EXPECT_EQ(decode_image(camera).rgb[6], 16);
  EXPECT_THAT(decode_image("P5 1 1 255\na", {SampleRange{0, 4095}}).rgb, Each('a'));
}

TEST(Summary, HasTheRangeOfDeepSamplesWithoutHotPixels) {
  std::vector<int> samples;
  for (int sample = 100; sample <= 4000; ++sample) samples.push_back(sample);
  samples[500] = 65535;
  EXPECT_EQ(summarise_image(deep_pgm(samples)).range, (SampleRange{100, 4000}));
  EXPECT_FALSE(summarise_image(ppm(noise(2, 2))).range);
}

TEST(Summary, IsSharedByCopiesInAnyFormatAndOnlyByThem) {
  Image image = noise(6, 4);
  const uint64_t content = summarise_image(ppm(image)).content;
  EXPECT_EQ(summarise_image(encode_png(image)).content, content);
  EXPECT_NE(summarise_image(ppm(noise(4, 6))).content, content);
  image.rgb[40] ^= 1;
  EXPECT_NE(summarise_image(ppm(image)).content, content);
  EXPECT_NE(summarise_image(deep_pgm({1, 2})).content, summarise_image(deep_pgm({2, 1})).content);
}

TEST(Decoding, RefusesAFileCutOffAnywhere) {
  const Image image = noise(16, 9);
  for (const std::string& file :
       {encode_jpeg(image), encode_png(image), ppm(image), bmp(4, 2, 24, std::string(24, 'x'))}) {
    for (size_t length = 0; length < file.size(); ++length) {
      if (file.starts_with('\xff') && length >= file.size() - 2) continue;  // Only a JPEG's end marker is lost.
      EXPECT_THROW(decode_image(file.substr(0, length)), InputError) << file.substr(0, 2) << length;
    }
  }
}

TEST(Decoding, ReadsAWholeJpegThatHasNoEndMarker) {
  if (!reads("JPEG (libjpeg")) GTEST_SKIP() << "stb_image cannot tell that it is whole";
  const std::string jpeg = encode_jpeg(noise(40, 40), 100);
  EXPECT_EQ(decode_image(jpeg.substr(0, jpeg.size() - 2)), decode_image(jpeg));
  EXPECT_REFUSED(decode_image(jpeg.substr(0, jpeg.size() - 500) + std::string(500, '\0')), "cut off");
}

TEST(Decoding, RefusesABadHuffmanCodeAnywhereInAJpegOrATiff) {
  if (!reads("JPEG (libjpeg")) GTEST_SKIP() << "there is no libjpeg-turbo";
  const std::string jpeg = encode_jpeg(noise(128, 128), 95);
  testing::TiffPage page(128, 3, noise(128, 128).rgb, {{259, 7}, {262, 6}});  // JPEG, in YCbCr.
  page.strip = jpeg;
  if (reads("TIFF")) {
    EXPECT_LT(mean_error(decode_image(testing::tiff_file({page})), decode_image(jpeg)), 1);
  }
  for (size_t at = 1000; at < jpeg.size() - 1000; at += 3000) {
    page.strip = jpeg.substr(0, at) + "\0\xff\0\xff\0\xff\0\xff\0\xff\0\xff\0"s + jpeg.substr(at);
    EXPECT_REFUSED(decode_image(page.strip), "bad Huffman code") << at;
    EXPECT_THROW(decode_image(testing::tiff_file({page})), InputError) << at;
  }
}

TEST(Decoding, DoesNotCallAnImageDamagedWhenMemoryRunsOut) {
  const std::string png = encode_png(Image::black(4000, 3000));
  const testing::MemoryLimit limit(10 << 20);
  if (!limit.works()) GTEST_SKIP() << "a sanitizer would end the process";
  EXPECT_THROW(decode_image(png), OutOfMemory);
}

TEST(Decoding, RefusesDamageThatLeavesTheLengthAlone) {
  std::string png = encode_png(noise(16, 16));
  png[300] ^= 4;
  EXPECT_REFUSED(decode_image(png), "checksum");
  if (reads("JPEG (libjpeg")) {
    const std::string jpeg = encode_jpeg(noise(64, 64));
    EXPECT_REFUSED(decode_image(jpeg.substr(0, jpeg.size() / 2) + "\xff\xd9"), "cut-off");
  }
}

TEST(Decoding, PassesOverWhatFollowsAJpeg) {
  const std::string jpeg = encode_jpeg(noise(8, 8));
  EXPECT_EQ(decode_image(jpeg + "a phone's video \xff\xd8\xff"), decode_image(jpeg));
}

TEST(Decoding, SaysWhatAFileIsInstead) {
  EXPECT_REFUSED(decode_image(""), "empty");
  EXPECT_REFUSED(decode_image("\n<!DOCTYPE html>"), "HTML");
  EXPECT_REFUSED(decode_image("version https://git-lfs.github.com/spec/v1"), "LFS");
  EXPECT_REFUSED(decode_image("\0\0\0\x18"s + "ftypheic"), "HEIC");
  EXPECT_REFUSED(decode_image(bmp(1, 1, 24, "abcd", 4)), "compression 4");
  EXPECT_FALSE(looks_like_image("BMW parts, photographed in May"));
  EXPECT_FALSE(looks_like_image("P1 was the first patient"));
}

TEST(Limits, AHeaderPastThePixelLimitIsEnoughToRefuse) {
  EXPECT_REFUSED(decode_image("P5 10001 10000 255\n"), "100 megapixels");
  EXPECT_REFUSED(decode_image("P5 999999999999 999999999999 255\n"), "100 megapixels");
  EXPECT_REFUSED(decode_image("P5 10000 10000 255\n"), "cut off");
  EXPECT_REFUSED(decode_image(bmp(20000, 20000, 24, "")), "100 megapixels");
  EXPECT_REFUSED(decode_image(encode_png(noise(1, 1)).replace(16, 8, "\0\1\0\0\0\1\0\0"s)), "100 megapixels");
  std::string jpeg = encode_jpeg(noise(1, 1));
  EXPECT_REFUSED(decode_image(jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "zzzz")), "100 megapixels");
}

TEST(Limits, ThreadsShareOneBudget) {
  std::atomic<int> holders = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Reservation reservation;
      reservation.make(10'000, 5'000, 8);  // More than half of it.
      EXPECT_EQ(++holders, 1);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      --holders;
    });
  }
}

TEST(Resize, GivesPillowsLevels) {
  const Image ramp = decode_image("P2 4 1 255 0 100 200 250");
  EXPECT_THAT(resize(ramp, 2, 1).rgb, ElementsAre(71, 71, 71, 207, 207, 207));
  EXPECT_EQ(resize(ramp, 8, 1), decode_image("P2 8 1 255 0 25 75 125 175 213 238 250"));
  EXPECT_EQ(resize(noise(70, 33), 70, 33), noise(70, 33));
}

TEST(Resize, AWindowIsThatPartOfTheWhole) {
  Random random({2});
  for (int trial = 0; trial < 50; ++trial) {
    const Image image = noise(1 + random.below(300), 1 + random.below(60));
    const Image whole = resize(image, 1 + random.below(90), 1 + random.below(90));
    Region window{random.below(whole.width), random.below(whole.height)};
    window.width = 1 + random.below(whole.width - window.left);
    window.height = 1 + random.below(whole.height - window.top);
    const Image part = resize(image, whole.width, whole.height, window);
    for (int64_t y = 0; y < part.height; ++y) {
      ASSERT_TRUE(std::equal(part.pixel(0, y), part.pixel(0, y + 1), whole.pixel(window.left, window.top + y)));
    }
  }
}

TEST(Views, AreSquareWhateverTheImage) {
  for (const auto& [width, height] : {std::pair{1, 1}, {71, 158}, {10000, 50}, {2, 9000}}) {
    const Image grey{width, height, std::vector<uint8_t>(width * height * 3, 90)};
    const Image expected{32, 32, std::vector<uint8_t>(32 * 32 * 3, 90)};
    for (const Fit fit : {Fit::crop, Fit::whole}) {
      EXPECT_EQ(test_view(grey, {32, fit}), expected);
      EXPECT_EQ(training_view(grey, {32, fit}, Random({0})), expected);
    }
  }
}

TEST(Views, TheTestViewIsTheCentre) {
  const Image image = noise(300, 256);
  const Image view = test_view(image, {});
  EXPECT_TRUE(std::equal(view.pixel(0, 5), view.pixel(0, 6), image.pixel(38, 21)));
}

TEST(Views, TrainingViewsKeepMostOfTheAreaAndAreMirroredHalfOfTheTime) {
  Image position = Image::black(256, 256);
  for (int i = 0; i < 256 * 256; ++i) std::ranges::copy(std::array{i % 256, i / 256}, &position.rgb[3 * i]);
  int mirrored = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Image view = training_view(position, {}, Random({seed}));
    const int width = view.pixel(223, 0)[0] - view.pixel(0, 0)[0];
    const int height = view.pixel(0, 223)[1] - view.pixel(0, 0)[1];
    EXPECT_GT((std::abs(width) + 1) * (height + 1), 0.79 * 256 * 256);
    mirrored += width < 0 ? 1 : 0;
  }
  EXPECT_NEAR(mirrored, 50, 15);
  EXPECT_EQ(training_view(position, {}, Random({1})), training_view(position, {}, Random({1})));
}

TEST(Views, AreNormalisedAsImageNetIs) {
  std::vector<float> input(3);
  normalise(Image{1, 1, {255, 0, 51}}, input);
  EXPECT_THAT(input, ::testing::Pointwise(::testing::FloatNear(1e-5), {2.248908F, -2.035714F, -0.915556F}));
}

TEST(Views, AThumbnailShowsTheImage) {
  const Image image = generate_texture(1, 0, 128);
  EXPECT_LT(mean_error(decode_image(thumbnail_jpeg(image, 48, 85)), resize(image, 48, 48)), 6);
}

TEST(Textures, FollowTheirSeed) {
  for (int kind = 0; kind < std::ssize(texture_names()); ++kind) {
    EXPECT_EQ(generate_texture(kind, 1, 24), generate_texture(kind, 1, 24));
    EXPECT_GT(mean_error(generate_texture(kind, 1, 24), generate_texture(kind, 2, 24)), 5);
  }
}

}  // namespace
}  // namespace dren
