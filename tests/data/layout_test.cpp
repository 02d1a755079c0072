// The guesses that make sense of other people's folders and lists, and the options that overrule them.

#include "data/fixture.h"

#include <algorithm>
#include <set>

namespace dren::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Layouts : public DataTest {
 protected:
  /// The six strings that a pattern gives for images 0 to 5: # is the number, and @ the class, cat or dog in turn.
  static Lines each(std::string_view pattern) {
    Lines all(6);
    for (int i = 0; i < 6; ++i) {
      for (const char c : pattern) all[i] += c == '#' ? text(i) : c == '@' ? (i % 2 == 0 ? "cat" : "dog") : text(c);
    }
    return all;
  }

  static Lines sorted(Lines all) {
    std::ranges::sort(all);
    return all;
  }

  /// Makes a folder of its own with the images of these patterns, and returns its name.
  std::string make(const Lines& patterns) {
    const std::string name = text("set", ++sets_, '/');
    for (const std::string& pattern : patterns) add_images(each(name + pattern));
    notes.clear();
    return name;
  }

  fs::path list(const std::string& name, const std::string& header, std::string_view pattern) {
    std::string bytes = header.empty() ? "" : header + '\n';
    for (const std::string& row : each(pattern)) bytes += row + '\n';
    return folder.write(name, bytes);
  }

  static Lines classes(const Dataset& dataset) {
    std::set<std::string> names;
    for (const Item& item : dataset.items) names.insert(item.label);
    return {names.begin(), names.end()};
  }

 private:
  int sets_ = 0;
};

TEST_F(Layouts, MasksAndOtherVersionsAreLeftOut) {
  for (const Lines& patterns : std::vector<Lines>{
           {"@/images/#.png", "@/masks/#.png"},
           {"@/ct/#.png", "@/Lung Masks/#.png", "@/infection masks/#.png"},
           {"@/#.jpg", "@/GT/#.png"},
           {"image/@/#.jpg", "mask/@/#.jpg"},
           {"fundus/@/#.jpg", "mask/@/#.png"},
           {"Images/@/img_#.jpg", "annotations/trimaps/@/mask_#.png"},
           {"@/scan (#).png", "@/scan (#)_mask.png", "@/scan (#)_mask_1.png"},
           {"@/#_sat.jpg", "@/#-seg.png"},
           {"wrapper/color/@/#.JPG", "wrapper/grayscale/@/#.JPG", "wrapper/segmented/@/#_final_masked.jpg"},
       }) {
    EXPECT_EQ(lines(open(make(patterns))), sorted(each(patterns[0] + "|@||")));
    EXPECT_THAT(notes, HasSubstr("masks or other versions"));
  }
  EXPECT_EQ(lines(open(make({"train/good/#.png", "test/bad/#.png", "ground_truth/bad/#_mask.png"}))).size(), 12);
  EXPECT_THAT(notes, Not(HasSubstr("Ignored")));
  EXPECT_EQ(lines(open(make({"train/images/#.png", "train/masks/#.png", "val/images/a#.png"}))).size(), 12);
}

TEST_F(Layouts, ClassesAndGroupsAreNoVersionsWhateverTheyAreCalled) {
  for (const Lines& patterns : std::vector<Lines>{
           {"mask/#.jpg", "face/#.jpg"},
           {"mask/#.jpg", "train/#.jpg"},
           {"color/#.jpg", "grayscale/#.jpg"},
           {"train/mask/#.jpg", "train/face/#.jpg", "test/mask/#.jpg", "test/face/#.jpg"},
           {"mask/images/#.jpg", "face/images/#.jpg"},
           {"mask/@/#.jpg", "unmasked/@/#.jpg"},
           {"with_mask/@/#.jpg", "bare/@/#.png"},
           {"label/@/#.jpg", "cap/@/#.jpg"},
           {"Mask/mask#.jpg", "Non Mask/mask#.jpg", "Non Mask/#.jpg"},
           {"@/grey/#.jpg", "@/black/#.jpg"},
           {"@/images/a#.jpg", "@/masks/b#.jpg"},
       }) {
    EXPECT_EQ(open(make(patterns)).size(), 6 * patterns.size()) << patterns[0];
  }
}

TEST_F(Layouts, ClassesMaySoundLikeSplits) {
  for (const Lines& names : std::vector<Lines>{{"bullet_train", "plank", "test_tube"},
                                               {"bullet_train", "test_tube"},
                                               {"bullet_train", "freight_train"},
                                               {"plank", "test tube", "train"},
                                               {"test_track", "train_station"},
                                               {"test1", "test2"}}) {
    Lines patterns;
    for (const std::string& name : names) patterns.push_back(name + "/day#/1.jpg");
    EXPECT_EQ(classes(open(make(patterns))), names);
  }
}

TEST_F(Layouts, SplitsMayHaveLongerNames) {
  for (const auto& [train, test] : std::vector<std::pair<std::string, std::string>>{
           {"train", "test1"}, {"TrainSet", "testset"}, {"cars_train", "cars_test"}, {"train_aug", "test"}}) {
    const Lines found = lines(open(make({train + "/@/#.jpg", test + "/@/#.jpg", "extra/@/#.jpg"})));
    EXPECT_THAT(found, AllOf(Contains(train + "/cat/0.jpg|cat||train"), Contains(test + "/dog/1.jpg|dog||test")));
  }
}

TEST_F(Layouts, LabelsMayBeInTheNames) {
  const std::string data = make({"train/@.#.jpg", "test1/#.jpg"});
  open(data);
  const size_t advice = notes.find("--label-by '") + 12;
  const Lines found = lines(open(data, {.label_by = notes.substr(advice, notes.find('\'', advice) - advice)}));
  EXPECT_THAT(found, AllOf(Contains("train/dog.1.jpg|dog||train"), Contains("test1/1.jpg|||test")));
  EXPECT_REFUSED(open(data, {.label_by = "bird"}), "--label-by bird: it matches no path");
}

TEST_F(Layouts, ExcludedFilesPlayNoPartInTheLayout) {
  const std::string data = make({"new/@/#.jpg", "old/@/#.jpg", "new/@/#_copy.jpg"});
  EXPECT_EQ(lines(open(data, {.exclude = {"^old/", "_copy"}})), sorted(each("new/@/#.jpg|@||")));
  EXPECT_THAT(notes, HasSubstr("--exclude passes over 12: "));
  EXPECT_EQ(open(list(data + "l.csv", "path", "old/@/#.jpg"), {.exclude = {"dog"}}).size(), 3);
}

TEST_F(Layouts, MincHasOfficialFolds) {
  const std::string data = make({"minc/images/@/#.jpg", "other/#.jpg"});
  for (const int fold : {1, 2}) {
    folder.write(text(data, "minc/labels/train", fold, ".txt"), "images/cat/0.jpg\nimages/dog/1.jpg\n");
    folder.write(text(data, "minc/labels/validate", fold, ".txt"), "images/cat/2.jpg\n");
    folder.write(text(data, "minc/labels/test", fold, ".txt"), fold == 1 ? "images/dog/3.jpg" : "images/cat/4.jpg");
  }
  const Dataset dataset = open(data);
  EXPECT_EQ(dataset.official_folds, 2);
  EXPECT_EQ(lines(dataset)[2], "images/cat/4.jpg|cat||");
  EXPECT_EQ(dataset.items[2].test_folds, 2);
  EXPECT_EQ(dataset.sources.size(), 6);
  EXPECT_THAT(notes, HasSubstr("Ignored 7 images that no list in labels/ names"));
}

TEST_F(Layouts, AccentsMayBeComposedOrNot) {
  add_images({"Bl\u00e4tter/1.png", "Bla\u0308tter/e\u0301.png", "Bla\u0308tter/1.png"});
  EXPECT_THAT(classes(open()), ElementsAre("Bl\u00e4tter"));
  const Dataset dataset = open(folder.write(
      "lists/l.csv", "path,label\n../Bl\u00e4tter/\u00e9.png,\u00e9t\u00e9\n../Bla\u0308tter/1.png,e\u0301te\u0301\n"));
  EXPECT_THAT(lines(dataset),
              ElementsAre("../Bla\u0308tter/e\u0301.png|\u00e9t\u00e9||", "../Bla\u0308tter/1.png|\u00e9t\u00e9||"));
}

TEST_F(Layouts, AListMayNameImagesInAnyColumnAndManyWays) {
  const std::string data = make({"part_#/x/PIC_#.JPG", "part_#/masks/PIC_#.png"});
  for (const std::string& cell : Lines{"PIC_#", "pic_#.jpg", "x\\PIC_#", data + "part_#/x/PIC_#.JPG"}) {
    const fs::path file = list(data + "l.csv", "age,scan,dx", "4#," + cell + ",@");
    EXPECT_REFUSED(open(file), "(it has age, dx); name the classes' with --label-column");
    const Dataset dataset = open(file, {.label_column = "dx"});
    EXPECT_EQ(lines(dataset), each("part_#/x/PIC_#.JPG|@||"));
    EXPECT_THAT(dataset.metadata_headings, ElementsAre("age"));
    EXPECT_THAT(dataset.items[2].metadata, ElementsAre("42"));
  }
  EXPECT_THAT(notes, AllOf(HasSubstr("the column scan names"), HasSubstr("Found 6 images by name")));
}

TEST_F(Layouts, ANameThatFitsTwoImagesIsRefused) {
  const fs::path file = list(make({"train/#.jpg", "test/#.jpg"}) + "l.csv", "id,label", "#,@");
  EXPECT_REFUSED(open(file), "\"0\" could be test/0.jpg or train/0.jpg; write paths, or pass over");
  EXPECT_EQ(lines(open(file, {.exclude = {"^test/"}})), each("train/#.jpg|@||"));
}

TEST_F(Layouts, SixteenNumberedColumnsMakeATableUnlessAModelDecides) {
  const std::string data = make({"#.jpg"});
  const auto with_columns = [&](int count) {
    std::string header = "path,label";
    std::string row = "#.jpg,@";
    for (int i = 0; i < count; ++i) header += text(",rater", i), row += ",#";
    return list(data + "l.csv", header, row);
  };
  EXPECT_EQ(open(with_columns(15)).metadata_headings.size(), 15);
  EXPECT_EQ(open(with_columns(3), {.model = ModelInput{3}}).columns, 3);
  EXPECT_EQ(open(with_columns(3), {.feature_columns = {"rater0"}}).columns, 3);
  EXPECT_EQ(open(with_columns(16)).columns, 16);
  EXPECT_FALSE(open(with_columns(16), {.model = ModelInput{}}).is_table());
  EXPECT_FALSE(open(with_columns(16), {.path_column = "path"}).is_table());
  // Row numbers that happen to be the stems of images.
  EXPECT_EQ(open(list(data + "iris.csv", "id,a,b,c,label", "#,1.#,2.#,3.#,@")).columns, 3);
}

TEST_F(Layouts, ListsComeInOtherForms) {
  const std::string data = make({"all/my #.jpg", "all/n#.jpg"});
  const auto read = [&](const std::string& header, std::string_view row) {
    return lines(open(list(data + "l.txt", header, row)));
  };
  EXPECT_EQ(read("", "all/my #.jpg big @"), each("all/my #.jpg|big @||"));
  EXPECT_EQ(read("# Pets, 2024", "n# @"), each("all/n#.jpg|@||"));
  EXPECT_EQ(read("path label", "./all/n#.jpg  #"), each("all/n#.jpg|#||"));
  EXPECT_EQ(read("", "n#.jpg\t@"), each("all/n#.jpg|@||"));
  EXPECT_EQ(read("", "all/my #.jpg"), each("all/my #.jpg|||"));
  EXPECT_EQ(read("", R"({"file_name": "all/n#.jpg", "label": ["@"], "box": {"x": 1}})"), each("all/n#.jpg|@||"));
  EXPECT_THAT(
      lines(open(folder.write(data + "l.csv",
                              "filename, a b, c, Unlabeled\nn0.jpg, 1, 0, 0\nn1.jpg, 0.0, 1.0, 0\nn2.jpg, 0, 0, 1"))),
      ElementsAre("all/n0.jpg|a b||", "all/n1.jpg|c||", "all/n2.jpg|||"));
}

TEST_F(Layouts, ARowWithSeveralLabelsIsRefusedByName) {
  for (const char* bytes :
       {"path,x,y\na.png,1,0\nb.png,1,1\n", "a.png 0 1\nb.png 1 1\n", "a.png x\nc.png y\nb.png x y\n",
        "path,label\na.png,x\nc.png,y\nb.png,x|y\n", R"({"file": "b.png", "labels": ["x", "y"]})"}) {
    EXPECT_REFUSED(open(folder.write("l.txt", bytes)), "(b.png) has several labels");
  }
  EXPECT_EQ(open("l.txt", {.label_column = "labels"}).items[0].label, "x|y");
  EXPECT_EQ(open(folder.write("l.txt", "path,label\na.png,orange\nb.png,juice\nc.png,orange juice")).size(), 3);
}

TEST_F(Layouts, AnIdentifierThatRepeatsIsTheGroup) {
  const auto groups = [&](const std::string& heading, int (*value)(int), const DatasetOptions& options = {}) {
    std::string bytes = "path,label," + heading + '\n';
    for (int i = 0; i < 24; ++i) bytes += text(i, ".png,", i % 6, ',', value(i), '\n');
    std::set<std::string> found;
    for (const Item& item : open(folder.write("l.csv", bytes), options).items) found.insert(item.group);
    return found.size() - found.count("");
  };
  const auto threes = [](int i) { return i / 3; };
  for (const char* heading : {"patient_id", "PatientID", "Subject", "lesion id", "wafer_id", "Case No."}) {
    EXPECT_EQ(groups(heading, threes), 8) << heading;
  }
  EXPECT_THAT(notes, HasSubstr("patient_id is the group, as its values repeat; --group-column"));
  EXPECT_EQ(groups("patient_id", threes, {.group_column = "none"}), 0);
  EXPECT_EQ(groups("week", threes), 0);
  EXPECT_EQ(groups("week", threes, {.group_column = "week"}), 8);
  EXPECT_EQ(groups("patient_id", [](int i) { return i; }), 0);
  EXPECT_EQ(groups("species_id", [](int i) { return 10 + i % 6; }), 0);
  EXPECT_EQ(groups("camera_id", [](int i) { return i / 12; }), 0);
}

TEST_F(Layouts, AFoldersOwnListIsUsedIfItLabelsEveryImage) {
  const std::string data = make({"part_#/p#.jpg"});
  const fs::path file = list(data + "train.csv", "image_id,label,week", "p#.jpg,@,1#");
  const Dataset dataset = open(data);
  EXPECT_EQ(lines(dataset), each("part_#/p#.jpg|@||"));
  EXPECT_THAT(dataset.items[3].metadata, ElementsAre("13"));
  EXPECT_THAT(dataset.sources, ElementsAre(file));
  EXPECT_THAT(notes, HasSubstr("Labels: train.csv"));
  EXPECT_EQ(open(data, {.exclude = {"train.csv"}}).items[0].label, "part_0");

  const fs::path second = list(data + "old/train.csv", "path,label", "p#,old @");
  EXPECT_REFUSED(open(data), "several lists label its images, old/train.csv, train.csv; choose one with --labels");
  EXPECT_EQ(open(data, {.labels = second}).items[0].label, "old cat");
}

TEST_F(Layouts, EachSplitMayHaveItsOwnList) {
  const std::string data = make({"train/#.jpg", "test/#.jpg"});
  list(data + "train/metadata.jsonl", "", R"({"file_name": "#.jpg", "label": "@"})");
  list(data + "test/metadata.jsonl", "", R"({"file_name": "#.jpg", "label": "dog"})");
  EXPECT_THAT(lines(open(data)), AllOf(Contains("train/0.jpg|cat||train"), Contains("test/0.jpg|dog||test")));
}

TEST_F(Layouts, OtherFilesInAFolderChangeNothing) {
  const std::string data = make({"@/p#.jpg"});
  const Lines before = lines(open(data));
  list(data + "run/embedding.csv", "path,z1,z2,predicted,confidence,novelty,label,split", "@/p#.jpg,0,0,x,1,0,x,test");
  list(data + "run/copies.csv", "path,set,label", "@/p#.jpg,1,x");
  list(data + "run/suspects.csv", "path,label,likeliest,probability", "@/p#.jpg,x,y,1");
  list(data + "copies.csv", "path,set,label", "@/p#.jpg,#,x");
  list(data + "to-label.csv", "path,predicted,confidence", "@/p#.jpg,x,1");
  EXPECT_THAT(open(data).sources, IsEmpty());
  list(data + "LICENSE.txt", "", "@/p#.jpg by author #");
  list(data + "sizes.txt", "", "@/p#.jpg 200");
  list(data + "captions.csv", "file_name,text", "@/p#.jpg,a @");
  folder.write(data + "some.csv", "path,label\ncat/p0.jpg,bird\n");
  folder.write(data + "latin.csv", "path,label\ncat/p0.jpg,caf\xe9\n");
  EXPECT_EQ(lines(open(data)), before);
  EXPECT_THAT(notes, AllOf(HasSubstr("some.csv, which labels 1 of the 6 images; to use it, add --labels"),
                           HasSubstr("captions.csv, which has no column headed \"label\""), HasSubstr("--encoding")));
  folder.write(data + "all.txt", "p0.jpg 0\np1.jpg 1\np2.jpg 0\np3.jpg 1\np4.jpg 0\np5.jpg 1\n");
  EXPECT_EQ(lines(open(data)), before);
}

TEST_F(Layouts, AFoldersOnlyLabelsAreNotLostToABadList) {
  const std::string data = make({"images/p#.jpg"});
  list(data + "labels.csv", "path,label", "p#.jpg,@\xe9");
  EXPECT_REFUSED(open(data), "give --encoding");
  EXPECT_EQ(open(data, {.encoding = "latin1"}).items[1].label, "dog\u00e9");
  EXPECT_REFUSED(open(data, {.exclude = {"csv"}, .label_column = "dx"}), "names the column dx, but no list");
}

TEST_F(Layouts, PartsOfAnArchiveAreNotLearntInPlaceOfItsList) {
  const std::string data = make({"skin_part_#/p#.jpg"});
  list(data + "metadata.csv", "image_id,dx", "p#,@");
  EXPECT_REFUSED(open(data), "(it has dx); name the classes' with --label-column");
  EXPECT_THAT(classes(open(data, {.label_column = "dx"})), ElementsAre("cat", "dog"));
}

TEST_F(Layouts, LabelsFromElsewhereReplaceThoseThatTheyName) {
  const std::string data = make({"@/p#.jpg"});
  const auto labels = [&](const std::string& rows) {
    return DatasetOptions{.labels = folder.write("downloads/labels.csv", "path,label\n" + rows)};
  };
  const std::string rows =
      text("cat/p0.jpg,bird\np2,\n", (folder / data / "dog/p1.jpg").string(), ",cat\ngone.jpg,cat\n");
  EXPECT_THAT(lines(open(data, labels(rows))), ElementsAre("cat/p0.jpg|bird||", "cat/p2.jpg|||", "cat/p4.jpg|cat||",
                                                           "dog/p1.jpg|cat||", "dog/p3.jpg|dog||", "dog/p5.jpg|dog||"));
  EXPECT_THAT(notes, HasSubstr("labels.csv names 1 that the data lacks: gone.jpg"));
  EXPECT_EQ(open(list(data + "l.csv", "path,line", "@/p#.jpg,#"), labels(rows)).items[0].label, "bird");
  EXPECT_REFUSED(open(data, labels("gone.jpg,cat\n")), "no column names any of the images");
  EXPECT_REFUSED(open(data, labels("p0,cat\np0.jpg,dog\n")), "p0.jpg has several labels");
  EXPECT_REFUSED(open(data, labels("p0,Dog\n")), "differ only in case");
  EXPECT_THAT(classes(open(make({"images/p#.jpg"}), labels("p0,cat\n"))), ElementsAre("", "cat"));
}

}  // namespace
}  // namespace dren::testing
