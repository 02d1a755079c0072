#include <dren/data/io/files.h>
#include <dren/data/textures.h>

#include "data/fixture.h"

#include <sys/stat.h>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Folders = DataTest;

TEST_F(Folders, ClassFoldersArePrintedWithTheirCounts) {
  add_images({"10/a.png", "2/b.png", "2/c.png"});
  EXPECT_THAT(lines(open()), ElementsAre("10/a.png|10||", "2/b.png|2||", "2/c.png|2||"));
  EXPECT_EQ(notes, "Layout: class folders; 3 images, 2 classes\nClasses: 2 (2), 10 (1)\n");
}

TEST_F(Folders, ASecondLevelIsAGroupEvenAcrossClasses) {
  add_images({"ill/p1/a.png", "ill/p2/deep/b.png", "well/p1/c.png", "well/d.png"});
  EXPECT_THAT(lines(open()), ElementsAre("ill/p1/a.png|ill|p1|", "ill/p2/deep/b.png|ill|p2|", "well/d.png|well||",
                                         "well/p1/c.png|well|p1|"));
  EXPECT_THAT(notes, HasSubstr("Groups: p1 (2), p2 (1)"));
}

TEST_F(Folders, OneSecondLevelEverywhereIsNoGroup) {
  add_images({"a/images/1.png", "b/images/2.png"});
  EXPECT_THAT(lines(open()), ElementsAre("a/images/1.png|a||", "b/images/2.png|b||"));
}

TEST_F(Folders, KthTipsTestsOnOneSampleInEachFold) {
  for (const char* material : {"cork", "wool"}) {
    for (const char sample : {'a', 'b', 'c', 'd'}) add_images({text(material, "/sample_", sample, "/1.png")});
  }
  const Dataset dataset = open();
  EXPECT_EQ(dataset.layout, Layout::kth_tips);
  EXPECT_THAT(split_dataset(dataset, {.fold = 2}).rows(Split::test), ElementsAre(1, 5));
  EXPECT_REFUSED(split_dataset(dataset, {.fold = 5}), "folds 1 to 4");
}

TEST_F(Folders, SplitFoldersGoByTheirUsualNames) {
  add_images({"Train/a/1.png", "valid/a/2.png", "test_set/test_set/a/3.png", "masks/a/4.png", "unlabeled/5.png"});
  EXPECT_THAT(lines(open()), ElementsAre("Train/a/1.png|a||train", "test_set/test_set/a/3.png|a||test",
                                         "unlabeled/5.png|||train", "valid/a/2.png|a||val"));
  EXPECT_THAT(notes, HasSubstr("Ignored the folder masks"));
}

TEST_F(Folders, SplitsMayLieInsideClasses) {
  add_images({"a/test/1.png", "a/train/2.png", "b/train/3.png"});
  EXPECT_THAT(lines(open()), ElementsAre("a/test/1.png|a||test", "a/train/2.png|a||train", "b/train/3.png|b||train"));
}

TEST_F(Folders, ATrainCanBeAVehicle) {
  add_images({"bus/1.png", "test/2.png", "train/3.png"});
  EXPECT_THAT(lines(open()), ElementsAre("bus/1.png|bus||", "test/2.png|test||", "train/3.png|train||"));
}

TEST_F(Folders, AnArchivesWrapperIsNoClass) {
  add_images({"pets/pets/cat/1.png", "pets/pets/dog/2.png"});
  EXPECT_THAT(lines(open()), ElementsAre("pets/pets/cat/1.png|cat||", "pets/pets/dog/2.png|dog||"));
}

TEST_F(Folders, DtdHasTenSplitsAndMayLackClasses) {
  for (int fold = 1; fold <= 10; ++fold) {
    std::string rest;
    for (int i = 1; i <= 10; ++i) rest += i == fold ? "" : text("banded/", i - 1, ".jpg\r\n");
    folder.write(text("dtd/labels/train", fold, ".txt"), "zigzagged/0.jpg\n");
    folder.write(text("dtd/labels/val", fold, ".txt"), rest);
    folder.write(text("dtd/labels/test", fold, ".txt"), text("banded/", fold - 1, ".jpg\nzigzagged/1.jpg\n"));
    add_images({text("dtd/images/banded/", fold - 1, ".jpg")});
  }
  const Dataset dataset = open("dtd");
  EXPECT_EQ(dataset.layout, Layout::dtd);
  EXPECT_EQ(dataset.folds(), 10);
  EXPECT_EQ(dataset.file(3), open().file(3));
  EXPECT_THAT(notes, HasSubstr("1 listed class"));
  EXPECT_THAT(split_dataset(dataset).rows(Split::test), ElementsAre(0));
  const Partition last = split_dataset(dataset, {.fold = 10, .validate_by_image = true});
  EXPECT_THAT(last.rows(Split::test), ElementsAre(9));
  EXPECT_EQ(last.rows(Split::train).size(), 8);
}

TEST_F(Folders, ClutterIsNeverAClassOrAnImage) {
  add_images({"a/1.png", "b/2.png", ".ipynb_checkpoints/1.png", "a/.ipynb_checkpoints/1.png", "__MACOSX/a/._1.png",
              "a/._1.jpg", "#recycle/a/1.png", "a/#snapshot/1.png"});
  for (const char* name : {".DS_Store", "a/Thumbs.db", "README", "notes/README.md"}) folder.write(name, "words");
  ASSERT_EQ(mkfifo((folder / "a/pipe").c_str(), 0600), 0);
  EXPECT_THAT(lines(open()), ElementsAre("a/1.png|a||", "b/2.png|b||"));
  EXPECT_THAT(notes, ::testing::StartsWith("Ignored 11 entries"));
}

TEST_F(Folders, AnyNameIsRead) {
  add_images({"a b/X.JPG", "a b/no extension", "a b/\"é\", y.jpeg", "caf\xe9/scan.dat"});
  EXPECT_REFUSED(open(), "the name is not UTF-8; rename it, or give --encoding");
  Dataset dataset = open("", {.encoding = "windows-1252"});
  EXPECT_THAT(lines(dataset), ElementsAre("a b/\"é\", y.jpeg|a b||", "a b/X.JPG|a b||", "a b/no extension|a b||",
                                          "caf\xe9/scan.dat|café||"));
}

TEST_F(Folders, LinksAreFollowedButNotRoundALoop) {
  add_images({"data/b/1.png", "elsewhere/2.png", "beside/3.png"});
  fs::create_symlink("../elsewhere", folder / "data/c");
  fs::create_symlink("../../beside/3.png", folder / "data/b/link.png");
  fs::create_symlink("b", folder / "data/a");
  fs::create_symlink("..", folder / "data/b/up");
  fs::create_symlink("../..", folder / "data/b/further up");
  fs::create_symlink("itself", folder / "data/itself");
  EXPECT_THAT(lines(open("data")), ElementsAre("b/1.png|b||", "b/link.png|b||", "c/2.png|c||"));
}

TEST_F(Folders, LooseImagesAreUnlabelled) {
  add_images({"1.png"});
  EXPECT_EQ(open().layout, Layout::flat_folder);
  add_images({"a/2.png"});
  EXPECT_THAT(lines(open()), ElementsAre("1.png|||", "a/2.png|a||"));
}

TEST_F(Folders, GroupByReadsNamesOrPaths) {
  add_images({"a/part7_w1.png", "b/part7_w2.png", "b/other.png"});
  EXPECT_THAT(lines(open("", {"^(part\\d+)_"})),
              ElementsAre("a/part7_w1.png|a|part7|", "b/other.png|b||", "b/part7_w2.png|b|part7|"));
  EXPECT_THAT(notes, HasSubstr("does not match b/other.png"));
  EXPECT_EQ(open("", {"^[^/]+"}).items[0].group, "a");
  EXPECT_REFUSED(open("", {"patient"}), "matches no path");
  EXPECT_REFUSED(open("", {"(part"}), "--group-by (part: not a regular expression");
}

TEST_F(Folders, WhatIsNoDataSetIsRefused) {
  EXPECT_REFUSED(open(), "holds no images");
  EXPECT_REFUSED(open("absent"), "absent");
  add_images({"1.png"});
  EXPECT_REFUSED(open("1.png"), "give its folder");
}

TEST_F(Folders, GeneratedTexturesAreADataSet) {
  write_textures(folder.path(), {.classes = 3, .images_per_class = 10, .size = 16});
  Dataset dataset = open();
  const Partition partition = split_dataset(dataset);
  EXPECT_THAT(partition.classes, ElementsAre("bricks", "marble", "wood"));
  EXPECT_EQ(partition.description, "Split by image: 21 train, 3 validation, 6 test (drawn with seed 0)");
}

}  // namespace
}  // namespace dren::testing
