#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dren {

/// Builds a table as CsvWriter does, but as a line of JSON for each row after the first, whose cells are the keys.
class JsonLinesWriter {
 public:
  /// Empty text is null. Bytes that are not UTF-8 become replacement characters.
  JsonLinesWriter& text(std::string_view cell);
  JsonLinesWriter& number(float cell);
  JsonLinesWriter& integer(int64_t cell);
  JsonLinesWriter& numbers(std::span<const float> cells);
  JsonLinesWriter& end_row();

  const std::string& bytes() const { return bytes_; }

 private:
  JsonLinesWriter& add(const std::string& json);

  std::vector<std::string> keys_, row_;
  std::string bytes_;
};

}  // namespace dren
