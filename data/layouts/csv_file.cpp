// Image lists and feature tables in CSV files.

#include <dren/data/io/files.h>
#include <dren/data/layouts/layouts.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace dren {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> other_headings(const Sheet& sheet) {
  std::vector<std::string> headings;
  for (const size_t column : sheet.others()) headings.push_back(sheet.headings()[column]);
  return headings;
}

/// Whether the last columns are numbered as features are: f1, f2, f3, or 0, 1, 2.
bool has_numbered_columns(const Sheet& sheet) {
  const std::vector<std::string> headings = other_headings(sheet);
  if (headings.size() < 3) return false;
  std::set<std::string> stems;
  for (const std::string& heading : std::span(headings).last(3)) {
    const size_t stem = heading.find_last_not_of("0123456789") + 1;
    if (stem == heading.size()) return false;
    stems.insert(heading.substr(0, stem));
  }
  return stems.size() == 1;
}

/// Relative to the list, and with forward slashes.
std::string listed_path(std::string path, const fs::path& root) {
  std::error_code unknown;
  if (path.find('\\') != std::string::npos && !fs::exists(root / path, unknown)) std::ranges::replace(path, '\\', '/');
  if (path.starts_with('/')) {
    const fs::path file = path;
    return (fs::proximate(file.parent_path(), root / ".", unknown) / file.filename()).lexically_normal();
  }
  while (path.starts_with("./")) path.erase(0, path.find_first_not_of('/', 1));
  return path;
}

void read_list(Sheet& sheet, Dataset& dataset, const Progress& progress) {
  const std::vector<std::string> unused = other_headings(sheet);
  require(sheet.has(Role::label) || unused.empty(), "no column is headed \"label\" (it has ", some_of(unused),
          "); rename one, or add an empty one if the images have no labels");
  if (!unused.empty()) progress.note("Ignored columns: ", some_of(unused));
  while (sheet.next()) {
    Item& item = dataset.items.emplace_back(sheet.item());
    item.path = listed_path(std::move(item.path), dataset.root);
  }
}

/// The likeliest reason for text among the features.
const char* advice_on_text(const Sheet& sheet) {
  if (sheet.headings().size() == 1) return "; if it is several cells, put commas, semicolons or tabs between them";
  return sheet.has(Role::label) ? "" : "; if these are the classes, head the column \"label\"";
}

/// Reads numbers under a decimal point or a decimal comma, and refuses a table in which either might mark thousands.
class NumberReader {
 public:
  float read(const Sheet& sheet, size_t column) {
    const std::string& cell = sheet.cell(column);
    if (cell.empty()) throw InputError(sheet.place(column) + " is empty");
    const std::optional<double> number = parse_number(cell);
    if (!number || !std::isfinite(static_cast<float>(*number))) {
      throw InputError(text(sheet.place(column), ": \"", cell, "\" is not a ", number ? "finite " : "", "number",
                            advice_on_text(sheet)));
    }
    const size_t mark = std::ranges::find_if(cell, [](char c) { return c == '.' || c == ','; }) - cell.begin();
    whole_seen_ |= mark == cell.size();
    if (mark == cell.size()) return static_cast<float>(*number);
    if (mark_ == 0) {
      mark_ = cell[mark];
      first_marked_ = text(sheet.place(column), ": \"", cell, '"');
    }
    fraction_seen_ |= cell.size() != mark + 4 || mark == 0 || cell[0] == '0' || std::abs(*number) >= 1000;
    if (cell[mark] != mark_) {
      throw InputError(text(sheet.place(column), ": \"", cell, "\" follows numbers with a decimal ",
                            mark_ == '.' ? "point" : "comma", "; use one mark, and none for thousands"));
    }
    return static_cast<float>(*number);
  }

  /// 987 beside 1,234 is more likely two counts than a count and a fraction.
  void check_for_thousands(char delimiter) const {
    const char usual_mark = delimiter == ';' ? ',' : '.';
    require(mark_ == 0 || mark_ == usual_mark || fraction_seen_ || !whole_seen_, first_marked_,
            " may have a mark for thousands; save the numbers without one, or with a decimal ",
            usual_mark == '.' ? "point" : "comma");
  }

 private:
  char mark_ = 0;
  std::string first_marked_;
  bool whole_seen_ = false;
  bool fraction_seen_ = false;  ///< Of a form that thousands cannot take.
};

void read_table(Sheet& sheet, Dataset& dataset, const Progress& progress) {
  require(!sheet.others().empty(), "it has neither a column headed \"path\" nor columns of features");
  dataset.layout = Layout::feature_table;
  dataset.columns = std::ssize(sheet.others());
  progress.note("Features: ", some_of(other_headings(sheet), 8));
  NumberReader numbers;
  while (sheet.next()) {
    dataset.items.push_back(sheet.item());
    const std::string& first = sheet.cell(sheet.others().front());
    require(sheet.has(Role::path) || !has_image_extension(first), "no column is headed \"path\"; rename the one with ",
            first, " in it");
    for (const size_t column : sheet.others()) dataset.features.push_back(numbers.read(sheet, column));
  }
  numbers.check_for_thousands(sheet.delimiter());
}

/// A file far past the limit of rows may not fit in memory, but its start is enough to refuse it.
int64_t rows_at_least(const fs::path& file) {
  constexpr size_t start_size = 200'000'000;
  if (std::error_code unknown; fs::file_size(file, unknown) <= start_size) return 0;
  std::string start = read_file(file, start_size);
  start.resize(start.rfind('\n') + 1);
  try {
    CsvReader reader(std::move(start));
    int64_t rows = -Sheet::header_within;
    for (std::vector<std::string> cells; rows <= item_limit && reader.next(cells);) ++rows;
    return rows;
  } catch (const InputError&) {
    return 0;  // The cut may have fallen inside quotation marks.
  }
}

}  // namespace

Dataset read_csv(const fs::path& file, const Progress& progress) {
  require(!looks_like_image(read_file(file, 256)), file.string(), ": one image is no data set; give its folder");
  const int64_t rows = rows_at_least(file);
  naming_file(file, [&] { check_item_count(rows); });
  std::string bytes = read_file(file);
  return naming_file(file, [&] {
    Sheet sheet(std::move(bytes));
    Dataset dataset{Layout::image_list, file.parent_path()};
    if (!sheet.passed_over().empty()) progress.note("Ignored columns: ", some_of(sheet.passed_over()));
    if (sheet.has(Role::path) && !has_numbered_columns(sheet)) {
      read_list(sheet, dataset, progress);
    } else {
      read_table(sheet, dataset, progress);
    }
    check_typed_cells(dataset.items);
    return dataset;
  });
}

}  // namespace dren
