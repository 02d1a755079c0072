#include <dren/data/json_lines.h>
#include <dren/data/strings.h>

#include <nlohmann/json.hpp>

#include <cmath>

namespace dren {

JsonLinesWriter& JsonLinesWriter::add(const std::string& json) {
  row_.push_back(json);
  return *this;
}

JsonLinesWriter& JsonLinesWriter::text(std::string_view cell) {
  if (cell.empty() && !keys_.empty()) return add("null");
  // Escaped to ASCII, since some readers end a line at characters beyond it.
  return add(nlohmann::json(cell).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

JsonLinesWriter& JsonLinesWriter::number(float cell) { return add(std::isfinite(cell) ? shortest(cell) : "null"); }

JsonLinesWriter& JsonLinesWriter::integer(int64_t cell) { return add(shortest(cell)); }

JsonLinesWriter& JsonLinesWriter::numbers(std::span<const float> cells) {
  for (const float cell : cells) number(cell);
  return *this;
}

JsonLinesWriter& JsonLinesWriter::end_row() {
  if (keys_.empty()) {
    keys_.swap(row_);
    return *this;
  }
  for (size_t i = 0; i < row_.size(); ++i) bytes_ += (i == 0 ? "{" : ",") + keys_.at(i) + ':' + row_[i];
  bytes_ += "}\n";
  row_.clear();
  return *this;
}

}  // namespace dren
