// What can be checked without a browser. test_page.py checks the rest.

#include <dren/apps/report/markup.h>
#include <dren/apps/report/page_data.h>
#include <dren/apps/report/sample.h>
#include <dren/apps/report/svg.h>
#include <dren/apps/report/thumbnails.h>
#include <dren/nn/rows.h>

#include "made_up.h"
#include "support/errors.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

namespace dren {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using testing::made_up_report;
using ::testing::Not;

int occurrences(std::string_view whole, std::string_view part) {
  int count = 0;
  for (size_t at = whole.find(part); at != std::string_view::npos; at = whole.find(part, at + 1)) ++count;
  return count;
}

TEST(Markup, KeepsTextAsText) {
  EXPECT_EQ(escape_markup("</a> & \"b\" 'c'"), "&lt;/a&gt; &amp; &quot;b&quot; &#39;c&#39;");
  EXPECT_EQ(escape_markup("é 木 😀\n"), "é 木 😀\n");
}

TEST(Markup, ReplacesWhatXmlForbids) {
  EXPECT_EQ(escape_markup("caf\xe9 \x01"), "caf\ufffd \ufffd");
  EXPECT_EQ(escape_markup("\xc0\xbc"), "\ufffd\ufffd");            // A '<' in too many bytes.
  EXPECT_EQ(escape_markup("\xed\xa0\x80"), "\ufffd\ufffd\ufffd");  // A surrogate.
  EXPECT_EQ(escape_markup("\xe6\x9c"), "\ufffd\ufffd");            // Cut off.
}

TEST(Palette, SixtyClassesAllDiffer) {
  std::set<std::pair<std::string_view, std::string_view>> markers;
  for (int index = -1; index < 60; ++index) markers.emplace(class_marker(index).colour, class_marker(index).shape);
  EXPECT_EQ(markers.size(), 61);
}

TEST(Svg, MapsHaveOneScaleWithYUpwards) {
  const Axes axes = Axes::fitting({10, 20, 200, 100}, std::vector<Position>{{0, 0}, {1, 4}});
  const Position from = axes.place({0, 0}), to = axes.place({1, 4});
  EXPECT_NEAR(4 * (to.x - from.x), from.y - to.y, 1e-9);
  EXPECT_GT(to.y, 20);
  EXPECT_LT(from.y, 120);
}

TEST(Svg, TicksAreRoundNumbers) {
  Svg figure(300, 300);
  figure.axes({{50, 10, 200, 200}, {-0.04, 1.04}, {61.3, 88}}, "lambda", "accuracy");
  for (const char* tick : {">0<", ">0.6<", ">1<", ">65<", ">85<"}) EXPECT_THAT(figure.document(), HasSubstr(tick));
}

TEST(Figure, DrawsEachPointAndClassButNoPath) {
  const std::string figure = report_svg(made_up_report(100, 4, 2));
  EXPECT_EQ(occurrences(figure, "<path"), 100 + 4);
  EXPECT_LT(figure.find("Test images (20)"), figure.find("Training images (80)"));
  EXPECT_THAT(figure, Not(HasSubstr("image_")));
}

TEST(Figure, ShowsTheThirdAxisInASecondRow) {
  const std::string figure = report_svg(made_up_report(100, 4, 5));
  EXPECT_EQ(occurrences(figure, "<path"), 200 + 4);
  EXPECT_THAT(figure, HasSubstr("3 of 5 axes"));
}

TEST(Figure, OnePointOrOneAxisStaysFinite) {
  for (const Report& report : {made_up_report(1, 1, 2), made_up_report(9, 0, 1), made_up_report(0, 0, 2)}) {
    EXPECT_THAT(report_svg(report), Not(::testing::ContainsRegex("nan|inf")));
  }
}

TEST(Sample, KeepsWhatAReaderLooksFor) {
  Report report = made_up_report(5000, 3, 2);
  report.classes.emplace_back("rare");
  report.points[1234].label = 3;
  report.points[2345].novelty = 100;
  report.points[3456].suspect_rank = 0;
  const std::vector<int32_t> sample = sample_points(report, 400);
  EXPECT_EQ(std::set(sample.begin(), sample.end()).size(), 400);
  EXPECT_THAT(sample, IsSupersetOf({1234, 2345, 3456}));
  EXPECT_GE(std::ranges::count(sample, Report::Split::test, [&](int32_t at) { return report.points[at].split; }), 200);
  EXPECT_EQ(sample, sample_points(report, 400));
}

TEST(Thumbnails, ShareTheirStart) {
  EXPECT_EQ(pack_thumbnails({"foobar", "", "food"}, 100), "Zm9v\nYmFy\n\nZA==");
  EXPECT_EQ(pack_thumbnails({"foobar"}, 100), "Zm9v\nYmFy");
}

TEST(Thumbnails, ShrinkToFitTheBudget) {
  const Report report = made_up_report(60, 4, 2);
  std::vector<std::string> files(60);
  for (int at = 0; at < 60; ++at) files[at] = report.thumbnail(at);
  const int64_t budget = std::ssize(pack_thumbnails(files, report_byte_limit)) / 3;
  const std::string lines = pack_thumbnails(files, budget);
  EXPECT_LE(std::ssize(lines), budget);
  EXPECT_GT(std::ssize(lines), budget / 2);
  EXPECT_EQ(occurrences(lines, "\n"), 60);
  EXPECT_EQ(pack_thumbnails(files, 10), "");
}

TEST(Page, NeighboursComeFromTheFeaturesAndHavePaths) {
  Report report = made_up_report(5, 2, 2);
  report.points[1].path = report.points[4].path = "";
  report.features = [](std::span<const int32_t> points) {
    return rows_of(Tensor::from({0, 1, 10, 3}, {4, 1}), points);
  };
  EXPECT_THAT(page_data(report, sample_points(report, 5)), HasSubstr(R"("neighbours":[[3,2],[],[3,0],[0,2],[]])"));
}

TEST(Page, NamesCannotEndTheScript) {
  Report report = made_up_report(10, 2, 2);
  const int tags = occurrences(report_html(report), "<");
  report.title = report.classes[0] = report.points[0].group = report.points[0].path = "</script><!-- @data@ caf\xe9";
  EXPECT_EQ(occurrences(report_html(report), "<"), tags);
  EXPECT_THAT(report_html(report), HasSubstr("@data@ caf\ufffd"));
}

TEST(Page, HoldsNoPicturesUnlessGiven) {
  Report report = made_up_report(10, 2, 2);
  EXPECT_THAT(report_html(report), HasSubstr(">/9j/"));  // How a JPEG file starts in base64.
  report.thumbnail = nullptr;
  EXPECT_THAT(report_html(report), Not(HasSubstr("/9j/")));
}

TEST(Page, StaysWithinItsSizeWhateverTheNames) {
  Report report = made_up_report(200, 2, 2);
  for (Report::Point& point : report.points) point.path.assign(80'000, 'x');
  const std::string page = report_html(report);
  EXPECT_LT(std::ssize(page), report_byte_limit);
  EXPECT_NE(page.find("\"total\":200"), std::string::npos);
}

TEST(Page, RefusesPartsThatDoNotFit) {
  Report report = made_up_report(3, 2, 2);
  report.points[1].prediction = 2;
  EXPECT_REFUSED(report_html(report), "point 1 is in none of the 2 classes");
  report.coordinates = Tensor::full({3, 2}, NAN);
  EXPECT_REFUSED(report_svg(report), "not all finite");
  report.coordinates = Tensor::zeros({2, 2});
  EXPECT_REFUSED(report_html(report), "[2, 2], but there are 3 points");
}

}  // namespace
}  // namespace dren
