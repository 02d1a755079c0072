// Image lists and feature tables in text files.

#include <dren/data/io/files.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

namespace fs = std::filesystem;
using Columns = std::vector<Column*>;

/// How many columns of numbers are headed as features are: f1, f2, f3, or 0, 1, 2.
int64_t numbered_columns(Sheet& sheet) {
  return std::ranges::count_if(sheet.with(Role::undecided), [](const Column* column) {
    return std::ranges::any_of(words_of(column->heading), is_number) && holds_numbers(*column);
  });
}

/// Whether the sheet lists images. If so, it then has a path column.
bool is_list(Sheet& sheet, ImageFinder& finder, const fs::path& root, const Reading& reading) {
  const DatasetOptions& options = reading.options;
  if (options.model ? options.model->columns > 0 : !options.feature_columns.empty()) return false;
  const bool must_be = options.model || !options.path_column.empty();
  const int64_t numbered = must_be ? 0 : numbered_columns(sheet) - std::ssize(one_hot_columns(sheet, reading, false));
  if (numbered >= 16) return false;
  const auto is_there = [&](std::string_view cell) {
    const std::vector<std::string> found = finder.find(cell);
    return !found.empty() && is_image_file(root / found[0]);
  };
  if (find_path_column(sheet, reading, is_there, 0.25)) return true;
  // The images are missing. A table of their features can do without them; a list is refused when they are read.
  if (numbered >= 3) return false;
  if (find_path_column(sheet, reading, has_image_extension, 0.25)) return true;
  const Column* paths = sheet.find(Role::path);
  if (const Column* names = sheet.find(Role::name);
      paths == nullptr && names != nullptr && same_heading(names->heading, "image_id")) {
    reading.progress.note(
        "No image in or below the file's folder is named in ", names->heading,
        ", so it is read as a table. If it is a list, give the images' folder, with this file as --labels");
  }
  if (paths == nullptr || sheet.rows() == 0 || (*paths)[0].empty()) return paths != nullptr;
  require(
      !finder.find((*paths)[0]).empty(), sheet.place(*paths, 0), ": \"", (*paths)[0],
      "\" is no image in or below the list's folder; give the images' folder, with this file as --labels, or, if it "
      "is a table of features, add --ignore-column '",
      paths->heading, "'");
  return true;
}

/// Replaces each cell by its image's path. One that names none stays, and is refused when the images are read.
void find_listed_images(std::vector<Item>& items, ImageFinder& finder, const Reading& reading) {
  std::vector<std::string> by_name;
  for (Item& item : items) {
    const std::vector<std::string> found = finder.find(item.path);
    const std::string as_typed = finder.as_path(item.path);
    if (found.size() > 1) throw ambiguous_image(item.path, found);
    if (!found.empty() && found[0] != as_typed) by_name.push_back(item.path + " is " + found[0]);
    item.path = found.empty() ? as_typed : found[0];
  }
  if (!by_name.empty()) {
    reading.progress.note("Found ", counted(by_name.size(), "image", "images"), " by name: ", some_of(by_name, 2));
  }
}

/// Reads numbers under a decimal point or a decimal comma, and refuses a table in which either might mark thousands.
class NumberReader {
 public:
  float read(const Sheet& sheet, const Column& column, int64_t row) {
    const std::string_view cell = column[row];
    const std::optional<double> number = number_in(cell);
    if (!number || !std::isfinite(static_cast<float>(*number))) {
      throw InputError(
          text(sheet.place(column, row),
               cell.empty() ? " is empty" : text(": \"", cell, "\" is not a ", number ? "finite " : "", "number"),
               "; mend it, or do without the column by --ignore-column '", column.heading, "'"));
    }
    const size_t mark = std::ranges::find_if(cell, [](char c) { return c == '.' || c == ','; }) - cell.begin();
    whole_seen_ |= mark == cell.size();
    if (mark == cell.size()) return static_cast<float>(*number);
    if (mark_ == 0) {
      mark_ = cell[mark];
      first_marked_ = text(sheet.place(column, row), ": \"", cell, '"');
    }
    fraction_seen_ |= cell.size() != mark + 4 || mark == 0 || cell[0] == '0' || std::abs(*number) >= 1000;
    if (cell[mark] != mark_) {
      throw InputError(text(sheet.place(column, row), ": \"", cell, "\" follows numbers with a decimal ",
                            mark_ == '.' ? "point" : "comma", "; use one mark, and none for thousands"));
    }
    return static_cast<float>(*number);
  }

  /// 987 beside 1,234 is more likely two counts than a count and a fraction.
  void check_for_thousands(char delimiter) const {
    const char usual_mark = delimiter == ';' ? ',' : '.';
    require(mark_ == 0 || mark_ == usual_mark || fraction_seen_ || !whole_seen_, first_marked_,
            " may have a mark for thousands; save the numbers without one, or with a decimal ",
            usual_mark == '.' ? "point" : "comma");
  }

 private:
  char mark_ = 0;
  std::string first_marked_;
  bool whole_seen_ = false;
  bool fraction_seen_ = false;  ///< Of a form that thousands cannot take.
};

/// The columns with the model's headings, in the model's order.
Columns match_headings(Sheet& sheet, const std::vector<std::string>& headings) {
  std::multimap<std::vector<std::string>, Column*> by_words;
  for (Column& column : sheet.columns) {
    if (column.role == Role::feature) column.role = Role::undecided;
    if (column.role == Role::undecided) by_words.emplace(words_of(column.heading), &column);
  }
  Columns features(headings.size());
  // Another spelling will do, but only once each exact one has its column.
  for (const bool exact : {true, false}) {
    for (size_t i = 0; i < headings.size(); ++i) {
      for (auto [at, end] = by_words.equal_range(words_of(headings[i])); at != end && features[i] == nullptr; ++at) {
        Column* column = at->second;
        if (column->role == Role::feature ||
            (exact ? column->heading != headings[i] : !same_heading(column->heading, headings[i])))
          continue;
        column->role = Role::feature;
        features[i] = column;
      }
    }
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < headings.size(); ++i) {
    if (features[i] == nullptr) missing.push_back(headings[i]);
  }
  require(missing.empty(), "the model was trained on a feature table with ",
          counted(missing.size(), "column", "columns"), " that this file lacks: ", some_of(missing, 8));
  return features;
}

/// Whether a column of text could be the classes: it is mostly filled in, with values that repeat.
bool may_be_labels(const Column& column) {
  std::set<std::string_view> values;
  int64_t filled = 0;
  for (int64_t row = 0; row < column.size(); ++row) {
    filled += column[row].empty() ? 0 : 1;
    values.insert(column[row]);
  }
  return 2 * filled > column.size() && values.size() > 1 && 2 * std::ssize(values) <= filled;
}

/// Every column of numbers is a feature, unless it would give the labels away.
void choose_features(Sheet& sheet, const std::vector<Item>& items, const Reading& reading) {
  for (Column* column : sheet.with(Role::undecided)) {
    if (!holds_numbers(*column)) continue;
    const auto value = [&](int64_t row) { return number_in((*column)[row]).value_or(NAN); };
    const std::vector<std::string> words = words_of(column->heading);
    const bool headed_as_label = !words.empty() && is_one_of(words[0], "label class");
    const char* reason = reading.options.model                            ? nullptr
                         : repeats_labels(value, items, !headed_as_label) ? "is the label again"
                         : is_counter(value, sheet.rows())                ? "is a counter"
                                                                          : nullptr;
    column->role = reason == nullptr ? Role::feature : Role::metadata;
    if (reason == nullptr) continue;
    reading.progress.note("The column ", column->heading, ' ', reason, ", and so no feature; --feature-column '",
                          column->heading, "' would make it one");
  }
}

Columns read_table_items(Sheet& sheet, Dataset& dataset, const Reading& reading) {
  const std::optional<ModelInput>& model = reading.options.model;
  Columns features;
  if (model && !model->headings.empty()) {
    features = match_headings(sheet, model->headings);
  } else if (model &&
             std::ssize(sheet.with(Role::undecided)) + std::ssize(sheet.with(Role::feature)) == model->columns) {
    // Version 1 learnt every column that had no known heading, identifiers too.
    for (Column* column : sheet.with(Role::undecided)) column->role = Role::feature;
  }
  dataset.items = read_items(sheet, reading, true);
  if (!features.empty()) return features;
  choose_features(sheet, dataset.items, reading);
  features = sheet.with(Role::feature);
  require(!features.empty() || sheet.columns.size() > 1 || sheet.find(Role::path) != nullptr,
          "it has one column, of neither images nor numbers; if that is several, put commas, semicolons or tabs "
          "between them");
  require(!features.empty() || !model || model->columns == 0,
          "it has no columns of numbers, but the model was trained on a feature table");
  require(!features.empty(),
          "no column names images in or below its folder, and none holds features; give the images' "
          "folder, with this file as --labels, or name a column by --path-column or --feature-column");
  require(!model || model->columns == 0 || model->columns == std::ssize(features), "it has ",
          counted(features.size(), "column", "columns"),
          " of numbers, but the model was trained on a feature table of ", model ? model->columns : 0,
          model && model->columns < std::ssize(features) ? "; --ignore-column NAME sets one aside" : "");
  return features;
}

void read_table(Sheet& sheet, Dataset& dataset, const Reading& reading) {
  dataset.layout = Layout::feature_table;
  if (sheet.rows() == 0) return;
  const Columns features = read_table_items(sheet, dataset, reading);
  dataset.columns = std::ssize(features);
  dataset.headings = headings_of(features);
  reading.progress.note("Features: ", some_of(dataset.headings, 8));
  dataset.features = Tensor::empty({sheet.rows(), dataset.columns});
  float* value = dataset.features.data();
  NumberReader numbers;
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    for (const Column* column : features) *value++ = numbers.read(sheet, *column, row);
  }
  numbers.check_for_thousands(sheet.delimiter);
}

}  // namespace

Dataset parse_csv(std::string utf8, const fs::path& root, Reading& reading) {
  const DatasetOptions& options = reading.options;
  Dataset dataset{.layout = Layout::image_list, .root = root};
  ImageFinder finder(root, reading);
  Sheet sheet =
      parse_sheet(std::move(utf8), reading, [&](std::string_view cell) { return !finder.find(cell).empty(); });
  assign_roles(sheet, reading, options.labels.empty(),
               options.model ? options.model->headings : std::vector<std::string>());
  if (is_list(sheet, finder, root, reading)) {
    dataset.items = read_items(sheet, reading, false);
    find_listed_images(dataset.items, finder, reading);
  } else {
    read_table(sheet, dataset, reading);
  }
  if (!options.model && options.labels.empty() && options.label_by.empty()) {
    Columns candidates = sheet.with(Role::undecided);
    if (dataset.is_table()) std::erase_if(candidates, [](const Column* column) { return !may_be_labels(*column); });
    require_labels(sheet, reading, candidates);
  }
  dataset.metadata_headings = read_metadata(sheet, dataset.items, reading.progress);
  return dataset;
}

Dataset read_csv(const fs::path& file, Reading& reading) {
  require(!looks_like_image(read_file(file, 256)), file.string(), ": one image is no data set; give its folder");
  std::string utf8 = read_text(file, reading.options.encoding);
  Dataset dataset = naming_file(file, [&] { return parse_csv(std::move(utf8), file.parent_path(), reading); });
  dataset.sources = {file};
  return dataset;
}

}  // namespace dren
