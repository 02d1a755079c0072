#pragma once

// A CSV file whose columns have meanings: the common part of image lists, feature tables and their label files.

#include <dren/data/csv.h>
#include <dren/data/dataset.h>

#include <map>

namespace dren {

/// What a column holds. A name is a row's own, and is never a feature.
enum class Role { path, label, group, split, name, other };

Role role_of(std::string_view heading);

/// A label without the marks that programs leave: "3.0" is "3", and "NA" or "NaN" is none.
std::string clean_label(std::string_view cell);

/// Refuses what is more likely a slip of the hand than meant: "cat" beside "Cat", or a split left blank.
void check_typed_cells(const std::vector<Item>& items);

/// Throws InputError with the cause alone.
class Sheet {
 public:
  /// The header is among this many first rows that are not blank.
  static constexpr int header_within = 20;

  /// Reads up to the header, past any title. Refuses a sheet that has more rows or classes than a data set may.
  explicit Sheet(std::string bytes);

  const std::vector<std::string>& headings() const { return headings_; }
  bool has(Role role) const { return column_of_.contains(role); }
  /// The columns of Role::other.
  const std::vector<size_t>& others() const { return others_; }

  /// The headings of columns that lost their role to another, as "class" does beside "label".
  const std::vector<std::string>& passed_over() const { return passed_over_; }
  char delimiter() const { return reader_.delimiter(); }

  /// Moves to the next row. Returns false after the last.
  bool next();
  const std::string& cell(size_t column) const { return cells_[column]; }
  /// The current row's path or name, label, group and split.
  Item item() const;
  /// "row 7, column C (area)", as a spreadsheet shows it.
  std::string place(size_t column) const;

 private:
  void find_header();
  void check_limits();
  const std::string& cell(Role role) const;

  CsvReader reader_;
  std::vector<std::string> headings_;
  std::map<Role, size_t> column_of_;
  std::vector<size_t> others_;
  std::vector<std::string> passed_over_;
  std::vector<std::string> cells_;
};

}  // namespace dren
