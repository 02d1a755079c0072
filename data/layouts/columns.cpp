// What a sheet's columns mean. An option decides first, then a known heading, then the cells.

#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <regex>
#include <unordered_map>
#include <unordered_set>

namespace dren {
namespace {

using Columns = std::vector<Column*>;
using Items = std::vector<Item>;

/// With fewer rows, any column may count them or mirror their labels by chance.
constexpr int64_t fewest_rows_to_judge = 10;

struct Heading {
  std::string_view name;
  Role role;
};

/// Where a sheet has two for one role, the earlier wins.
constexpr auto known_headings = std::to_array<Heading>({
    {"path", Role::path},    {"filepath", Role::path},   {"imagepath", Role::path}, {"filename", Role::path},
    {"file", Role::path},    {"image", Role::path},      {"label", Role::label},    {"labels", Role::label},
    {"class", Role::label},  {"classname", Role::label}, {"category", Role::label}, {"target", Role::label},
    {"group", Role::group},  {"groups", Role::group},    {"split", Role::split},    {"subset", Role::split},
    {"set", Role::split},    {"name", Role::name},       {"id", Role::name},        {"sampleid", Role::name},
    {"imageid", Role::name}, {"index", Role::name},      {"unnamed:0", Role::name},
});

/// Without case, spaces or underscores.
std::string plain(std::string_view heading) {
  std::string letters = lower_case(composed(heading).value_or(""));
  std::erase_if(letters, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '#'; });
  return letters;
}

const Heading* find_heading(std::string_view heading) {
  return std::ranges::find(known_headings, plain(heading), &Heading::name);
}

bool has_word(std::string_view heading, std::string_view list) {
  return std::ranges::any_of(words_of(heading), [&](const std::string& word) { return is_one_of(word, list); });
}

constexpr std::string_view image_words = "image images img file filename fname photo picture pic path frame";

/// Up to `most` cells that are not blank, from all along the column.
std::vector<std::string_view> sample_of(const Column& column, int64_t most) {
  std::vector<std::string_view> cells;
  const int64_t count = std::min(column.size(), most);
  for (int64_t i = 0; i < count; ++i) {
    if (const std::string_view cell = column[i * column.size() / count]; !cell.empty()) cells.push_back(cell);
  }
  return cells;
}

bool is_missing(std::string_view cell) {
  return cell.empty() || is_one_of(cell, "NA N/A n/a #N/A <NA> NaN nan -nan NULL");
}

/// Without the marks that programs leave: "3.0" is "3", and "NA" or "NaN" is none.
std::string clean_label(std::string_view cell) {
  if (is_missing(cell)) return {};
  if ((cell.ends_with(".0") || cell.ends_with(",0")) && parse_number(cell)) cell.remove_suffix(2);
  return *composed(cell);
}

/// Guesses never look at held-out labels, which must have no influence on training.
bool teaches(const Item& item) {
  return !item.label.empty() && item.split != Split::test && item.split != Split::validation;
}

Column* column_named(Sheet& sheet, const std::string& name) {
  auto found = std::ranges::find(sheet.columns, name, &Column::heading);
  if (found == sheet.columns.end()) {
    found = std::ranges::find(sheet.columns, plain(name), [](const Column& column) { return plain(column.heading); });
  }
  return found == sheet.columns.end() ? nullptr : &*found;
}

/// Returns the roles that options have settled, also with "none".
std::set<Role> assign_named_roles(Sheet& sheet, Reading& reading, bool is_last) {
  std::set<Role> settled;
  const auto assign = [&](std::string_view option, const std::string& name, Role role) {
    if (name.empty()) return;
    Column* column = column_named(sheet, name);
    if (column != nullptr) {
      require(column->role == Role::undecided || column->role == role, option, ' ', name,
              ": another option gives that column another role");
      column->role = role;
      reading.columns_found.insert(name);
    }
    // "none" is for the data, so a file that was named for its labels keeps them.
    const bool is_none = name == "none" && (role == Role::group || role == Role::label);
    if (column != nullptr || (is_none && role == Role::group)) settled.insert(role);
    if (is_none && role == Role::label && reading.options.labels.empty()) settled.insert(role);
    if (is_last && !is_none && !reading.columns_found.contains(name)) {
      std::vector<std::string> headings(sheet.columns.size());
      std::ranges::transform(sheet.columns, headings.begin(), &Column::heading);
      throw InputError(text(option, ' ', name, ": there is no such column; it has ", some_of(headings, 12)));
    }
  };
  const DatasetOptions& options = reading.options;
  assign("--path-column", options.path_column, Role::path);
  assign("--label-column", options.label_column, Role::label);
  assign("--group-column", options.group_column, Role::group);
  for (const std::string& name : options.feature_columns) assign("--feature-column", name, Role::feature);
  for (const std::string& name : options.ignore_columns) assign("--ignore-column", name, Role::ignored);
  return settled;
}

std::string row_name(const Sheet& sheet, const Items& items, int64_t row) {
  return text("row ", sheet.row_numbers[row], items[row].path.empty() ? "" : " (" + items[row].path + ")");
}

void check_cells(const Sheet& sheet, const Column& column) {
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    const auto refuse = [&](const char* fault) { throw InputError(sheet.place(column, row) + fault); };
    if (column.role == Role::path && column[row].empty()) refuse(" is empty");
    // A cell runs on over other rows when a stray quotation mark is closed by a later one.
    if (column[row].find_first_of("\r\n") != std::string_view::npos)
      refuse(" holds a line break; is a quotation mark missing?");
    if (column[row].size() > 4096) refuse(" is too long");
  }
}

void read_one_hot(const Sheet& sheet, const Columns& columns, Items& items, const Progress& progress) {
  for (Column* column : columns) {
    column->role = Role::label;
    for (int64_t row = 0; row < sheet.rows(); ++row) {
      if (number_in((*column)[row]) != 1 || says_unlabelled(column->heading)) continue;
      if (!items[row].label.empty()) {
        throw InputError(text(row_name(sheet, items, row), " has several labels, ", items[row].label, " and ",
                              column->heading,
                              ", and dren learns one for each; --label-column NAME learns one column, and "
                              "--ignore-column NAME sets aside one that is no class"));
      }
      items[row].label = column->heading;
    }
  }
  const int64_t none = std::ranges::count(items, "", &Item::label);
  progress.note(
      "Labels: the one-hot columns ", some_of(headings_of(columns)),
      none > 0 ? text("; ", counted(none, "row has no 1, and is", "rows have no 1, and are"), " unlabelled") : "");
}

/// Refuses a JSON array of labels, and a label such as "cat|dog" whose parts are labels too.
void check_single_labels(const Sheet& sheet, const Column& column, const Items& items) {
  std::unordered_map<std::string_view, int64_t> first_row;
  for (int64_t row = sheet.rows(); row-- > 0;) first_row[items[row].label] = row;
  first_row.erase("");
  const std::string_view separators = sheet.delimiter == ' ' ? "|;, " : "|;,";
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    const std::string_view label = items[row].label;
    if (label.find_first_of(separators) == std::string_view::npos || parse_number(label)) continue;
    bool all_labels = true;
    for (std::string_view rest = label; !rest.empty();) {
      const size_t end = std::min(rest.find_first_of(separators), rest.size());
      all_labels &= first_row.contains(trimmed(rest.substr(0, end)));
      rest = trimmed(rest.substr(std::min(end + 1, rest.size())));
    }
    if (all_labels || (column.holds_lists && label.find('|') != std::string_view::npos)) {
      throw InputError(text(row_name(sheet, items, row), " has several labels, \"", label,
                            "\", and dren learns one for each; --label-column '", column.heading,
                            "' makes a class of each combination"));
    }
  }
}

/// scikit-learn marks unlabelled rows with -1. It is a class on a scale that has other negative values or ends at 1.
void unlabel_minus_one(Items& items, const Progress& progress) {
  bool beyond_one = false;
  for (const Item& item : items) {
    if (item.label.empty() || item.label == "-1") continue;
    const double value = parse_number(item.label).value_or(2);
    if (value < 0) return;
    beyond_one |= value >= 2;
  }
  const int64_t count = std::ranges::count(items, "-1", &Item::label);
  if (count == 0 || !beyond_one) return;
  for (Item& item : items) {
    if (item.label == "-1") item.label.clear();
  }
  progress.note("The label -1 is read as unlabelled, in ", counted(count, "row", "rows"),
                "; rename it if it is a class");
}

void read_labels(Sheet& sheet, Items& items, const Reading& reading, bool is_table) {
  const Column* column = sheet.find(Role::label);
  if (column == nullptr) {
    const Columns one_hot = one_hot_columns(sheet, reading, is_table);
    if (!one_hot.empty()) read_one_hot(sheet, one_hot, items, reading.progress);
    return;
  }
  std::unordered_set<std::string> classes = {"", "-1"};
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    classes.insert(items[row].label = clean_label((*column)[row]));
    check_class_count(std::ssize(classes) - 2);
  }
  if (plain(reading.options.label_column) != plain(column->heading) && !reading.options.model) {
    check_single_labels(sheet, *column, items);
  }
  unlabel_minus_one(items, reading.progress);
}

void read_splits(const Sheet& sheet, const Column& column, Items& items) {
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    items[row].split = column[row] == "left_out" ? Split::test : split_named(lower_case(column[row]));
    if (items[row].split == Split::none && !column[row].empty()) {
      throw InputError(text(sheet.place(column, row), ": \"", column[row],
                            "\" is not train, val or test; if the column is no split, --ignore-column '",
                            column.heading, "' sets it aside"));
    }
  }
}

/// Whether a heading names a person or thing that several images are commonly taken of.
bool names_subject(std::string_view heading) {
  static const std::regex subject(
      "(patient|subject|participant|person|speaker|donor|individual|specimen|slide|video)(id|no|nr|num|number|name|"
      "code)?\\.?|"
      "(lesion|case|study|session|animal)(id|no|nr|num|number)\\.?");
  return heading.size() < 40 && std::regex_match(plain(heading), subject);
}

bool is_identifier(std::string_view heading) {
  const std::vector<std::string> words = words_of(heading);
  return names_subject(heading) || (words.size() > 1 && is_one_of(words.back(), "id uid uuid"));
}

/// How many rows share an identifier with an earlier one; 0 if it only mirrors the label, or has too few values to hold
/// some out.
int64_t repeats_in(const Column& column, const Items& items) {
  std::unordered_set<std::string> values;
  std::unordered_map<std::string_view, std::string> value_of_class;
  bool mirrors = true;
  int64_t repeats = 0;
  for (int64_t row = 0; row < column.size(); ++row) {
    const std::string value = clean_label(column[row]);
    if (value.empty()) continue;
    repeats += values.insert(value).second ? 0 : 1;
    if (teaches(items[row])) mirrors &= value_of_class.try_emplace(items[row].label, value).first->second == value;
  }
  const size_t fewest = names_subject(column.heading) ? 3 : 5;
  return (mirrors && !value_of_class.empty()) || values.size() < fewest ? 0 : repeats;
}

/// The identifier that ties the most rows together. A patient goes before, say, a camera.
const Column* guess_group(Sheet& sheet, const Items& items, const Progress& progress) {
  const Column* best = nullptr;
  std::pair<bool, int64_t> best_merit = {false, 0};
  for (const Column& column : sheet.columns) {
    const bool is_free = column.role == Role::undecided || column.role == Role::metadata || column.role == Role::name;
    if (!is_free || !is_identifier(column.heading) || has_word(column.heading, "image img file")) continue;
    const int64_t repeats = repeats_in(column, items);
    if (const std::pair merit = {names_subject(column.heading), repeats}; repeats > 0 && merit > best_merit) {
      best = &column;
      best_merit = merit;
    }
  }
  if (best != nullptr) {
    progress.note("The column ", best->heading,
                  " is the group, as its values repeat; --group-column names another, or none");
  }
  return best;
}

}  // namespace

Role role_of(std::string_view heading) {
  const Heading* known = find_heading(heading);
  return known != known_headings.end() ? known->role : Role::undecided;
}

bool same_heading(std::string_view first, std::string_view second) {
  return lower_case(first) == lower_case(second) || (plain(first) == plain(second) && !parse_number(first));
}

std::vector<std::string> headings_of(const Columns& columns) {
  std::vector<std::string> headings;
  for (const Column* column : columns) headings.push_back(column->heading);
  return headings;
}

std::optional<double> number_in(std::string_view cell) {
  if (const std::optional<double> number = parse_number(cell)) return number;
  if (is_one_of(cell, "True true TRUE")) return 1;
  return is_one_of(cell, "False false FALSE") ? std::optional(0.0) : std::nullopt;
}

bool holds_numbers(const Column& column) {
  // A sign or currency, digits with any marks for thousands, and a unit. Dates and times do not fit.
  static const std::regex quantity(
      "([-+$<>~(' ]|€|£|¥|−){0,3}\\d+(([.,' ]|\u00a0|\u202f|’)\\d{3})*([.,]\\d+)?(\\D{1,8}|\\D{0,6}m[23])?");
  int64_t balance = 0;
  bool any = false;
  for (const std::string_view cell : sample_of(column, 1000)) {
    if (words_of(cell).empty() || (is_missing(cell) && !number_in(cell))) continue;
    const bool meant = number_in(cell) || (cell.size() < 40 && !has_image_extension(cell) &&
                                           std::regex_match(cell.begin(), cell.end(), quantity));
    balance += meant ? 1 : -1;
    any |= meant;
  }
  return any && balance >= 0;
}

bool is_counter(const ColumnValues& value, int64_t rows) {
  if (rows < fewest_rows_to_judge) return false;
  bool rises = value(0) == 0 || value(0) == 1;
  for (int64_t row = 1; rises && row < rows; ++row)
    rises = value(row) == value(row - 1) || value(row) == value(row - 1) + 1;
  if (rises) return value(rows - 1) > value(0);
  // Row numbers from any start, and after any sorting, are distinct whole numbers without a gap.
  std::set<double> seen;
  for (int64_t row = 0; row < rows; ++row) {
    const double number = value(row);
    if (number != std::floor(number) || !seen.insert(number).second || *seen.rbegin() - *seen.begin() >= rows)
      return false;
  }
  return true;
}

bool repeats_labels(const ColumnValues& value, const Items& items, bool one_to_one) {
  std::unordered_map<std::string_view, double> value_of_class;
  std::set<double> values;
  int64_t rows = 0;
  for (int64_t row = 0; row < std::ssize(items); ++row) {
    if (!teaches(items[row])) continue;
    const double number = value(row);
    if (value_of_class.try_emplace(items[row].label, number).first->second != number) return false;
    values.insert(number);
    ++rows;
  }
  return values.size() > 1 && (!one_to_one || values.size() == value_of_class.size()) &&
         rows >= std::max(fewest_rows_to_judge, 2 * std::ssize(value_of_class));
}

void assign_roles(Sheet& sheet, Reading& reading, bool is_last, const std::vector<std::string>& features) {
  const std::set<Role> settled = assign_named_roles(sheet, reading, is_last);
  const std::unordered_set<std::string> wanted(features.begin(), features.end());
  for (Column* column : sheet.with(Role::undecided)) {
    const Role role = role_of(column->heading);
    if (wanted.contains(column->heading)) {
      column->role = Role::feature;
    } else if (column->heading.empty()) {
      column->role = Role::ignored;
    } else if (settled.contains(role)) {
      column->role = Role::metadata;
    } else if (role != Role::undecided) {
      Column* rival = sheet.find(role);
      column->role = role;
      if (rival == nullptr) continue;
      require(find_heading(column->heading) != find_heading(rival->heading), "two columns are headed \"",
              column->heading, "\"; rename one");
      (find_heading(column->heading) < find_heading(rival->heading) ? rival : column)->role = Role::metadata;
    }
  }
  // The index that pandas and R write.
  if (sheet.columns[0].heading.empty() && sheet.find(Role::name) == nullptr) sheet.columns[0].role = Role::name;
}

bool find_path_column(Sheet& sheet, const Reading& reading, const ImageTest& names_image, double share) {
  Column* headed = sheet.find(Role::path);
  if (headed != nullptr && plain(headed->heading) == plain(reading.options.path_column)) return true;
  const auto share_of = [&](const Column& column) {
    const std::vector<std::string_view> cells = sample_of(column, 200);
    // Bare numbers match the stems of unrelated images too easily, so the sheet must give another reason to try them.
    if (std::ranges::all_of(cells, is_number) && !has_word(column.heading, image_words)) {
      const auto measured = [](const Column* other) { return holds_numbers(*other); };
      if (!has_word(column.heading, "id name") || std::ranges::count_if(sheet.with(Role::undecided), measured) > 2)
        return 0.0;
    }
    // So do the names of classes, where there is a sample picture of each.
    if (&column != headed && 4 * std::set(cells.begin(), cells.end()).size() <= cells.size()) return 0.0;
    return static_cast<double>(std::ranges::count_if(cells, names_image)) / std::max<double>(cells.size(), 1);
  };
  const auto is_enough = [&](double found) { return found > 0 && found >= share; };
  if (headed != nullptr && is_enough(share_of(*headed))) return true;

  Column* best = nullptr;
  double best_share = 0;
  for (Column& column : sheet.columns) {
    const bool is_free = column.role == Role::undecided || column.role == Role::metadata || column.role == Role::name;
    const bool is_mask = has_word(column.heading, "mask masks segmentation annotation");
    const double found = is_free && !is_mask && best_share < 1 ? share_of(column) : 0;
    if (is_enough(found) && found > best_share) {
      best = &column;
      best_share = found;
    }
  }
  if (best == nullptr) return false;
  if (headed != nullptr) headed->role = Role::metadata;
  best->role = Role::path;
  reading.progress.note("The images are those that ",
                        best->heading.empty() ? "the first column" : "the column " + best->heading,
                        " names; --path-column names another");
  return true;
}

Columns one_hot_columns(Sheet& sheet, const Reading& reading, bool is_table) {
  if (sheet.find(Role::label) != nullptr || !reading.options.label_column.empty()) return {};
  Columns columns = sheet.with(Role::undecided);
  std::erase_if(columns, [&](const Column* column) {
    // A table's features may be one-hot too, so there the headings must say it, as class_cat and class_dog do.
    const std::vector<std::string> words = words_of(column->heading);
    if (is_table && (words.size() < 2 || !is_one_of(words[0], "label class target"))) return true;
    for (int64_t row = 0; row < sheet.rows(); ++row) {
      const std::optional<double> number = number_in((*column)[row]);
      if (number != 0 && number != 1 && !(*column)[row].empty()) return true;
    }
    return sample_of(*column, sheet.rows()).empty();
  });
  int64_t labelled = 0;
  bool several = false;
  std::set<const Column*> classes;
  for (int64_t row = 0; row < sheet.rows() && columns.size() > 1; ++row) {
    int ones = 0;
    for (const Column* column : columns) {
      if (number_in((*column)[row]) != 1) continue;
      classes.insert(column);
      ++ones;
    }
    labelled += ones > 0 ? 1 : 0;
    several |= ones > 1;
  }
  // Flags such as "blurred" are 0 in most rows. A trained model needs no labels, so several are no reason to stop it.
  const bool are_labels = classes.size() > 1 && 2 * labelled >= sheet.rows() && !(several && reading.options.model);
  return are_labels ? columns : Columns();
}

Items read_items(Sheet& sheet, const Reading& reading, bool is_table) {
  for (const Role role : {Role::path, Role::name, Role::label, Role::group, Role::split}) {
    if (const Column* column = sheet.find(role)) check_cells(sheet, *column);
  }
  Items items(sheet.rows());
  if (const Column* names = sheet.find(sheet.find(Role::path) != nullptr ? Role::path : Role::name)) {
    for (int64_t row = 0; row < sheet.rows(); ++row) items[row].path = (*names)[row];
  }
  if (const Column* splits = sheet.find(Role::split)) read_splits(sheet, *splits, items);
  read_labels(sheet, items, reading, is_table);

  const Column* groups = sheet.find(Role::group);
  if (groups == nullptr && reading.options.group_column.empty() && reading.options.group_by.empty()) {
    groups = guess_group(sheet, items, reading.progress);
  }
  for (int64_t row = 0; groups != nullptr && row < sheet.rows(); ++row) items[row].group = clean_label((*groups)[row]);
  for (Column* column : sheet.with(Role::undecided)) {
    if (is_table && is_identifier(column->heading)) column->role = Role::metadata;
  }

  check_spelling(items);
  const bool any_split = std::ranges::any_of(items, [](const Item& item) { return item.split != Split::none; });
  for (const Item& item : items) {
    require(!any_split || item.split != Split::none || item.label.empty(), item.path.empty() ? "a row" : item.path,
            " has a label but no split, where other rows have one; fill in train, val or test");
  }
  return items;
}

void require_labels(Sheet& sheet, const Reading& reading, const Columns& candidates) {
  require(sheet.find(Role::label) != nullptr || candidates.empty() || reading.options.label_column == "none",
          "no column is headed \"label\" (it has ", some_of(headings_of(candidates), 8),
          "); name the classes' with --label-column NAME, or say --label-column none");
}

std::vector<std::string> read_metadata(Sheet& sheet, Items& items, const Progress& progress) {
  const bool has_path = sheet.find(Role::path) != nullptr;
  Columns columns;
  for (Column& column : sheet.columns) {
    const bool is_spare_name = column.role == Role::name && has_path && !column.heading.empty();
    if (column.role == Role::undecided || column.role == Role::metadata || is_spare_name) columns.push_back(&column);
  }
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    items[row].metadata.reserve(columns.size());
    for (const Column* column : columns) items[row].metadata.push_back(*composed((*column)[row]));
  }
  if (!columns.empty()) progress.note("Other columns, not learnt from: ", some_of(headings_of(columns), 12));
  return headings_of(columns);
}

void check_spelling(const Items& items) {
  const auto check = [&](std::string Item::* field, std::string_view kind) {
    std::unordered_map<std::string, const std::string*> spellings;
    for (const Item& item : items) {
      const std::string& name = item.*field;
      if (name.size() < 2 && field == &Item::label) continue;  // The letters a and A are two classes.
      const std::string& first = *spellings.try_emplace(lower_case(name), &name).first->second;
      require(first == name, "the ", kind, " \"", first, "\" and \"", name,
              "\" differ only in case; spell them alike, or rename one");
    }
  };
  check(&Item::label, "labels");
  check(&Item::group, "groups");
}

}  // namespace dren
