#include <dren/data/csv.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

namespace dren {
namespace {

/// Whether text gets an apostrophe: if a spreadsheet would run it, or if it would pass for such text once guarded.
bool needs_guard(std::string_view cell) {
  const size_t start = cell.find_first_not_of("' \t\r\n");
  if (start == std::string_view::npos || std::string_view("=+-@").find(cell[start]) == std::string_view::npos) {
    return false;
  }
  const std::optional<double> number = parse_number(cell);
  return !number || !std::isfinite(*number);
}

}  // namespace

CsvReader::CsvReader(std::string utf8) : text_(std::move(utf8)) { choose_delimiter(); }

void CsvReader::choose_delimiter() {
  if (text_.starts_with("sep=") && text_.find_first_of("\r\n") == 5 && text_[4] != '"') {  // Excel's own hint.
    delimiter_ = text_[4];
    place_ = {5, -1};
    return;
  }
  // R writes "a" "b". Elsewhere a space is too common inside cells to be tried.
  const size_t after_first = text_.find('"', 1);
  if (text_.starts_with('"') && after_first != std::string::npos && text_.compare(after_first, 3, "\" \"") == 0) {
    delimiter_ = ' ';
    return;
  }
  // The comma comes last, and so loses ties: it is the one that also turns up in names and numbers.
  char best = ',';
  int64_t best_score = 0;
  for (const char candidate : {'\t', ';', '|', ','}) {
    delimiter_ = candidate;
    if (const int64_t score = consistency(); score > best_score) {
      best = candidate;
      best_score = score;
    }
    place_ = {};
  }
  delimiter_ = best;
}

/// The most of the first rows that the current delimiter cuts into the same number of cells, two or more.
int64_t CsvReader::consistency() {
  std::map<size_t, int64_t> rows_of_width;
  std::vector<std::string> cells;
  int64_t most = 0;
  try {
    while (place_.row < 50 && read_row(cells)) {
      if (cells.size() > 1) most = std::max(most, ++rows_of_width[cells.size()]);
    }
  } catch (const InputError&) {
    return most;  // Quotes that make no sense with this delimiter may do with another.
  }
  return most;
}

void CsvReader::read_cell(std::string& cell) {
  size_t& at = place_.offset;
  const auto to_end_of_cell = [&] {
    const size_t start = at;
    while (at < text_.size() && text_[at] != delimiter_ && text_[at] != '\n' && text_[at] != '\r') ++at;
    return trimmed(std::string_view(text_).substr(start, at - start));
  };
  const std::string_view plain = to_end_of_cell();
  if (!plain.starts_with('"')) {
    cell = plain;
    return;
  }
  at = plain.data() - text_.data();
  cell.clear();
  while (true) {
    const size_t close = text_.find('"', at + 1);
    require(close != std::string::npos, "row ", place_.row, ": a quotation mark is never closed");
    cell.append(text_, at + 1, close - at - 1);
    at = close + 1;
    if (text_[at] != '"') break;
    cell += '"';
  }
  require(to_end_of_cell().empty(), "row ", place_.row,
          ": text follows a closing quotation mark; one is missing, or one inside the cell is not doubled");
  cell = std::string(trimmed(cell));
}

bool CsvReader::read_row(std::vector<std::string>& cells) {
  size_t& at = place_.offset;
  if (at >= text_.size()) return false;
  ++place_.row;
  size_t count = 0;
  for (bool more = true; more; ++count) {
    if (count == cells.size()) cells.emplace_back();
    std::string& cell = cells[count];
    read_cell(cell);
    if (cell.starts_with('\'') && needs_guard(std::string_view(cell).substr(1))) cell.erase(0, 1);
    more = text_[at] == delimiter_;
    at += text_[at] == '\r' && text_[at + 1] == '\n' ? 2 : 1;
  }
  cells.resize(count);
  return true;
}

bool CsvReader::next(std::vector<std::string>& cells) {
  while (read_row(cells)) {
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (!cells.empty()) return true;
  }
  return false;
}

CsvWriter& CsvWriter::add(std::string_view cell) {
  if (in_row_) bytes_ += ',';
  in_row_ = true;
  bytes_ += cell;
  return *this;
}

CsvWriter& CsvWriter::text(std::string_view cell) {
  // A spreadsheet may be set to cut at semicolons or tabs, so a cell that holds one is quoted too.
  const bool quoted = cell.find_first_of(",;|\t\"\r\n") != std::string_view::npos;
  add(quoted ? "\"" : "");
  if (needs_guard(cell)) bytes_ += '\'';
  for (const char c : cell) bytes_.append(c == '"' ? 2 : 1, c);
  if (quoted) bytes_ += '"';
  return *this;
}

CsvWriter& CsvWriter::number(float cell) { return add(shortest(cell)); }

CsvWriter& CsvWriter::number(double cell) { return add(shortest(cell)); }

CsvWriter& CsvWriter::integer(int64_t cell) { return add(shortest(cell)); }

CsvWriter& CsvWriter::numbers(std::span<const float> cells) {
  for (const float cell : cells) number(cell);
  return *this;
}

CsvWriter& CsvWriter::end_row() {
  bytes_ += '\n';
  in_row_ = false;
  return *this;
}

CsvWriter& CsvWriter::row(const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) text(cell);
  return end_row();
}

}  // namespace dren
