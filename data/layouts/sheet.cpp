#include <dren/data/csv.h>
#include <dren/data/io/files.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_set>

namespace dren {
namespace {

using Cells = std::vector<std::string>;

struct Row {
  Cells cells;
  int64_t number = 0;
};

bool is_data(const std::string& cell) { return parse_number(cell) || has_image_extension(cell); }

/// pandas heads unnamed columns 0, 1, 2 and so on.
bool counts_from_zero(const Cells& row) {
  const size_t start = row[0].empty() ? 1 : 0;
  for (size_t column = start; column < row.size(); ++column) {
    if (row[column] != std::to_string(column - start)) return false;
  }
  return row.size() > start + 1;
}

int64_t known_count(const Cells& row) {
  return std::ranges::count_if(row, [](const std::string& cell) { return role_of(cell) != Role::undecided; });
}

/// How many of the headings that the options and the model name are in a row.
int64_t named_count(const Cells& row, const DatasetOptions& options) {
  const std::unordered_set<std::string> cells(row.begin(), row.end());
  const auto count = [&](const Cells& names) {
    return std::ranges::count_if(names, [&](auto& name) { return !name.empty() && cells.contains(name); });
  };
  return count({options.path_column, options.label_column, options.group_column}) + count(options.feature_columns) +
         count(options.ignore_columns) + (options.model ? count(options.model->headings) : 0);
}

/// Titles may stand above the header. It is the row with the most known headings and, among those, the widest that
/// holds no data.
const Row* find_header(const std::vector<Row>& rows, const DatasetOptions& options) {
  std::pair<int64_t, size_t> best = {0, 0};
  const Row* header = nullptr;
  size_t widest_data = 0;
  for (const Row& row : rows) {
    const Cells& cells = row.cells;
    const int64_t known = known_count(cells) + named_count(cells, options);
    const bool all_headings = std::ranges::none_of(cells, is_data) || counts_from_zero(cells);
    // A class that happens to be called "target" must not make its row the header.
    const bool like_data = cells.size() <= widest_data || std::ranges::any_of(cells, has_image_extension);
    const std::pair<int64_t, size_t> merit = {known, all_headings ? cells.size() : 0};
    if (merit > best && (known > 1 || !like_data)) {
      best = merit;
      header = &row;
    } else if (!all_headings && cells.size() > 1) {
      widest_data = std::max(widest_data, cells.size());
    }
  }
  return header;
}

/// Cuts a line such as "my dog.jpg golden retriever" after the image's extension, or else after its first word. Where
/// only numbers follow, each is a cell.
Cells cut_after_path(std::string_view line) {
  size_t cut = line.find(' ');
  while (cut != std::string_view::npos && !has_image_extension(line.substr(0, cut))) cut = line.find(' ', cut + 1);
  if (cut == std::string_view::npos && !has_image_extension(line)) cut = line.find(' ');
  if (cut == std::string_view::npos) return {std::string(line)};
  Cells cells = {std::string(line.substr(0, cut))};
  std::istringstream rest{std::string(line.substr(cut))};
  for (std::string word; rest >> word;) cells.push_back(word);
  if (std::all_of(cells.begin() + 1, cells.end(), is_number)) return cells;
  return {cells[0], std::string(trimmed(line.substr(cut)))};
}

/// Whether the rows are lines of a path and a label. If so, it cuts them and drops any comments.
bool cut_path_lines(std::vector<Row>& rows, const ImageTest& names_image) {
  std::vector<Row> lines;
  bool any_cut = false;
  for (const Row& row : rows) {
    if (row.cells.size() > 1 && !row.cells[0].starts_with('#')) return false;
  }
  for (const Row& row : rows) {
    const Cells cells = cut_after_path(row.cells[0]);
    const bool has_path = cells.size() > 1 && (has_image_extension(cells[0]) || names_image(cells[0]));
    if (has_path || !cells[0].starts_with('#')) lines.push_back({cells, row.number});
    any_cut |= has_path && !names_image(row.cells[0]);
  }
  if (any_cut) rows = lines;
  return any_cut;
}

/// A list that begins with an image has no header. Its columns are a path and a label, or else go by their numbers.
std::optional<Cells> implied_header(const std::vector<Row>& rows, bool are_lines, const ImageTest& names_image) {
  const Cells& first = rows[0].cells;
  size_t width = 0;
  for (const Row& row : rows) {
    if (known_count(row.cells) > 1) return std::nullopt;
    width = std::max(width, row.cells.size());
  }
  const bool may_be_stem = (are_lines || width <= 2) && known_count(first) == 0;
  const bool path_first = has_image_extension(first[0]) || (may_be_stem && names_image(first[0]));
  if (!path_first && std::ranges::none_of(first, has_image_extension)) return std::nullopt;
  Cells headings;
  for (size_t column = 1; column <= width; ++column) headings.push_back(std::to_string(column));
  if (path_first) headings[0] = "path";
  if (path_first && width == 2 && (first.size() == 1 || !has_image_extension(first[1]))) {
    const auto is_split = [](const Row& row) { return split_named(lower_case(row.cells.back())) != Split::none; };
    headings[1] = std::ranges::all_of(rows, is_split) ? "split" : "label";
  }
  return headings;
}

/// R writes no heading over its row names, so every row is one cell longer than the header. An unquoted decimal comma
/// or a forgotten last heading does that too, but then the first cells repeat, are fractions, or fit the first heading.
bool has_row_names(const Cells& headings, std::span<const Row> rows, char delimiter) {
  std::unordered_set<std::string> names;
  for (const Row& row : rows) {
    const std::string& name = row.cells[0];
    const double number = parse_number(name).value_or(0);
    if (row.cells.size() != headings.size() + 1 || !names.insert(name).second || number != std::floor(number) ||
        (has_image_extension(name) && role_of(headings[0]) == Role::path)) {
      return false;
    }
  }
  return rows.size() > 2 && (role_of(headings[0]) != Role::name || delimiter == ' ');
}

/// Whether the last row is called Total or the like, as no other row is, or holds the sums of the rows above it.
bool ends_in_summary(const Sheet& sheet) {
  const int64_t last = sheet.rows() - 1;
  const auto& first = *std::ranges::find_if(sheet.columns, [&](const Column& column) { return !column[last].empty(); });
  std::string name;
  for (const std::string& word : words_of(first[last])) name += word;
  if (is_one_of(name, "total totals grandtotal sum mean average avg median std stdev sd count")) {
    int64_t row = 0;
    while (first[row] != first[last]) ++row;
    if (row == last) return true;
  }
  int numbers = 0;
  int sums = 0;
  for (const Column& column : sheet.columns) {
    const std::optional<double> number = parse_number(column[last]);
    if (!number || numbers == 8 || last < 10) continue;
    double sum = 0;
    for (int64_t row = 0; row < last; ++row) sum += parse_number(column[row]).value_or(0);
    ++numbers;
    sums += sum != 0 && std::abs(sum - *number) <= 1e-3 * std::abs(sum) ? 1 : 0;
  }
  return sums >= 2 && 2 * sums > numbers;
}

void drop_summaries(Sheet& sheet, const Progress& progress) {
  while (sheet.rows() > 1 && ends_in_summary(sheet)) {
    const std::string_view name = sheet.columns[0][sheet.rows() - 1];
    progress.note("Left out row ", sheet.row_numbers.back(), name.empty() ? "" : text(" (", name, ")"),
                  ", which sums up the others");
    for (Column& column : sheet.columns) column.remove_last();
    sheet.row_numbers.pop_back();
  }
}

void check_row(const Row& row, const Cells& headings) {
  require(row.cells.size() <= headings.size(), "row ", row.number, " has ", row.cells.size(),
          " cells but the header has ", headings.size(),
          "; a cell that holds the delimiter, or a decimal comma, needs quotation marks");
  for (size_t column = 1; column < row.cells.size(); ++column) {
    require(!headings[column].empty() || row.cells[column].empty(), "row ", row.number, ": column ", column + 1,
            " has no heading");
  }
}

std::string column_letters(size_t column) {
  return (column >= 26 ? column_letters(column / 26 - 1) : "") + static_cast<char>('A' + column % 26);
}

}  // namespace

void Column::add(std::string_view cell) {
  require(text_.size() + cell.size() <= UINT32_MAX, "the column ", heading, " holds more than 4 GB");
  text_ += cell;
  ends_.push_back(text_.size());
}

void Sheet::add_row(const Cells& cells, int64_t number) {
  check_item_count(rows() + 1);
  require(rows() * std::ssize(columns) < cell_limit, "it has more than the limit of ", with_commas(cell_limit),
          " cells");
  for (size_t i = 0; i < columns.size(); ++i) columns[i].add(i < cells.size() ? std::string_view(cells[i]) : "");
  row_numbers.push_back(number);
}

std::vector<Column*> Sheet::with(Role role) {
  std::vector<Column*> found;
  for (Column& column : columns) {
    if (column.role == role) found.push_back(&column);
  }
  return found;
}

Column* Sheet::find(Role role) {
  const auto found = std::ranges::find(columns, role, &Column::role);
  return found == columns.end() ? nullptr : &*found;
}

std::string Sheet::place(const Column& column, int64_t row) const {
  return text("row ", row_numbers[row], ", column ", column_letters(&column - columns.data()),
              column.heading.empty() ? "" : " (" + column.heading + ")");
}

std::string read_text(const std::filesystem::path& file, const std::string& encoding) {
  std::string bytes = read_file(file);
  return naming_file(file, [&] {
    require(!bytes.starts_with("PK\3\4") && !bytes.starts_with("\xd0\xcf\x11\xe0"),
            "a workbook or an archive, not a text table; save the sheet as CSV, or unpack the archive");
    return to_utf8(std::move(bytes), encoding);
  });
}

Sheet parse_sheet(std::string utf8, const Reading& reading, const ImageTest& names_image) {
  if (trimmed(utf8).starts_with('{')) return parse_json_lines(utf8);
  require(!trimmed(utf8).starts_with("[{") && !trimmed(utf8).starts_with("[\n"),
          "a JSON array; JSON is read with one object on each line, and no brackets");
  CsvReader reader(std::move(utf8));
  Sheet sheet{.delimiter = reader.delimiter()};
  constexpr size_t header_within = 20;
  std::vector<Row> start;
  for (Cells cells; start.size() < header_within && reader.next(cells);) start.push_back({cells, reader.row()});
  require(!start.empty(), "the file is empty");

  const bool are_lines = cut_path_lines(start, names_image);
  if (are_lines) sheet.delimiter = ' ';
  std::span<const Row> rows = start;
  Cells header;
  Cells headings;
  if (const std::optional<Cells> implied = implied_header(start, are_lines, names_image)) {
    headings = *implied;
    reading.progress.note("There is no header, so the columns are read as ", some_of(headings));
  } else {
    const Row* found = find_header(start, reading.options);
    require(found != nullptr, "it has no header; name the columns in a first row, such as path,label or label,f1,f2");
    rows = rows.subspan(found - start.data() + 1);
    headings = header = found->cells;
    if (has_row_names(header, rows, sheet.delimiter)) {
      headings.insert(headings.begin(), "");
      reading.progress.note("The header is one cell short, so the first column is read as the rows' names");
    }
  }
  for (const std::string& heading : headings) sheet.columns.emplace_back(*composed(heading));

  const auto add = [&](const Row& row) {
    // Files that were joined end to end repeat their header.
    if (row.cells == header && !std::ranges::all_of(header, is_data)) return;
    require(!are_lines || row.cells.size() <= headings.size(), "row ", row.number, ": ", row.cells[0],
            " has several labels, and dren learns one for each");
    check_row(row, headings);
    sheet.add_row(row.cells, row.number);
  };
  std::ranges::for_each(rows, add);
  for (Row row; reader.next(row.cells);) {
    row.number = reader.row();
    if (are_lines && row.cells.size() == 1) row.cells = cut_after_path(row.cells[0]);
    add(row);
  }
  drop_summaries(sheet, reading.progress);
  return sheet;
}

bool is_own_output(const std::filesystem::path& file) {
  std::string start = read_file(file, 1 << 16);
  if (start.starts_with("\ufeff")) start.erase(0, 3);
  const std::string header = start.substr(0, start.find_first_of("\r\n")) + ',';
  const auto has = [&](std::string_view part) { return header.find(part) != std::string::npos; };
  if (header == "path,set,label,") {  // copies.csv, whose sets are numbers and not splits.
    return std::ranges::none_of(Cells{",train", ",val", ",test"}, [&](const std::string& split) {
      return lower_case(start).find(split + ',') != std::string::npos;
    });
  }
  return header.starts_with("path,") && (has(",predicted,confidence,") || has(",likeliest,probability,") ||
                                         (has("path,f1,f2,f3,") && !has(",label,")));
}

}  // namespace dren
