// A sheet with one JSON object on each line, as in Hugging Face's metadata.jsonl. It stands apart because the JSON
// library is slow to compile.

#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <nlohmann/json.hpp>

namespace dren {
namespace {

using Json = nlohmann::json;

/// Null and nested values are blank.
std::string cell_of(const Json& value) {
  if (value.is_string()) return std::string(trimmed(value.get_ref<const std::string&>()));
  return value.is_number() || value.is_boolean() ? value.dump() : "";
}

}  // namespace

Sheet parse_json_lines(std::string_view utf8) {
  Sheet sheet;
  std::map<std::string, size_t> column_of;
  for (int64_t number = 1; !utf8.empty(); ++number) {
    const std::string_view line = utf8.substr(0, std::min(utf8.find_first_of("\r\n"), utf8.size()) + 1);
    utf8.remove_prefix(line.size());
    if (line.ends_with('\r') && utf8.starts_with('\n')) utf8.remove_prefix(1);
    if (trimmed(line).empty()) continue;
    const Json object = Json::parse(trimmed(line), nullptr, false);
    require(object.is_object(), "line ", number, " is not a JSON object; JSON is read with a whole one on each line");
    std::vector<std::string> cells;
    for (const auto& [key, value] : object.items()) {
      const auto [found, is_new] = column_of.try_emplace(key, sheet.columns.size());
      Column& column = is_new ? sheet.columns.emplace_back(*composed(trimmed(key))) : sheet.columns[found->second];
      while (column.size() < sheet.rows()) column.add("");
      cells.resize(sheet.columns.size());
      std::string& cell = cells[found->second] = cell_of(value);
      if (!value.is_array()) continue;
      column.holds_lists = true;
      for (const Json& element : value) cell += (cell.empty() ? "" : "|") + cell_of(element);
    }
    sheet.add_row(cells, number);
  }
  require(!sheet.columns.empty(), "its objects are empty");
  return sheet;
}

}  // namespace dren
