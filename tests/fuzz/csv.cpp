#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include "fuzz/target.h"

namespace {

using namespace std::string_literals;

void read_sheet(std::string_view bytes) {
  const dren::DatasetOptions options;
  dren::Reading reading(options, {});
  dren::Sheet sheet = dren::parse_sheet(dren::to_utf8(std::string(bytes)), reading, dren::has_image_extension);
  dren::assign_roles(sheet, reading, true);
  const bool is_list = dren::find_path_column(sheet, reading, dren::has_image_extension, 0);
  std::vector<dren::Item> items = dren::read_items(sheet, reading, !is_list);
  for (const dren::Column& column : sheet.columns) dren::holds_numbers(column);
  dren::read_metadata(sheet, items, {});
}

const dren::testing::FuzzTarget target("csv", read_sheet, [] {
  return std::vector{"path,label,group,split\na.png,cat,1,train\n\"b, \"\"c\"\".png\",'=1,2,test\n"s,
                     "\ufeffMeasurements\r\n\r\n;Label;f1;f2\r\n1;caf\u00e9;1,5;-2e3\r\nTotal;;1,5;2 mm\r\n"s,
                     "sep=|\rfile|cat|dog|patient_id\rx.jpg|1|0|7\r"s, "# A list\na b.png 0 1\nc.png 1 0\n"s,
                     "{\"file_name\": \"a.png\", \"label\": [\"x\"], \"n\": 1}\n{\"file_name\": \"b.png\"}\n"s};
});

}  // namespace
