#include <dren/data/csv.h>
#include <dren/data/io/files.h>
#include <dren/data/npy.h>
#include <dren/engine/random.h>

#include "data/fixture.h"

#include <set>

namespace dren::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Tables : public DataTest {
 protected:
  Dataset read(const std::string& bytes, const DatasetOptions& options = {}) {
    return open(folder.write("table.csv", bytes), options);
  }

  /// Thirty rows in three sorted classes, with two features and the columns that `more` gives for each row.
  static std::string table_with(std::string_view headings, const std::function<std::string(int)>& more) {
    std::string table = text("label,width,height,", headings, '\n');
    for (int row = 0; row < 30; ++row) {
      table += text("abc"[row / 10], ',', row * 7 % 11, ".5,", row * 5 % 13, ',', more(row), '\n');
    }
    return table;
  }
};

std::string npy(std::string_view type, std::string_view shape, std::string_view elements, bool fortran = false) {
  const std::string header =
      text("{'descr': '", type, "', 'fortran_order': ", fortran ? "True" : "False", ", 'shape': ", shape, ", }\n");
  return text("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header, elements);
}

std::string utf16(const std::u16string& string) { return std::string(bytes_of(string)); }

TEST_F(Tables, HoweverAListIsSavedItIsTheSameList) {
  const Lines clean = {"a/1, x.png|café|g1|train", "b/2.png|3|g2|val", "b/3.png|||test"};
  for (
      const std::string& list : {
          "path,label,group,split\n\"a/1, x.png\",café,g1,train\nb/2.png,3,g2,val\nb/3.png,,,test\n"s,
          "\ufeffPath;Label;Group;Split\r\na\\1, x.png;café;g1;Train\r\n.\\b\\2.png;3;g2;VAL\r\nb\\3.png;;;Test"s,
          "path\tlabel\tgroup\tsplit\ra/1, x.png\tcafé\tg1\ttraining\rb/2.png\t3.0\tg2\tvalidation\rb/3.png\tNA\t\ttest"s,
          "My images, 2024,,,\n\n,,,\n SPLIT , group,label , path\ntrain, g1 ,café\u00a0, \"a/1, x.png\" \n\n"
          "val,g2,3,b/2.png\n,,,\ntest,,,b/3.png,,\n\n"s,
          "Image\nTaken;2024\n;File name;Class;Group;Split\n;a/1, x.png;café;g1;train\n;b/2.png;3;g2;val\n"
          ";File name;Class;Group;Split\n;b/3.png;;;test\n"s,
          "sep=;\n\"\";\"path\";\"label\";\"group\";\"split\"\n0;a/1, x.png;café;g1;train\n1;b/2.png;3,0;g2;val\n"
          "2;b/3.png;;;test"s,
          "path,label,group,split\n\"a/1, x.png\",\t\"café\",\u00a0\"g1\",train\n"
          "\ufeff\"path\",\"label\",\"group\",\"split\"\nb/2.png,3,g2,val\nb/3.png,-nan,,test\n"s,
      }) {
    EXPECT_EQ(lines(read(list)), clean) << list;
  }
}

TEST_F(Tables, OtherEncodingsAreNamedAndNeverGuessed) {
  const std::vector<std::array<std::string, 3>> lists = {
      {"windows-1252", "path,label\na.png,caf\xe9", "café"},
      {"macintosh", "path,label\ra.png,caf\x8e", "café"},
      {"windows-1251", "path,label\na.png,\xed\xe8\xe7", "низ"},
      {"cp932", "path,label\na.png,\x83\x7c\x83\x5c", "ポソ"},  // Their second bytes are a bar and a backslash.
      {"utf-16", utf16(u"\ufeffpath\tlabel\r\na.png\tcafé\r\n"), "café"},
      {"utf-16le", utf16(u"path,label\na.png,cat"), "cat"}};
  for (const auto& [encoding, bytes, label] : lists) {
    EXPECT_REFUSED(read(bytes), "give --encoding");
    EXPECT_EQ(read(bytes, {.encoding = encoding}).items.at(0).label, label);
  }
  EXPECT_REFUSED(read("path,label\na.png,café\nb.png,caf\xe9\n"), "table.csv: line 3 is not UTF-8");
  EXPECT_REFUSED(read("path,label\na.png,\xe9", {.encoding = "ascii"}), "line 2 is not ascii");
  EXPECT_REFUSED(read("path\na.png", {.encoding = "runes"}), "save the file as UTF-8");
  EXPECT_EQ(read("\ufeffpath,label\na.png,café", {.encoding = "windows-1251"}).items[0].label, "café");
}

TEST_F(Tables, PathsAreRelativeToTheList) {
  add_images({"images/1.png", "images/2.png"});
  folder.write("lists/all.csv", text("path\n../images/1.png\n", (folder / "images/2.png").string()));
  Dataset dataset = open("lists/all.csv");
  EXPECT_TRUE(std::filesystem::exists(dataset.file(0)) && std::filesystem::exists(dataset.file(1)));
  EXPECT_THAT(lines(dataset), ElementsAre("../images/1.png|||", "../images/2.png|||"));
}

TEST_F(Tables, AListThatCouldBeMisreadIsRefused) {
  EXPECT_REFUSED(read("path,label\na,b.png,cat\n"), "table.csv: row 2 has 3 cells");
  EXPECT_REFUSED(read("path,label\n\"a.png,cat\nb.png,dog\n"), "row 2: a quotation mark is never closed");
  EXPECT_REFUSED(read("path,label\na.png,\"cat\nb.png,dog\"\n"), "line break");
  EXPECT_REFUSED(read("path,label,split\na.png,cat,tset\n"), "row 2, column C (split): \"tset\"");
  EXPECT_REFUSED(read("path,label,split\na.png,cat,test\nb.png,cat,\n"), "b.png has a label but no split");
  EXPECT_REFUSED(read("path,lable\na.png,cat\n"), "no column is headed \"label\" (it has lable)");
  EXPECT_REFUSED(read("path,label,Label\na.png,cat,dog\n"), "two columns");
  EXPECT_REFUSED(read("path,label\n,cat\n"), "row 2, column A (path) is empty");
  EXPECT_REFUSED(read("path,label\na.png,cat\nb.png,Cat\n"), "differ only in case");
  EXPECT_REFUSED(read("a.png,cat,x\nb.png,target,y\n"), "--label-column");
  EXPECT_REFUSED(read("path,label\n"), "no images");
  EXPECT_REFUSED(read(""), "empty");
  EXPECT_REFUSED(read("PK\3\4"), "save the sheet as CSV");
}

TEST_F(Tables, HoweverFeaturesAreSavedTheyAreTheSame) {
  for (const char* table : {
           "label,f1,f2\na,1.5,-2\nb,0.25,300\n",
           "Run 4\n\nLabel;f1;f2\r\na;1,5;-2\r\nb;0,25;3E+2\r\n",
           "Labels\nDate,2024\nlabel,f1,f2\ntarget,1.5,-2\nb,0.25,300\n",
           "label,0,1\ntarget,1.5,-2\nb,0.25,300\n",
           ",0,1,label\n0,1.5,-2.0,a\n1,.25,+300,b\n",
           "id,area,class,depth\n7,\"1,5\",a,-2\n8,\"0,25\",b, 300\n",
       }) {
    const Dataset dataset = read(table);
    EXPECT_TRUE(dataset.is_table());
    EXPECT_THAT(dataset.features.values(), ElementsAre(1.5, -2, 0.25, 300)) << table;
    EXPECT_EQ(dataset.items.at(1).label, "b");
  }
}

TEST_F(Tables, FeaturesMayHavePathsOrNoLabels) {
  const Dataset named = read("path,f1,f2,f3\nx.png,1,2,3\n");
  EXPECT_EQ(named.columns, 3);
  EXPECT_THAT(lines(named), ElementsAre("x.png|||"));
  EXPECT_THAT(read("Shapes\narea,depth\n1,2\n3,4\n").features.values(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read("0,1\n5,6\n0,1\n").features.values(), ElementsAre(5, 6, 0, 1));
}

TEST_F(Tables, ABadCellIsNamedByRowAndColumn) {
  EXPECT_REFUSED(read("label,f1,f2\na,1,2\n\nb,,4\n"), "row 4, column B (f1) is empty");
  EXPECT_REFUSED(read("label,f1,f2\na,1\nb,2,3\n"), "row 2, column C (f2) is empty");
  EXPECT_REFUSED(read("label,f1,f2\na,1,2 mm\n"), "row 2, column C (f2): \"2 mm\" is not a number");
  EXPECT_REFUSED(read("label,f1\na,NaN\n"), "not a finite number");
  EXPECT_REFUSED(read("label,f1\na,1e40\n"), "not a finite number");
  EXPECT_REFUSED(read("label;f1\na;1,5\nb;1.234\n"), "none for thousands");
  EXPECT_REFUSED(read("label,f1\na,987\nb,\"1,234\"\n"),
                 "row 3, column B (f1): \"1,234\" may have a mark for thousands");
  EXPECT_REFUSED(read("label,f1\na,1,5\n"), "decimal comma");
  EXPECT_REFUSED(read("label,,f2\na,1,5\n"), "column 2 has no heading");
  EXPECT_REFUSED(read("label f1\na 1\n"), "put commas, semicolons or tabs between them");
  EXPECT_REFUSED(read("1.5,2\n3,4\n"), "no header");
}

TEST_F(Tables, ACounterIsNoFeatureUnasked) {
  const std::vector<std::function<std::string(int)>> counters = {[](int row) { return text(row + 1); },
                                                                 [](int row) { return text(row / 4, ".0"); },
                                                                 [](int row) { return text(1001 + row * 7 % 30); }};
  for (const auto& counter : counters) {
    notes.clear();
    const Dataset dataset = read(table_with("No.", counter));
    EXPECT_THAT(dataset.headings, ElementsAre("width", "height"));
    EXPECT_THAT(dataset.metadata_headings, ElementsAre("No."));
    EXPECT_THAT(notes, HasSubstr("No. is a counter, and so no feature; --feature-column 'No.'"));
    EXPECT_EQ(open("table.csv", {.feature_columns = {"no."}}).columns, 3);
  }
  EXPECT_EQ(read(table_with("zero,age", [](int row) { return text("0,", 20 + row * 2); })).columns, 4);
}

TEST_F(Tables, TheLabelAgainIsNoFeature) {
  const Dataset dataset = read(table_with("code,class_b,feathers", [](int row) {
    return text(70 - row / 10 * 25, ',', row / 10 == 1, ',', row / 10 == 1);
  }));
  EXPECT_THAT(dataset.headings, ElementsAre("width", "height", "feathers"));
  EXPECT_THAT(notes, HasSubstr("code is the label again"));
}

TEST_F(Tables, HeldOutLabelsDoNotChooseTheFeatures) {
  const auto columns = [&](int slip) {
    return read(table_with("split,code",
                           [&](int row) {
                             return row % 5 == 0 ? text("test,", 9 - row / 10 * 4 + slip)
                                                 : text("train,", 9 - row / 10 * 4);
                           }))
        .columns;
  };
  EXPECT_EQ(columns(0), 2);
  EXPECT_EQ(columns(1), 2);
}

TEST_F(Tables, TextColumnsAreMetadata) {
  const Dataset dataset = read(table_with("Remarks,taken,empty,wet", [](int row) {
    return text(row % 2 == 1 ? "again" : "", ",02.01.", 2000 + row, ",,", row % 3 == 1 ? "TRUE" : "FALSE");
  }));
  EXPECT_THAT(dataset.headings, ElementsAre("width", "height", "wet"));
  EXPECT_THAT(dataset.metadata_headings, ElementsAre("Remarks", "taken", "empty"));
  EXPECT_THAT(dataset.items[1].metadata, ElementsAre("again", "02.01.2001", ""));
  EXPECT_THAT(dataset.sources, ElementsAre(folder / "table.csv"));

  EXPECT_REFUSED(read(table_with("depth", [](int row) { return row == 4 ? "deep" : text(row * 3); })),
                 "row 6, column D (depth): \"deep\" is not a number; mend it, or do without the column by --ignore");
  EXPECT_EQ(open("table.csv", {.ignore_columns = {"depth"}}).columns, 2);
  for (const char* spelling : {"$5", "5 %", "\"1,234.5\"", "<0.5", "12 m2"}) {
    EXPECT_REFUSED(read(table_with("cost", [&](int) { return spelling; })), "is not a number");
  }
}

TEST_F(Tables, TextThatMayBeTheClassesIsNeverPassedOver) {
  const std::string iris = "length,species\n1.5,x\n2.5,y\n3.5,x\n4.5,y\n";
  EXPECT_REFUSED(read(iris), "(it has species); name the classes' with --label-column");
  EXPECT_EQ(read(iris, {.label_column = "Species"}).items[1].label, "y");
  EXPECT_THAT(read(iris, {.label_column = "none"}).items[1].metadata, ElementsAre("y"));
  EXPECT_REFUSED(read(iris, {.label_column = "kind"}), "--label-column kind: there is no such column; it has length");
  EXPECT_THAT(lines(read("f,class_x,class_y\n1.5,1,0\n2.5,0,1\n")), ElementsAre("1|class_x||", "2|class_y||"));
}

TEST_F(Tables, ATotalIsNoSample) {
  const std::string table = table_with("name", [](int row) { return text('r', row); });
  EXPECT_EQ(read(table + "Total:,1,2,\nMean,3,4,\n").size(), 30);
  EXPECT_EQ(read(table + "Summe,167,173,\n").size(), 30);
  EXPECT_THAT(notes, HasSubstr("Left out row 32 (Summe)"));
  EXPECT_EQ(read(table + "average,1,2,x\naverage,3,4,y\n").size(), 32);
}

TEST_F(Tables, RsHeaderIsOneCellShort) {
  for (const char* table : {"a\tlabel\nr1\t1.5\tx\nr2\t2\ty\nr3\t4\tx\n",
                            "\"a\" \"label\"\n\"r1\" 1.5 \"x\"\n\"r2\" 2 \"y\"\n\"r3\" 4 \"x\"\n"}) {
    const Dataset dataset = read(table);
    EXPECT_THAT(lines(dataset), ElementsAre("r1|x||", "r2|y||", "r3|x||"));
    EXPECT_THAT(dataset.features.values(), ElementsAre(1.5, 2, 4));
  }
  EXPECT_REFUSED(read("id,a\n1,1,5\n2,2,5\n3,3,5\n"), "decimal comma");
  EXPECT_REFUSED(read("path,label\na.png,x,1\nb.png,y,2\nc.png,x,3\n"), "3 cells but the header has 2");
}

TEST_F(Tables, MinusOneIsUnlabelledUnlessItIsOnTheScale) {
  const auto first_label = [&](const Lines& labels) {
    std::string table = "f,label\n";
    for (const std::string& label : labels) table += "0.5," + label + '\n';
    return read(table).items[0].label;
  };
  EXPECT_EQ(first_label({"-1", "1"}), "-1");
  EXPECT_EQ(first_label({"-1", "0", "1"}), "-1");
  EXPECT_EQ(first_label({"-1", "-2", "0", "1", "2"}), "-1");
  EXPECT_EQ(first_label({"-1.0", "0", "1", "2"}), "");
  EXPECT_EQ(first_label({"-1", "cat", "dog"}), "");
  EXPECT_THAT(notes, HasSubstr("-1 is read as unlabelled, in 1 row"));
  folder.write("x_labels.npy", encode_npy(std::vector{-1.F, 0.F, 2.F}, 3, 1));
  folder.write("x.npy", encode_npy(std::vector{1.F, 2.F, 3.F}, 3, 1));
  EXPECT_THAT(lines(open("x.npy")), ElementsAre("1|||", "2|0||", "3|2||"));
}

TEST_F(Tables, AModelPicksItsColumnsByHeading) {
  const DatasetOptions options = {.model = ModelInput{3, {"No.", "height", "width"}}};
  const Dataset dataset = read(table_with("extra,no.", [](int row) { return text("8,", row); }), options);
  EXPECT_THAT(std::vector(dataset.features.data() + 3, dataset.features.data() + 6), ElementsAre(1, 5, 7.5));
  EXPECT_THAT(dataset.metadata_headings, ElementsAre("extra"));
  EXPECT_REFUSED(read("width,depth,height\n1,2,3\n", options), "1 column that this file lacks: No.");
  EXPECT_THAT(read("402,400\n1,2\n", {.model = ModelInput{2, {"400", "402"}}}).features.values(), ElementsAre(2, 1));
  EXPECT_THAT(read("a,b,a\n1,2,3\n", {.model = ModelInput{3, {"b", "a", "a"}}}).features.values(),
              ElementsAre(2, 1, 3));
}

TEST_F(Tables, AModelThatKnowsOnlyItsWidthGetsEveryColumnAsBefore) {
  const std::string table = table_with("No.,patient_id", [](int row) { return text(row, ',', row % 6); });
  EXPECT_THAT(read(table, {.model = ModelInput{4}}).headings, ElementsAre("width", "height", "No.", "patient_id"));
  EXPECT_REFUSED(read(table, {.model = ModelInput{2}}), "of 2; --ignore-column");
}

TEST_F(Tables, LabelsFromAnotherFileGoByTheRowsNames) {
  const auto labels = [&](const std::string& bytes) {
    return DatasetOptions{.labels = folder.write("new.txt", bytes)};
  };
  EXPECT_THAT(lines(read("f,label\n1,a\n2,a\n3,\n", labels("path,label\n3,b\n1,\n"))),
              ElementsAre("1|||", "2|a||", "3|b||"));
  EXPECT_THAT(lines(read("id,f\nx,1\ny,2\n", labels("id,label\ny,b\nx,a\n"))), ElementsAre("x|a||", "y|b||"));
  EXPECT_REFUSED(read("f\n1\n2\n3\n", labels("id,label\n1,b\n2,a\n")), "one label for each of the table's 3 rows");
  folder.write("x.npy", encode_npy(std::vector{1.F, 2.F}, 2, 1));
  folder.write("x.csv", "name,label,group\np,a,g\nq,a,h\n");
  const Dataset dataset = open("x.npy", labels("path,label\nq,b\n"));
  EXPECT_THAT(lines(dataset), ElementsAre("p|a|g|", "q|b|h|"));
  EXPECT_THAT(dataset.sources, ElementsAre(folder / "x.npy", folder / "x.csv", folder / "new.txt"));
}

TEST_F(Tables, RowsThatAreEqualByChanceAreNoCopies) {
  const auto distinct = [&](int columns, int values, int rows, int repeats) {
    Random random({1});
    std::vector<float> table(rows * columns);
    for (float& value : table) value = random.below(values);
    for (int i = 0; i < repeats * rows * columns; ++i) table.push_back(float{table[i]});
    std::set<uint64_t> contents;
    for (const Item& item : read(encode_npy(table, rows * (repeats + 1), columns)).items)
      contents.insert(item.summary.content);
    return contents.size();
  };
  EXPECT_EQ(distinct(3, 2, 400, 0), 400);
  EXPECT_THAT(notes, HasSubstr("400 rows have equals, but count as separate samples"));
  EXPECT_EQ(distinct(2, 40, 2000, 0), 2000);
  EXPECT_EQ(distinct(64, 2, 200, 2), 200);
  EXPECT_EQ(distinct(2, 1'000'000, 40, 9), 40);
}

TEST_F(Tables, AnArraysCounterIsRefused) {
  std::vector<float> values;
  for (int row = 0; row < 12; ++row) values.insert(values.end(), {row * 0.5F, row + 1.F});
  folder.write("x.npy", encode_npy(values, 12, 2));
  folder.write("x.csv", "path,z1,z2,predicted,confidence,novelty\n");  // What embed wrote is no file of labels.
  EXPECT_REFUSED(open("x.npy"), "column 2 (counting from 1) is a counter");
  EXPECT_EQ(open("x.npy", {.ignore_columns = {"2"}}).features.data()[3], 1.5);
  EXPECT_EQ(open("x.npy", {.feature_columns = {"2"}}).columns, 2);
  EXPECT_THAT(open("x.npy", {.exclude = {"^1"}, .model = ModelInput{2}}).features.values(),
              AllOf(::testing::SizeIs(16), ::testing::Contains(4)));
}

TEST(Npy, ReadsEveryNumberTypeInEitherOrder) {
  EXPECT_THAT(NpyArray(encode_npy(std::vector{1.5F, -2.F}, 1, 2)).numbers(), ElementsAre(1.5, -2));
  EXPECT_THAT(NpyArray(npy("<f8", "(2,)", bytes_of(std::vector{1.5, -2.0}))).numbers(), ElementsAre(1.5, -2));
  EXPECT_THAT(NpyArray(npy(">f2", "(2,)", "\x3e\0\xc0\0"s)).numbers(), ElementsAre(1.5, -2));
  EXPECT_THAT(NpyArray(npy(">i2", "(2,)", "\1\0\xff\xfe"s)).numbers(), ElementsAre(256, -2));
  EXPECT_THAT(NpyArray(npy("|u1", "(2, 3)", "\1\4\2\5\3\xff", true)).numbers(), ElementsAre(1, 2, 3, 4, 5, 255));
  EXPECT_THAT(NpyArray(npy("<U2", "(2,)", bytes_of(std::u32string(U"é\0ab"s)))).texts(), ElementsAre("é", "ab"));
  EXPECT_THAT(NpyArray(npy("<i8", "(1,)", bytes_of(std::vector{-123456789012345678}))).texts(),
              ElementsAre("-123456789012345678"));
}

TEST(Npy, NamesWhatItCannotRead) {
  EXPECT_REFUSED(NpyArray(npy("|O", "(1,)", "")), "pickled");
  EXPECT_REFUSED(NpyArray(npy("<c8", "(1,)", "")), "<c8");
  EXPECT_REFUSED(NpyArray(npy("<f4", "(2,)", "1234567")).numbers(), "cut off");
  EXPECT_REFUSED(NpyArray(npy("<f4", "(4611686018427387904, 4)", "")), "damaged");
}

TEST_F(Tables, AnNpyTableFindsItsLabels) {
  folder.write("features.npy", encode_npy(std::vector{1.F, 2.F}, 2, 1));
  EXPECT_THAT(lines(open("features.npy")), ElementsAre("1|||", "2|||"));
  for (const std::string& labels : {"7\n8\n"s, "Label\r\n7\r\n8"s, "split,label\n,7\n,8"s, npy("|i1", "(2,)", "\7\10"),
                                    encode_npy(std::vector{7.F, 8.F}, 2, 1), "7,8,split\n1,0,\n0,1,"s}) {
    folder.write("labels.csv", labels);
    EXPECT_THAT(lines(open("features.npy")), ElementsAre("1|7||", "2|8||")) << labels;
  }
  const auto other = folder.write("other.txt", "path,label,group\nx,a,g\ny,b,g\n");
  EXPECT_THAT(lines(open("features.npy", {.labels = other})), ElementsAre("x|a|g|", "y|b|g|"));
  folder.write("labels.csv", "7\n8\n9\n");
  EXPECT_REFUSED(open("features.npy"), "labels.csv: it must hold one label for each of the table's 2 rows");
}

TEST_F(Tables, AnNpyTableIsRowsOfFiniteNumbers) {
  EXPECT_REFUSED(read(encode_npy(std::vector<float>{1, 2, NAN, 4}, 2, 2)), "row 2, column 1");
  EXPECT_REFUSED(read(npy("|u1", "(1, 2, 2)", "abcd")), "two axes");
}

TEST_F(Tables, PastTheLimitsTheyAreRefused) {
  std::string list = "path,label\n";
  for (int i = 0; i < class_limit; ++i) list += text("x.png,", i, '\n');
  EXPECT_EQ(read(list).size(), class_limit);
  EXPECT_REFUSED(read(list + "x.png,one more"), "limit of 5,000 classes");
  list = "path\n";
  for (int i = 0; i <= item_limit; ++i) list += "x.png\n";
  EXPECT_REFUSED(read(list), "limit of 2,000,000 images");
  EXPECT_REFUSED(read(npy("<f4", "(2000001, 512)", "")), "limit of 2,000,000 images");
}

TEST(CsvWriter, KeepsTextAsText) {
  CsvWriter csv;
  csv.row({"=1+1", " @x", "-inf", "-1", "a,\"b\"", "<script>", ""}).number(0.1F).integer(-3).end_row();
  EXPECT_EQ(csv.bytes(), "'=1+1,' @x,'-inf,-1,\"a,\"\"b\"\"\",<script>,\n0.1,-3\n");
}

TEST(CsvWriter, WritesWhatTheReaderReadsBack) {
  const Lines pieces = {"a", "é", ",", ";", "\"", "'", "=", "-", "1", "x\ny", "x y", "|"};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random({seed});
    Lines row(3);
    for (std::string& cell : row) {
      for (int64_t left = random.below(4); left >= 0; --left) cell += pieces[random.below(std::ssize(pieces))];
    }
    CsvReader reader(CsvWriter().row({"x", "y", "z"}).row(row).bytes());
    Lines cells;
    ASSERT_TRUE(reader.next(cells) && reader.next(cells));
    ASSERT_EQ(cells, row);
  }
}

}  // namespace
}  // namespace dren::testing
