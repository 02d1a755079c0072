#include <dren/data/layouts/layouts.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

namespace dren {
namespace {

using Cells = std::vector<std::string>;

struct Heading {
  std::string_view name;
  Role role;
};

/// In lower case, without spaces or underscores. Where a sheet has two for one role, the earlier wins.
constexpr auto known_headings = std::to_array<Heading>({
    {"path", Role::path},    {"filepath", Role::path},   {"imagepath", Role::path}, {"filename", Role::path},
    {"file", Role::path},    {"image", Role::path},      {"label", Role::label},    {"labels", Role::label},
    {"class", Role::label},  {"classname", Role::label}, {"category", Role::label}, {"target", Role::label},
    {"group", Role::group},  {"groups", Role::group},    {"split", Role::split},    {"subset", Role::split},
    {"set", Role::split},    {"name", Role::name},       {"id", Role::name},        {"sampleid", Role::name},
    {"imageid", Role::name}, {"index", Role::name},      {"unnamed:0", Role::name},
});

const Heading* find_heading(std::string_view heading) {
  std::string plain = lower_case(heading);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '#'; });
  return std::ranges::find(known_headings, plain, &Heading::name);
}

bool is_data(const std::string& cell) { return parse_number(cell) || has_image_extension(cell); }

/// pandas heads unnamed columns 0, 1, 2 and so on.
bool counts_from_zero(const Cells& row) {
  const size_t start = row[0].empty() ? 1 : 0;
  for (size_t column = start; column < row.size(); ++column) {
    if (row[column] != std::to_string(column - start)) return false;
  }
  return row.size() > start + 1;
}

int known_count(const Cells& row) {
  return std::ranges::count_if(row, [](const std::string& cell) { return role_of(cell) != Role::other; });
}

std::string column_letters(size_t column) {
  return (column >= 26 ? column_letters(column / 26 - 1) : "") + static_cast<char>('A' + column % 26);
}

}  // namespace

Role role_of(std::string_view heading) {
  const Heading* known = find_heading(heading);
  return known != known_headings.end() ? known->role : Role::other;
}

std::string clean_label(std::string_view cell) {
  cell = trimmed(cell);
  for (const std::string_view missing : {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NULL"}) {
    if (cell == missing) return {};
  }
  if (cell.ends_with(".0") || cell.ends_with(",0")) {
    if (parse_number(cell)) cell.remove_suffix(2);
  }
  return std::string(cell);
}

void check_typed_cells(const std::vector<Item>& items) {
  const auto check_spelling = [&](std::string Item::* field, std::string_view kind) {
    std::map<std::string, const std::string*> spellings;
    for (const Item& item : items) {
      const std::string& name = item.*field;
      if (name.size() < 2 && field == &Item::label) continue;  // The letters a and A are two classes.
      const std::string& first = *spellings.try_emplace(lower_case(name), &name).first->second;
      require(first == name, "the ", kind, " \"", first, "\" and \"", name,
              "\" differ only in case; spell them alike, or rename one");
    }
  };
  check_spelling(&Item::label, "labels");
  check_spelling(&Item::group, "groups");
  if (std::ranges::all_of(items, [](const Item& item) { return item.split == Split::none; })) return;
  for (const Item& item : items) {
    require(item.split != Split::none || item.label.empty(), item.path.empty() ? "a row" : item.path,
            " has a label but no split, where other rows have one; fill in train, val or test");
  }
}

Sheet::Sheet(std::string bytes) : reader_(std::move(bytes)) {
  find_header();
  for (size_t column = 0; column < headings_.size(); ++column) {
    const Role role = role_of(headings_[column]);
    if (role == Role::other) {
      if (!headings_[column].empty()) others_.push_back(column);
      continue;
    }
    size_t& chosen = column_of_.try_emplace(role, column).first->second;
    require(chosen == column || find_heading(headings_[column]) != find_heading(headings_[chosen]),
            "two columns are headed \"", headings_[column], '"');
    if (chosen == column) continue;
    const bool better = find_heading(headings_[column]) < find_heading(headings_[chosen]);
    passed_over_.push_back(headings_[better ? std::exchange(chosen, column) : column]);
  }
  if (headings_[0].empty()) column_of_.try_emplace(Role::name, 0);  // The index that pandas and R write.
  check_limits();
}

/// A pass that keeps nothing finds too many rows or classes far sooner than building the items would.
void Sheet::check_limits() {
  const CsvReader::Place start = reader_.place();
  std::unordered_set<std::string> labels = {""};
  for (int64_t rows = 1; next(); ++rows) {
    check_item_count(rows);
    if (!labels.contains(cell(Role::label))) labels.insert(clean_label(cell(Role::label)));
    check_class_count(std::ssize(labels) - 1);
  }
  reader_.go_to(start);
}

/// Titles may stand above the header. It is the row with the most known headings and, among those, the widest that
/// holds no data.
void Sheet::find_header() {
  std::pair<int, size_t> best = {0, 0};
  CsvReader::Place after_best;
  size_t widest_data = 0;
  for (int tried = 0; tried < header_within && reader_.next(cells_); ++tried) {
    const int known = known_count(cells_);
    const bool all_headings = std::ranges::none_of(cells_, is_data) || counts_from_zero(cells_);
    // A class that happens to be called "target" must not make its row the header.
    const bool like_data = cells_.size() <= widest_data || std::ranges::any_of(cells_, has_image_extension);
    const std::pair<int, size_t> merit = {known, all_headings ? cells_.size() : 0};
    if (merit > best && (known > 1 || !like_data)) {
      best = merit;
      headings_ = cells_;
      after_best = reader_.place();
    } else if (!all_headings && cells_.size() > 1) {
      widest_data = std::max(widest_data, cells_.size());
    }
  }
  require(reader_.row() > 0, "the file is empty");
  require(!headings_.empty(), "it has no header; name the columns in a first row, such as path,label or label,f1,f2");
  reader_.go_to(after_best);
}

bool Sheet::next() {
  // Lists that were joined end to end repeat their header.
  do {
    if (!reader_.next(cells_)) return false;
  } while (cells_ == headings_ && known_count(cells_) > 1);
  require(cells_.size() <= headings_.size(), "row ", reader_.row(), " has ", cells_.size(),
          " cells but the header has ", headings_.size(),
          "; a cell that holds the delimiter, or a decimal comma, needs quotation marks");
  cells_.resize(headings_.size());
  for (size_t column = 1; column < cells_.size(); ++column) {
    if (headings_[column].empty() && !cells_[column].empty()) throw InputError(place(column) + " has no heading");
  }
  return true;
}

const std::string& Sheet::cell(Role role) const {
  static const std::string absent;
  return has(role) ? cells_[column_of_.at(role)] : absent;
}

Item Sheet::item() const {
  Item item{cell(has(Role::path) ? Role::path : Role::name), clean_label(cell(Role::label)),
            clean_label(cell(Role::group))};
  if (has(Role::path) && item.path.empty()) throw InputError(place(column_of_.at(Role::path)) + " is empty");
  require(item.path.size() <= 4096, "row ", reader_.row(), ": the path is too long for a file's");
  // A cell runs on over other rows when a stray quotation mark is closed by a later one.
  for (const auto& [role, column] : column_of_) {
    if (cells_[column].find_first_of("\r\n") != std::string::npos) {
      throw InputError(place(column) + " holds a line break; is a quotation mark missing?");
    }
  }
  item.split = split_named(lower_case(cell(Role::split)));
  if (item.split == Split::none && !cell(Role::split).empty()) {
    throw InputError(
        text(place(column_of_.at(Role::split)), ": \"", cell(Role::split), "\" is not train, val or test"));
  }
  return item;
}

std::string Sheet::place(size_t column) const {
  const std::string& heading = headings_[column];
  return text("row ", reader_.row(), ", column ", column_letters(column), heading.empty() ? "" : " (" + heading + ")");
}

}  // namespace dren
