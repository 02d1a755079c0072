#include <dren/data/csv.h>
#include <dren/data/io/files.h>
#include <dren/data/npy.h>
#include <dren/engine/random.h>

#include "data/fixture.h"

namespace dren::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

class Tables : public DataTest {
 protected:
  Dataset read(const std::string& bytes) { return open(folder.write("table.csv", bytes)); }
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
          "path\tlabel\tgroup\tsplit\ra/1, x.png\tcaf\xe9\tg1\ttraining\rb/2.png\t3.0\tg2\tvalidation\rb/3.png\tNA\t\ttest"s,
          "My images, 2024,,,\n\n,,,\n SPLIT , group,label , path\ntrain, g1 ,café\u00a0, \"a/1, x.png\" \n\n"
          "val,g2,3,b/2.png\n,,,\ntest,,,b/3.png,,\n\n"s,
          "Image\nTaken;2024\n;File name;Class;Group;Split\n;a/1, x.png;café;g1;train\n;b/2.png;3;g2;val\n"
          ";File name;Class;Group;Split\n;b/3.png;;;test\n"s,
          "sep=;\n\"\";\"path\";\"label\";\"group\";\"split\"\n0;a/1, x.png;café;g1;train\n1;b/2.png;3,0;g2;val\n"
          "2;b/3.png;;;test"s,
          "path,label,group,split\n\"a/1, x.png\",\t\"café\",\u00a0\"g1\",train\n"
          "\ufeff\"path\",\"label\",\"group\",\"split\"\nb/2.png,3,g2,val\nb/3.png,-nan,,test\n"s,
          utf16(u"\ufeffpath\tlabel\tgroup\tsplit\r\na/1, x.png\tcafé\tg1\ttrain\r\nb/2.png\t3\tg2\tval\r\n"
                u"b/3.png\t\t\ttest\r\n"),
      }) {
    EXPECT_EQ(lines(read(list)), clean) << list;
  }
}

TEST_F(Tables, JoinedListsMayDifferInEncoding) {
  EXPECT_THAT(lines(read("path,label\na.png,café\npath,label\r\nb.png,caf\xe9\r\n")),
              ElementsAre("a.png|café||", "b.png|café||"));
}

TEST_F(Tables, PathsAreRelativeToTheList) {
  add_images({"images/1.png", "images/2.png"});
  folder.write("lists/all.csv", text("path\n../images/1.png\n", (folder / "images/2.png").string()));
  Dataset dataset = open("lists/all.csv");
  inspect_images(dataset);
  EXPECT_THAT(lines(dataset), ElementsAre("../images/1.png|||", "../images/2.png|||"));
}

TEST_F(Tables, AListThatCouldBeMisreadIsRefused) {
  EXPECT_REFUSED(read("path,label\na,b.png,cat\n"), "table.csv: row 2 has 3 cells");
  EXPECT_REFUSED(read("path,label\n\"a.png,cat\nb.png,dog\n"), "row 2: a quotation mark is never closed");
  EXPECT_REFUSED(read("path,label\na.png,\"cat\nb.png,dog\"\n"), "line break");
  EXPECT_REFUSED(read("path,label,split\na.png,cat,tset\n"), "row 2, column C (split): \"tset\"");
  EXPECT_REFUSED(read("path,label,split\na.png,cat,test\nb.png,cat,\n"), "b.png has a label but no split");
  EXPECT_REFUSED(read("path,lable\na.png,cat\n"), "no column is headed \"label\" (it has lable)");
  EXPECT_REFUSED(read("photo,label\na.png,cat\n"), "no column is headed \"path\"");
  EXPECT_REFUSED(read("path,label,Label\na.png,cat,dog\n"), "two columns");
  EXPECT_REFUSED(read("path,label\n,cat\n"), "row 2, column A (path) is empty");
  EXPECT_REFUSED(read("path,label\na.png,cat\nb.png,Cat\n"), "differ only in case");
  EXPECT_REFUSED(read("a.png,cat\nb.png,target\n"), "no header");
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
    EXPECT_THAT(dataset.features, ElementsAre(1.5, -2, 0.25, 300)) << table;
    EXPECT_EQ(dataset.items.at(1).label, "b");
  }
}

TEST_F(Tables, FeaturesMayHavePathsOrNoLabels) {
  const Dataset named = read("path,f1,f2,f3\nx.png,1,2,3\n");
  EXPECT_EQ(named.columns, 3);
  EXPECT_THAT(lines(named), ElementsAre("x.png|||"));
  EXPECT_THAT(read("Shapes\narea,depth\n1,2\n3,4\n").features, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read("0,1\n5,6\n0,1\n").features, ElementsAre(5, 6, 0, 1));
}

TEST_F(Tables, ABadCellIsNamedByRowAndColumn) {
  EXPECT_REFUSED(read("label,f1,f2\na,1,2\n\nb,,4\n"), "row 4, column B (f1) is empty");
  EXPECT_REFUSED(read("label,f1,f2\na,1\n"), "row 2, column C (f2) is empty");
  EXPECT_REFUSED(read("label,f1,f2\na,1,2 mm\n"), "row 2, column C (f2): \"2 mm\" is not a number");
  EXPECT_REFUSED(read("label,f1\na,NaN\n"), "not a finite number");
  EXPECT_REFUSED(read("label,f1\na,1e40\n"), "not a finite number");
  EXPECT_REFUSED(read("label;f1\na;1,5\nb;1.234\n"), "none for thousands");
  EXPECT_REFUSED(read("label,f1\na,987\nb,\"1,234\"\n"),
                 "row 3, column B (f1): \"1,234\" may have a mark for thousands");
  EXPECT_REFUSED(read("label,f1\na,1,5\n"), "decimal comma");
  EXPECT_REFUSED(read("label,,f2\na,1,5\n"), "column B has no heading");
  EXPECT_REFUSED(read("label f1\na 1\n"), "put commas, semicolons or tabs between them");
  EXPECT_REFUSED(read("1.5,2\n3,4\n"), "no header");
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
                                    encode_npy(std::vector{7.F, 8.F}, 2, 1)}) {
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
  for (int i = 0; i < class_limit; ++i) list += text("x,", i, '\n');
  EXPECT_EQ(read(list).size(), class_limit);
  EXPECT_REFUSED(read(list + "x,one more"), "limit of 5,000 classes");
  list = "path\n";
  for (int i = 0; i <= item_limit; ++i) list += "x\n";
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
