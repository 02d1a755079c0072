#include <dren/data/dataset.h>
#include <dren/data/hash.h>
#include <dren/data/io/files.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/npy.h>
#include <dren/data/strings.h>
#include <dren/engine/ops.h>

#include <algorithm>
#include <map>
#include <regex>
#include <unordered_map>

namespace dren {
namespace {

namespace fs = std::filesystem;

std::string_view layout_name(Layout layout) {
  switch (layout) {
    case Layout::flat_folder: return "a flat folder";
    case Layout::class_folders: return "class folders";
    case Layout::split_folders: return "train, val and test folders";
    case Layout::kth_tips: return "KTH-TIPS-2b (class/sample/image)";
    case Layout::dtd: return "official folds (images/ and labels/)";
    case Layout::image_list: return "a list of images";
    case Layout::feature_table: return "a feature table";
  }
  return {};
}

/// Gives each item what a pattern captures in its path. One that it does not match keeps its group, but loses its
/// label, since two sources of labels would rarely agree on the classes' names.
void capture(std::string_view option, const std::string& expression, std::string Item::* field, Dataset& dataset,
             const Reading& reading) {
  if (expression.empty()) return;
  const PathPattern pattern = path_pattern(option, expression);
  std::vector<std::string> unmatched;
  for (Item& item : dataset.items) {
    const std::optional<std::string> found = pattern(item.path);
    if (field == &Item::label) {
      item.label = reading.label_from(found.value_or(""));
    } else if (found) {
      item.group = *found;
    }
    if (found.value_or("").empty()) unmatched.push_back(item.path);
  }
  require(unmatched.size() < dataset.items.size() || reading.options.model, option, ' ', expression,
          ": it matches no path, such as ", dataset.items[0].path);
  if (!unmatched.empty()) reading.progress.note(option, " does not match ", some_of(unmatched, 3));
  if (field == &Item::label) naming_file(option, [&] { check_spelling(dataset.items); });
}

void apply_options(Dataset& dataset, Reading& reading) {
  capture("--label-by", reading.options.label_by, &Item::label, dataset, reading);
  if (!reading.options.labels.empty()) apply_labels(dataset, reading);
  capture("--group-by", reading.options.group_by, &Item::group, dataset, reading);
}

/// Applies --exclude to the rows of a list or table. A folder's files are passed over before its layout is read.
void exclude_rows(Dataset& dataset, const Reading& reading) {
  if (reading.exclude.empty()) return;
  std::vector<std::string> excluded;
  std::vector<int32_t> kept;
  for (int32_t row = 0; row < dataset.size(); ++row) {
    const std::string& path = dataset.items[row].path;
    reading.excludes(path) ? excluded.push_back(path) : kept.push_back(row);
  }
  dataset.keep(kept);
  reading.note_excluded(excluded);
}

void check_named_columns(const Reading& reading) {
  const DatasetOptions& options = reading.options;
  std::vector<std::string> names = {options.path_column, options.label_column, options.group_column};
  names.insert(names.end(), options.feature_columns.begin(), options.feature_columns.end());
  names.insert(names.end(), options.ignore_columns.begin(), options.ignore_columns.end());
  for (const std::string& name : names) {
    require(name.empty() || name == "none" || reading.columns_found.contains(name), "an option names the column ", name,
            ", but no list that was used has it; --labels FILE names a list");
  }
}

/// Equal rows of a table.
struct EqualRows {
  int64_t first = 0;
  int64_t count = 0;
  double expected = 0;  ///< How many such rows the table would have if its columns were independent.
};

/// Of the sets of equal rows, those that chance explains, as it does in a table of a few yes-or-no columns.
std::vector<EqualRows> equal_by_chance(const Dataset& dataset) {
  std::unordered_map<uint64_t, EqualRows> by_content;
  for (int64_t row = 0; row < dataset.size(); ++row) {
    ++by_content.try_emplace(dataset.items[row].summary.content, EqualRows{row, 0, 1.0 * dataset.size()})
          .first->second.count;
  }
  std::vector<EqualRows> sets;
  for (const auto& [content, set] : by_content) {
    if (set.count > 1) sets.push_back(set);
  }
  for (int64_t column = 0; column < dataset.columns && !sets.empty(); ++column) {
    const auto value = [&](int64_t row) { return dataset.features.data()[row * dataset.columns + column]; };
    std::unordered_map<float, int64_t> counts;
    for (int64_t row = 0; row < dataset.size(); ++row) ++counts[value(row)];
    // Among many values, one that only these rows have is a sign of copying and not of chance.
    const bool many_values = counts.size() > 32;
    for (EqualRows& set : sets) {
      set.expected *= static_cast<double>(counts[value(set.first)] - (many_values ? set.count : 0)) / dataset.size();
    }
    // The bound is well below 1, since columns that go together make equal rows far likelier.
    std::erase_if(sets, [](const EqualRows& set) { return set.expected < 0.02; });
  }
  return sets;
}

/// Gives each row the content by which copies are found. Rows that are equal by chance each get their own.
void hash_rows(Dataset& dataset, const Progress& progress) {
  const auto hash = [&](int64_t row, uint64_t seed) {
    return content_hash(bytes_of(std::span(dataset.features.data() + row * dataset.columns, dataset.columns)), seed);
  };
  for (int64_t row = 0; row < dataset.size(); ++row) dataset.items[row].summary.content = hash(row, 0);
  std::set<uint64_t> by_chance;
  int64_t rows = 0;
  for (const EqualRows& set : equal_by_chance(dataset)) {
    by_chance.insert(dataset.items[set.first].summary.content);
    rows += set.count;
  }
  for (int64_t row = 0; row < dataset.size(); ++row) {
    uint64_t& content = dataset.items[row].summary.content;
    if (by_chance.contains(content)) content = hash(row, row + 1);
  }
  if (rows == 0) return;
  progress.note(with_commas(rows),
                " rows have equals, but count as separate samples, since the columns have few values; "
                "a group column would keep true copies together");
}

/// "a (3), b (5) and 7 more".
std::string with_counts(const std::map<std::string_view, int64_t>& counts, size_t most) {
  std::vector<std::string> names;
  names.reserve(counts.size());
  for (const auto& [name, count] : counts) names.push_back(text(name, " (", with_commas(count), ")"));
  std::ranges::sort(names, naturally_before);
  return some_of(names, most);
}

/// Names such as cat.1.jpg and dog.7.jpg may hold labels, but so do IMG_1.jpg and DSC_7.jpg, so the user must say.
void suggest_label_by(const Dataset& dataset, const Progress& progress) {
  std::map<std::string_view, int64_t> starts;
  for (const Item& item : dataset.items) {
    const std::string_view stem = stem_of(item.path);
    ++starts[stem.substr(0, stem.find_last_not_of("0123456789._ -") + 1)];
  }
  starts.erase("");
  if (starts.size() < 2 || 3 * std::ssize(starts) > dataset.size()) return;
  progress.note("The names begin with ", with_counts(starts, 3),
                "; if those are classes, add --label-by '([^/]*[^0-9._ /-])[0-9._ -]*[.][a-zA-Z]+$'");
}

void describe(const Dataset& dataset, const Reading& reading) {
  std::map<std::string_view, int64_t> classes;
  std::map<std::string_view, int64_t> groups;
  int64_t unlabelled = 0;
  for (const Item& item : dataset.items) {
    ++(item.label.empty() ? unlabelled : classes[item.label]);
    if (!item.group.empty()) ++groups[item.group];
    check_class_count(std::ssize(classes));
  }
  const std::string items = dataset.is_table() ? text(counted(dataset.size(), "row", "rows"), " of ",
                                                      counted(dataset.columns, "column", "columns"))
                                               : counted(dataset.size(), "image", "images");
  const Progress& progress = reading.progress;
  progress.note("Layout: ", layout_name(dataset.layout), "; ", items, ", ",
                classes.empty() ? "no labels" : counted(classes.size(), "class", "classes"),
                unlabelled > 0 && !classes.empty() ? text(", ", with_commas(unlabelled), " unlabelled") : "");
  if (!classes.empty()) progress.note("Classes: ", with_counts(classes, 50));
  if (!groups.empty()) progress.note("Groups: ", with_counts(groups, 8));
  if (classes.size() < 2 && !dataset.is_table() && !reading.options.model && reading.options.label_by.empty()) {
    suggest_label_by(dataset, progress);
  }
}

/// What follows every reader: options, checks and notes. Messages call the data by its `name`.
Dataset completed(Dataset dataset, const fs::path& name, bool is_folder, bool is_array, Reading& reading) {
  const DatasetOptions& options = reading.options;
  require(dataset.size() > 0, name.string(), ": it holds no ", dataset.is_table() ? "rows" : "images",
          is_folder ? "; for a list or a table, name the file itself" : "");
  for (int64_t row = 0; row < dataset.size(); ++row) {
    if (dataset.items[row].path.empty()) dataset.items[row].path = std::to_string(row + 1);
  }

  apply_options(dataset, reading);
  naming_file(name, [&] {
    if (!options.model) check_named_columns(reading);
    if (is_array) check_array_columns(dataset, reading);
    if (!is_folder) exclude_rows(dataset, reading);
    require(dataset.size() > 0, "--exclude leaves nothing");
    if (!options.only_placed) describe(dataset, reading);
  });
  if (dataset.is_table() && !options.only_placed) hash_rows(dataset, reading.progress);
  return dataset;
}

}  // namespace

std::string_view split_name(Split split) {
  return split == Split::train ? "train" : split == Split::validation ? "val" : split == Split::test ? "test" : "";
}

Split split_named(std::string_view word) {
  if (is_one_of(word, "train training")) return Split::train;
  if (is_one_of(word, "val valid validate validation dev eval")) return Split::validation;
  return is_one_of(word, "test testing") ? Split::test : Split::none;
}

bool says_unlabelled(std::string_view name) { return is_one_of(lower_case(name), "unlabelled unlabeled"); }

bool is_storage_word(std::string_view word) {
  return is_one_of(word,
                   "image images img imgs jpg jpeg jpegimages png photos pictures pics files frames data dataset "
                   "set split part batch chunk raw final");
}

/// An expression without a slash is tried on the file's name first, so that ^ means the start of the name.
PathPattern path_pattern(std::string_view option, const std::string& expression) {
  std::regex regex;
  try {
    regex = composed(expression).value_or(expression);
  } catch (const std::regex_error& error) {
    throw InputError(text(option, ' ', expression, ": not a regular expression (", error.what(), ")"));
  }
  const bool on_names = expression.find('/') == std::string::npos;
  return [regex, on_names](const std::string& spelling) -> std::optional<std::string> {
    const std::string path = composed(spelling).value_or(spelling);
    const std::string name(name_of(path));
    std::smatch match;
    if (!(on_names && std::regex_search(name, match, regex)) && !std::regex_search(path, match, regex)) return {};
    return match[match.size() > 1 && match[1].matched ? 1 : 0];
  };
}

Reading::Reading(const DatasetOptions& given, Progress reports) : options(given), progress(std::move(reports)) {
  for (const std::string& expression : options.exclude) exclude.push_back(path_pattern("--exclude", expression));
}

bool Reading::excludes(const std::string& path) const {
  return std::ranges::any_of(exclude, [&](const PathPattern& pattern) { return pattern(path).has_value(); });
}

void Reading::note_excluded(const std::vector<std::string>& paths) const {
  if (exclude.empty()) return;
  progress.note("--exclude passes over ",
                paths.empty() ? "nothing" : text(with_commas(paths.size()), ": ", some_of(paths, 3)));
}

std::string Reading::label_from(std::string_view name) const {
  if (std::optional<std::string> label = composed(name)) return std::move(*label);
  if (options.only_placed && options.encoding.empty()) return "";
  require(!options.encoding.empty(), name,
          ": the name is not UTF-8; rename it, or give --encoding the one that it has");
  return *composed(naming_file(name, [&] { return to_utf8(std::string(name), options.encoding); }));
}

void check_item_count(int64_t count) {
  if (count > item_limit) {
    throw InputError(text("it has more than the limit of ", with_commas(item_limit), " images or rows"));
  }
}

void check_class_count(int64_t count) {
  if (count > class_limit) {
    throw InputError(text("it has more than the limit of ", with_commas(class_limit), " classes"));
  }
}

void Dataset::keep(const std::vector<int32_t>& positions) {
  if (std::ssize(positions) == size()) return;
  for (size_t i = 0; i < positions.size(); ++i) std::swap(items[i], items[positions[i]]);
  items.resize(positions.size());
  if (features.defined()) features = take_rows(features, Tensor::from_indices(positions, {size()}));
}

std::vector<size_t> Dataset::add_metadata_headings(const std::vector<std::string>& names) {
  std::vector<size_t> places;
  for (const std::string& name : names) {
    places.push_back(std::ranges::find(metadata_headings, name) - metadata_headings.begin());
    if (places.back() == metadata_headings.size()) metadata_headings.push_back(name);
  }
  return places;
}

Dataset open_dataset(const fs::path& path, const DatasetOptions& options, const Progress& progress) {
  Reading reading(options, progress);
  std::error_code unknown;
  const bool is_folder = fs::is_directory(path, unknown);
  const bool is_npy = !is_folder && looks_like_npy(read_file(path, 8));
  Dataset dataset = is_folder ? read_folder(path, reading) : is_npy ? read_npy(path, reading) : read_csv(path, reading);
  dataset.name = fs::weakly_canonical(fs::absolute(path)).filename();
  return completed(std::move(dataset), path, is_folder, is_npy, reading);
}

Dataset open_samples(Samples samples, const DatasetOptions& options, const Progress& progress) {
  const std::string name = "the data";
  Reading reading(options, progress);
  const bool is_array = samples.table.defined();
  Dataset dataset = naming_file(name, [&] { return read_samples(std::move(samples), reading); });
  dataset.name = "Data in memory";
  return completed(std::move(dataset), name, false, is_array, reading);
}

Dataset open_images(const std::vector<fs::path>& files, const DatasetOptions& options, const Progress& progress) {
  Reading reading(options, progress);
  Dataset dataset;
  for (const fs::path& file : files) dataset.items.push_back({.path = file});
  exclude_rows(dataset, reading);
  if (dataset.size() > 0) apply_options(dataset, reading);
  return dataset;
}

}  // namespace dren
