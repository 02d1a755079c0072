#include <dren/data/resize.h>
#include <dren/nn/dren/copies.h>

#include "support/training.h"

#include <cmath>
#include <set>

namespace dren::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Image drawn(int64_t side, const std::function<double(int64_t x, int64_t y, int channel)>& level) {
  Image image = Image::black(side, side);
  for (int64_t i = 0; i < std::ssize(image.rgb); ++i) {
    image.rgb[i] =
        static_cast<uint8_t>(std::clamp(level(i / 3 % side, i / 3 / side, static_cast<int>(i % 3)), 0., 255.));
  }
  return image;
}

/// All are alike in kind, and no two in detail.
Image surface(uint64_t seed) {
  Random random({seed});
  return resize(drawn(40, [&](auto...) { return random.uniform(0, 255); }), 160, 160);
}

/// What a camera sees of the middle of a surface.
Image frame(const Image& surface, double degrees = 0, double right = 0, double down = 0, bool mirrored = false) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180), sine = std::sin(degrees * std::numbers::pi / 180);
  return drawn(100, [&](int64_t column, int64_t row, int channel) {
    const double x = (static_cast<double>(column) - 49.5) * (mirrored ? -1 : 1), y = static_cast<double>(row) - 49.5;
    return surface.pixel(std::lround(79.5 + right + cosine * x - sine * y),
                         std::lround(79.5 + down + sine * x + cosine * y))[channel];
  });
}

Image dimmed(Image image) {
  for (uint8_t& level : image.rgb) level = level * 2 / 3;
  return image;
}

std::vector<int64_t> sets_of(const std::vector<Image>& images, int64_t leaf_size = 8192) {
  std::vector<std::string> thumbnails(images.size());
  std::ranges::transform(images, thumbnails.begin(), [](const Image& image) { return thumbnail_jpeg(image); });
  return find_near_copies(thumbnails, {}, leaf_size);
}

TEST(NearCopies, AreFoundHoweverTheyWereMade) {
  const Image whole = surface(0), original = frame(whole);
  for (const auto& [name, copy] :
       std::map<std::string, Image>{{"recompressed", decode_image(encode_jpeg(original, 30))},
                                    {"resized", resize(original, 60, 60)},
                                    {"dimmed", dimmed(original)},
                                    {"mirrored", frame(whole, 0, 0, 0, true)},
                                    {"upside down", frame(whole, 180)},
                                    {"on its side", frame(whole, 90)},
                                    {"tilted", frame(whole, -17)},
                                    {"shifted", frame(whole, 0, 7, -4)},
                                    {"all at once", dimmed(frame(whole, 250, 3, 2, true))}}) {
    EXPECT_THAT(sets_of({frame(surface(1)), original, frame(surface(2)), copy}), ElementsAre(0, 1, 2, 1)) << name;
  }
}

TEST(NearCopies, AreNotDifferentPicturesThatAgreeByChance) {
  const auto stripes = [](int phase, double brightness) {
    return drawn(96,
                 [=](int64_t x, auto...) { return brightness + 60 * std::sin(0.5 * static_cast<double>(x + phase)); });
  };
  const auto hook = [](int64_t length) {  // Like a digit.
    return resize(drawn(24,
                        [=](int64_t x, int64_t y, int /*channel*/) {
                          return 255 * ((x / 2 == 4 && y > 4 && y < 19) || (y / 2 == 3 && x > 8 && x < length));
                        }),
                  96, 96);
  };
  const Image blank = Image::black(96, 96);
  EXPECT_THAT(sets_of({stripes(0, 100), stripes(3, 150), hook(15), hook(18), blank, blank}),
              ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(sets_of({stripes(0, 100), hook(15), decode_image(encode_jpeg(stripes(0, 100))),
                       decode_image(encode_jpeg(hook(15)))}),
              ElementsAre(0, 1, 0, 1));
}

TEST(NearCopies, AreFoundWhenNotAllPairsAreCompared) {
  std::vector<Image> images;
  std::vector<int64_t> expected;
  for (int i = 0; i < 80; ++i) {
    images.push_back(frame(surface(i % 40), i < 40 ? 0 : 90));
    expected.push_back(i % 40);
  }
  EXPECT_EQ(sets_of(images, 20), expected);
}

class CopiesInARun : public TinyJob {
 protected:
  /// Saves several versions of each of 20 surfaces, in two classes, and checks that no split parts them.
  void expect_kept_together(const std::function<std::vector<Image>(const Image&)>& versions) {
    data = folder / "copies";
    for (int i = 0; i < 20; ++i) {
      for (int v = 0; const Image& version : versions(surface(i))) {
        folder.write(data / text("ab"[i % 2], '/', 10 + i, '_', v, ".jpg"), encode_jpeg(version, 95 - 10 * v));
        ++v;
      }
    }
    const Workload workload = load_workload(open_dataset(data), settings({{"size", "96"}}), resources);
    for (const SettingsText& given : {SettingsText{}, {{"recipe", "anchored"}}, {{"fold", "2"}}}) {
      const Fold fold = make_fold(workload, settings(given));
      std::set<std::pair<std::string, Split>> sides;
      for (int64_t i = 0; i < workload.data.size(); ++i)
        sides.emplace(workload.data.items[i].path.substr(0, 4), fold.sides[i]);
      EXPECT_EQ(sides.size(), 20);
      EXPECT_EQ(5 * fold.test.size(), workload.data.size());
    }
  }
};

TEST_F(CopiesInARun, ResizedAndRecompressedStayOnOneSideAndAreListed) {
  expect_kept_together([](const Image& s) { return std::vector{frame(s), frame(s), resize(frame(s), 75, 75)}; });
  train_into({{"size", "96"}});
  EXPECT_THAT(notes, HasSubstr("40 images are copies of another"));
  EXPECT_THAT(
      read_file(out / "copies.csv"),
      ::testing::StartsWith("path,set,label\na/10_0.jpg,1,a\na/10_1.jpg,1,a\na/10_2.jpg,1,a\na/12_0.jpg,2,a\n"));
}

TEST_F(CopiesInARun, AugmentedOnesStayOnOneSide) {
  expect_kept_together(
      [](const Image& s) { return std::vector{frame(s), frame(s, 0, 0, 0, true), dimmed(frame(s)), frame(s, 180)}; });
}

TEST_F(CopiesInARun, FramesOfAVideoStayOnOneSide) {
  expect_kept_together([](const Image& s) {
    return std::vector{frame(s, 0, -9, -3), frame(s, 0, -3, -1), frame(s, 0, 3, 1), frame(s, 0, 9, 3)};
  });
}

TEST_F(CopiesInARun, AFixedCameraGivesNone) {
  data = folder / "camera";
  const Image part = frame(surface(0));
  Random random({1});
  for (int i = 0; i < 40; ++i) {
    const int64_t left = random.below(90), top = random.below(90);
    const Image seen = drawn(100, [&](int64_t x, int64_t y, int channel) {
      const bool knot = i % 2 == 1 && x >= left && x < left + 8 && y >= top && y < top + 8;
      return (knot ? 10 : part.pixel(x, y)[channel]) + 3 * random.normal();
    });
    folder.write(data / text(i % 2 == 1 ? "knot/" : "sound/", i, ".png"), encode_png(seen));
  }
  EXPECT_EQ(train({{"size", "96"}}).fold.test.size(), 8);
  EXPECT_THAT(notes, HasSubstr("fixed camera"));
}

TEST_F(CopiesInARun, AreNotLookedForAgainWithAWarmCache) {
  resources.cache = folder / "cache";
  folder.write(data / "wood/again.png", encode_png(decode_image(read_file(open_dataset(data).file(0)))));
  const std::vector<int64_t> cold = load_workload(open_dataset(data), settings(), resources).near_copies;
  EXPECT_EQ(std::ranges::count(cold, 0), 2);
  resources.progress.on_step = [](std::string_view stage, auto...) { return stage.find("copies") == stage.npos; };
  EXPECT_EQ(load_workload(open_dataset(data), settings(), resources).near_copies, cold);
}

}  // namespace
}  // namespace dren::testing
