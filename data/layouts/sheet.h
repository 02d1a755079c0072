#pragma once

// A file of rows and columns, which lists of images, feature tables and files of labels all are. sheet.cpp reads the
// cells, and columns.cpp decides what they mean. Errors give the cause alone, unless a function takes the file's name.

#include <dren/data/layouts/layouts.h>

namespace dren {

/// What a column holds. A name is a row's own. Metadata passes through to the results, and is never learnt from.
enum class Role { path, label, group, split, name, feature, metadata, ignored, undecided };

/// The most cells in a sheet, since its empty ones take memory but may take nothing in its file.
constexpr int64_t cell_limit = 2'000'000'000;

/// The cells are packed in one string, since a table may have hundreds of millions.
class Column {
 public:
  explicit Column(std::string name) : heading(std::move(name)) {}

  int64_t size() const { return std::ssize(ends_) - 1; }
  std::string_view operator[](int64_t row) const { return {text_.data() + ends_[row], ends_[row + 1] - ends_[row]}; }
  void add(std::string_view cell);
  void remove_last() { ends_.pop_back(); }

  std::string heading;
  Role role = Role::undecided;
  bool holds_lists = false;  ///< Some cell was a JSON array, whose elements now stand between bars.

 private:
  std::string text_;
  std::vector<uint32_t> ends_ = {0};
};

struct Sheet {
  std::vector<Column> columns;
  std::vector<int64_t> row_numbers;  ///< As a spreadsheet shows them.
  char delimiter = ',';

  int64_t rows() const { return std::ssize(row_numbers); }
  void add_row(const std::vector<std::string>& cells, int64_t number);
  std::vector<Column*> with(Role role);
  /// The column with a role that only one can have, or null.
  Column* find(Role role);
  /// "row 7, column C (area)".
  std::string place(const Column& column, int64_t row) const;
};

/// A text file as UTF-8.
std::string read_text(const std::filesystem::path& file, const std::string& encoding);

/// Whether a cell is the path, name or stem of an image.
using ImageTest = std::function<bool(std::string_view cell)>;

/// Reads CSV, JSON lines, or lines of a path and a label. Titles above the header and totals at the end are passed
/// over.
Sheet parse_sheet(std::string utf8, const Reading& reading, const ImageTest& names_image);
Sheet parse_json_lines(std::string_view utf8);

/// Whether a file is, by its header, a table that dren wrote.
bool is_own_output(const std::filesystem::path& file);

/// The role that a heading such as "Class" stands for, or Role::undecided.
Role role_of(std::string_view heading);

/// Gives columns the roles that options name, then those of `features`, then those of their headings. Options may be
/// meant for the data or for its labels, so a column that none has is refused only in the last sheet to be read.
void assign_roles(Sheet& sheet, Reading& reading, bool is_last, const std::vector<std::string>& features = {});

/// Gives Role::path to the column whose cells most often name images, if at least `share` of them do.
bool find_path_column(Sheet& sheet, const Reading& reading, const ImageTest& names_image, double share);

/// The columns of 0 and 1 that stand for a missing label column; none if there is one, or if they do not look the part.
std::vector<Column*> one_hot_columns(Sheet& sheet, const Reading& reading, bool is_table);

/// Each row's path or name, label, group and split. It gives roles to one-hot labels and to identifiers.
std::vector<Item> read_items(Sheet& sheet, const Reading& reading, bool is_table);

/// Refuses a sheet that has no labels if one of `candidates` might hold them.
void require_labels(Sheet& sheet, const Reading& reading, const std::vector<Column*>& candidates);

/// Gives the items the cells of the columns that have no other use, and returns their headings.
std::vector<std::string> read_metadata(Sheet& sheet, std::vector<Item>& items, const Progress& progress);

/// Refuses "cat" beside "Cat", which is more likely a slip than two classes.
void check_spelling(const std::vector<Item>& items);

/// A cell's number, with True as 1 and False as 0.
std::optional<double> number_in(std::string_view cell);

/// Whether most cells that say anything are numbers, or were meant as numbers, as "2 mm" and "1,234.5" are.
bool holds_numbers(const Column& column);

/// A column's value in a row; NaN if that is no number.
using ColumnValues = std::function<double(int64_t row)>;

/// Whether a column counts rows or runs of rows, which gives away the labels of a sorted table.
bool is_counter(const ColumnValues& value, int64_t rows);

/// Whether the label decides a column's value; with `one_to_one`, also the other way round. A true feature, such as
/// having feathers, may do the first.
bool repeats_labels(const ColumnValues& value, const std::vector<Item>& items, bool one_to_one);

/// Whether two headings differ at most in case, spaces and underscores.
bool same_heading(std::string_view first, std::string_view second);

std::vector<std::string> headings_of(const std::vector<Column*>& columns);

}  // namespace dren
