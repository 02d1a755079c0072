#pragma once

// Tables as text: read as spreadsheets and people write them, and written so that a spreadsheet runs nothing.

#include <dren/engine/error.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// Gives a table's rows one by one. It finds the delimiter (comma, semicolon, tab or bar) itself, and takes any line
/// ending. Throws InputError with the cause alone.
class CsvReader {
 public:
  explicit CsvReader(std::string utf8);

  /// Fills `cells` from the next row that is not blank: unquoted, trimmed, and without empty cells at the
  /// end. Returns false after the last.
  bool next(std::vector<std::string>& cells);
  /// The number of the row last read, as a spreadsheet shows it.
  int64_t row() const { return place_.row; }
  char delimiter() const { return delimiter_; }

 private:
  struct Place {
    size_t offset = 0;
    int64_t row = 0;
  };

  void choose_delimiter();
  int64_t consistency();
  bool read_row(std::vector<std::string>& cells);
  void read_cell(std::string& cell);

  std::string text_;
  char delimiter_ = ',';
  Place place_;
};

/// Builds a comma-separated table: `csv.text(path).number(0.5F).end_row()`.
class CsvWriter {
 public:
  /// Quoted where need be. Text that a spreadsheet would take for a formula gets an apostrophe in front, which
  /// CsvReader removes again.
  CsvWriter& text(std::string_view cell);
  /// In the fewest digits that read back as the same value.
  CsvWriter& number(float cell);
  CsvWriter& number(double cell);
  CsvWriter& integer(int64_t cell);
  CsvWriter& numbers(std::span<const float> cells);
  CsvWriter& end_row();
  /// A whole row of text, such as the header.
  CsvWriter& row(const std::vector<std::string>& cells);

  const std::string& bytes() const { return bytes_; }

 private:
  CsvWriter& add(std::string_view cell);

  std::string bytes_;
  bool in_row_ = false;
};

}  // namespace dren
