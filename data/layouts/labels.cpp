// Labels from another file than the data: that of --labels, the one beside an .npy table, or a folder's own list.

#include <dren/data/csv.h>
#include <dren/data/io/files.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/npy.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <unordered_map>

namespace dren {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// What a file says of a data set's items.
struct Labels {
  fs::path file;
  std::vector<Item> rows;
  Names metadata_headings;
  bool has_labels = false;
  std::map<int64_t, int64_t> row_of_item;
  Names unmatched;  ///< Its cells that name no item.
};

Labels labels_in(const fs::path& file, Sheet& sheet, const Reading& reading) {
  Labels labels{file, read_items(sheet, reading, false)};
  labels.has_labels = sheet.find(Role::label) != nullptr;
  labels.metadata_headings = read_metadata(sheet, labels.rows, reading.progress);
  return labels;
}

/// Pairs rows with items. `path_of` gives the item's path for a row's cell, or nothing.
void match_by_path(Labels& labels, const Dataset& dataset,
                   const std::function<std::optional<std::string>(const std::string&)>& path_of) {
  std::unordered_multimap<std::string_view, int64_t> items;
  for (int64_t i = 0; i < dataset.size(); ++i) items.emplace(dataset.items[i].path, i);
  for (int64_t row = 0; row < std::ssize(labels.rows); ++row) {
    const Item& given = labels.rows[row];
    const auto [first, end] = items.equal_range(path_of(given.path).value_or(""));
    if (first == end) labels.unmatched.push_back(given.path);
    for (auto item = first; item != end; ++item) {
      const Item& earlier = labels.rows[labels.row_of_item.try_emplace(item->second, row).first->second];
      require(earlier.label == given.label, given.path, " has several labels, \"", earlier.label, "\" and \"",
              given.label, "\", and dren learns one for each");
    }
  }
}

/// Reads a file whose rows name images. Nothing if none of them names one of these.
std::optional<Labels> read_image_labels(const fs::path& file, const Dataset& dataset, ImageFinder& finder,
                                        Reading& reading, bool is_named) {
  std::string utf8 = read_text(file, reading.options.encoding);
  return naming_file(file, [&]() -> std::optional<Labels> {
    const auto names_image = [&](std::string_view cell) { return !finder.find(cell).empty(); };
    Sheet sheet = parse_sheet(std::move(utf8), reading, names_image);
    assign_roles(sheet, reading, is_named);
    if (!find_path_column(sheet, reading, names_image, 0) && sheet.find(Role::path) == nullptr) return std::nullopt;
    Labels labels = labels_in(file, sheet, reading);
    if (is_named) require_labels(sheet, reading, sheet.with(Role::undecided));
    match_by_path(labels, dataset, [&](const std::string& cell) {
      const Names found = finder.find(cell);
      if (found.size() > 1) throw ambiguous_image(cell, found);
      return found.empty() ? std::nullopt : std::optional(found[0]);
    });
    return labels.row_of_item.empty() ? std::nullopt : std::optional(std::move(labels));
  });
}

/// An array of labels, or of one-hot rows.
Sheet sheet_of_array(std::string_view bytes, const Reading& reading) {
  const NpyArray array(bytes);
  const std::vector<int64_t>& shape = array.shape();
  const int64_t width = shape.size() == 2 ? shape[1] : 1;
  require(!shape.empty() && shape.size() <= 2 && width >= 1, "it must hold one label for each of the table's rows");
  check_item_count(shape[0]);
  check_class_count(width);
  Sheet sheet;
  for (int64_t column = 0; column < width; ++column) sheet.columns.emplace_back(width == 1 ? "label" : text(column));
  Names cells = array.texts();
  for (std::string& cell : cells) cell = reading.label_from(trimmed(cell));
  for (auto row = cells.begin(); row != cells.end(); row += width) sheet.add_row({row, row + width}, sheet.rows() + 1);
  return sheet;
}

/// An array; one label on each line, perhaps under a heading; or any sheet.
Sheet read_row_sheet(const fs::path& file, const Reading& reading) {
  if (looks_like_npy(read_file(file, 8))) {
    const std::string bytes = read_file(file);
    return naming_file(file, [&] { return sheet_of_array(bytes, reading); });
  }
  std::string utf8 = read_text(file, reading.options.encoding);
  return naming_file(file, [&] {
    Sheet sheet{{Column("label")}};
    CsvReader reader(utf8);
    bool is_first = true;
    for (Names cells; reader.next(cells); is_first = false) {
      if (cells.size() > 1) return parse_sheet(std::move(utf8), reading, [](std::string_view) { return false; });
      if (is_first && (role_of(cells[0]) == Role::label || cells[0] == reading.options.label_column)) {
        sheet.columns[0].heading = cells[0];
      } else {
        sheet.add_row(cells, reader.row());
      }
    }
    return sheet;
  });
}

/// A table's labels go by the names of its rows, or else by their order.
Labels read_row_labels(const fs::path& file, const Dataset& dataset, Reading& reading, bool is_last) {
  Sheet sheet = read_row_sheet(file, reading);
  return naming_file(file, [&] {
    assign_roles(sheet, reading, is_last);
    Labels labels = labels_in(file, sheet, reading);
    require_labels(sheet, reading, sheet.with(Role::undecided));
    const bool same_count = sheet.rows() == dataset.size();
    const bool in_order = same_count && std::ranges::equal(labels.rows, dataset.items, {}, &Item::path, &Item::path);
    // Rows without names go by their numbers from 1, which only a column headed "path" is sure to mean.
    bool numbered = true;
    for (int64_t row = 0; row < dataset.size(); ++row) numbered &= dataset.items[row].path == std::to_string(row + 1);
    const Column* names = sheet.find(Role::name);
    if (!in_order &&
        (sheet.find(Role::path) != nullptr || (!numbered && names != nullptr && !names->heading.empty()))) {
      Labels by_name = labels;
      match_by_path(by_name, dataset, [](const std::string& cell) { return cell; });
      if (by_name.unmatched.empty() || (!numbered && !by_name.row_of_item.empty())) return by_name;
    }
    require(same_count, "it must hold one label for each of the table's ", with_commas(dataset.size()),
            " rows, under a heading \"label\" if any, or name the rows in a column \"path\"; write NA for a row that "
            "has none");
    for (int64_t row = 0; row < dataset.size(); ++row) labels.row_of_item[row] = row;
    return labels;
  });
}

/// For train.npy: train_labels.npy, labels.csv, train.csv and the like. For X_train.npy also y_train.npy.
fs::path labels_beside(const fs::path& file) {
  const std::string stem = file.stem();
  Names names = {stem + "_labels", stem + ".labels", stem + "-labels"};
  if (stem == "X" || stem == "x" || lower_case(stem).starts_with("x_")) names.push_back("y" + stem.substr(1));
  for (const std::string_view word : {"features", "embeddings"}) {
    if (const size_t at = stem.find(word); at != std::string::npos) {
      names.push_back(std::string(stem).replace(at, word.size(), "labels"));
    }
  }
  names.insert(names.end(), {"labels", stem});
  for (const std::string& name : names) {
    for (const char* extension : {".npy", ".csv", ".tsv", ".txt"}) {
      fs::path candidate = file.parent_path() / (name + extension);
      std::error_code unknown;
      if (candidate.filename() != file.filename() && fs::exists(candidate, unknown) && !is_own_output(candidate)) {
        return candidate;
      }
    }
  }
  return {};
}

/// `with_names` lets rows that have only numbers take the file's names.
void apply(const Labels& labels, Dataset& dataset, bool with_names) {
  const std::vector<size_t> columns = dataset.add_metadata_headings(labels.metadata_headings);
  for (Item& item : dataset.items) item.metadata.resize(dataset.metadata_headings.size());
  for (const auto& [index, row] : labels.row_of_item) {
    Item& item = dataset.items[index];
    const Item& given = labels.rows[row];
    if (with_names && !given.path.empty() && item.path == std::to_string(index + 1)) item.path = given.path;
    if (labels.has_labels) item.label = given.label;
    if (!given.group.empty()) item.group = given.group;
    if (given.split != Split::none) item.split = given.split;
    for (size_t i = 0; i < columns.size(); ++i) item.metadata[columns[i]] = given.metadata[i];
  }
  if (std::ranges::count(dataset.sources, labels.file) == 0) dataset.sources.push_back(labels.file);
}

void note_unmatched(const Labels& labels, const Progress& progress) {
  if (labels.unmatched.empty()) return;
  progress.note(labels.file.filename().string(), " names ", with_commas(labels.unmatched.size()),
                " that the data lacks: ", some_of(labels.unmatched, 3));
}

/// Whether a label is the name of a folder such as images or part_2.
bool is_storage_name(const std::string& label) {
  const Names words = words_of(label);
  const auto is_storage = [](auto& word) { return is_storage_word(word); };
  if (words.size() > 1 && is_number(words.back()) && is_one_of(words.end()[-2], "part batch chunk")) return true;
  return std::ranges::any_of(words, is_storage) &&
         std::ranges::all_of(words, [&](auto& word) { return is_storage(word) || parse_number(word); });
}

/// The option that passes over the files of this name.
std::string exclusion_of(std::string_view file) {
  std::string option = "--exclude '^";
  for (const char c : name_of(file))
    option += std::string_view("\\^$*+?()[]{}|'").find(c) == std::string_view::npos ? c : '.';
  return option + "$'";
}

/// The lists of one name in a folder, such as train/metadata.jsonl and test/metadata.jsonl, which count as one.
struct OwnList {
  Names files;
  std::vector<Labels> parts;
  Names notes;
  std::vector<std::string> label_of;  ///< For each item.
  std::set<std::string> columns_found;

  int64_t labelled() const { return std::ssize(label_of) - std::ranges::count(label_of, ""); }

  /// Whether it labels every image, and with classes. Captions and credits do not repeat, and sizes, which may stand in
  /// a text file with no header, do not start from 0 or 1.
  bool is_complete() const {
    const std::set<std::string_view> classes(label_of.begin(), label_of.end());
    const bool are_sizes = files[0].ends_with(".txt") && std::ranges::all_of(classes, is_number) &&
                           !classes.contains("0") && !classes.contains("1");
    return !classes.contains("") && classes.size() <= std::max<size_t>(label_of.size() / 2, 2) && !are_sizes;
  }

  /// Whether its classes are the folders', perhaps under other names.
  bool mirrors(const Dataset& dataset) const {
    std::map<std::string_view, std::string_view> to_list;
    std::map<std::string_view, std::string_view> to_folder;
    for (int64_t i = 0; i < dataset.size(); ++i) {
      const std::string& folder = dataset.items[i].label;
      if (folder.empty() || to_list.try_emplace(folder, label_of[i]).first->second != label_of[i] ||
          to_folder.try_emplace(label_of[i], folder).first->second != folder) {
        return false;
      }
    }
    return true;
  }
};

/// The files that could be lists: text near the top of the folder, but not one for each image, and not dren's own.
Names candidate_lists(const Dataset& dataset, const Names& files, const fs::path& named) {
  std::map<std::string_view, Names> by_folder;
  for (const std::string& file : files) {
    if (std::ranges::count(file, '/') <= 2 && !name_of(file).starts_with('.') &&
        is_one_of(lower_case(fs::path(file).extension().string()), ".csv .tsv .txt .jsonl")) {
      by_folder[folder_of(file)].push_back(file);
    }
  }
  Names candidates;
  for (auto& [folder, inside] : by_folder) {
    if (inside.size() > 40) std::erase_if(inside, [](const std::string& file) { return file.ends_with(".txt"); });
    for (size_t i = 0; i < inside.size() && inside.size() <= 40; ++i) {
      const fs::path file = dataset.root / inside[i];
      std::error_code unknown;
      // A larger file is a table of features.
      const bool fits = fs::file_size(file, unknown) < 64'000'000 + 1000 * dataset.items.size();
      if (fits && !fs::equivalent(file, named, unknown)) candidates.push_back(inside[i]);
    }
  }
  return candidates;
}

/// A file that cannot be read is passed over, unless it seems to be about these images. It is then noted or, if the
/// folders give no classes in its place, refused.
void report_unreadable(const std::string& file, const InputError& error, Dataset& dataset, const Reading& reading) {
  std::string bytes;
  try {
    bytes = read_file(dataset.root / file);
  } catch (const InputError&) {
    return;
  }
  std::erase(bytes, '\0');  // Which leaves the plain letters of UTF-16.
  const auto is_mentioned = [&](const Item& item) {
    const std::string_view stem = stem_of(item.path);
    return bytes.find(parse_number(stem) ? name_of(item.path) : stem) != std::string::npos;
  };
  const bool first = is_mentioned(dataset.items.front());
  const bool last = is_mentioned(dataset.items.back());
  if (!first && !last) return;
  dataset.sources.push_back(dataset.root / file);
  const auto has_class = [](const Item& item) { return !item.label.empty() && !is_storage_name(item.label); };
  const bool is_needed = first && last && !file.ends_with(".txt") && reading.options.labels.empty() &&
                         !reading.options.model && std::ranges::none_of(dataset.items, has_class);
  require(!is_needed, error.what(), ". To do without this list, add ", exclusion_of(file));
  reading.progress.note("Not used: ", error.what());
}

std::map<std::string, OwnList> read_own_lists(Dataset& dataset, const Names& files, Reading& reading) {
  std::map<std::string, OwnList> lists;
  const Names candidates = candidate_lists(dataset, files, reading.options.labels);
  if (candidates.empty()) return lists;
  ImageFinder finder(dataset.root, dataset.items);
  for (const std::string& file : candidates) {
    Names notes;
    Reading quiet = reading;
    quiet.progress = {.on_note = [&](std::string_view note) { notes.emplace_back(note); }};
    finder.list_folder = folder_of(file);
    try {
      if (is_own_output(dataset.root / file)) continue;
      std::optional<Labels> labels = read_image_labels(dataset.root / file, dataset, finder, quiet, false);
      if (!labels) continue;
      // One that clashes with its namesake, as a copy in old/ would, is another list.
      std::string name(name_of(file));
      const Names& taken = lists[name].label_of;
      const auto is_taken = [&](const auto& entry) { return !taken.empty() && !taken[entry.first].empty(); };
      OwnList& list = lists[std::ranges::any_of(labels->row_of_item, is_taken) ? file + '/' : name];
      list.label_of.resize(dataset.size());
      for (const auto& [item, row] : labels->row_of_item) list.label_of[item] = labels->rows[row].label;
      if (list.files.empty()) list.notes = notes;
      list.files.push_back(file);
      list.columns_found = quiet.columns_found;
      dataset.sources.push_back(labels->file);
      list.parts.push_back(std::move(*labels));
    } catch (const InputError& error) {
      report_unreadable(file, error, dataset, reading);
    }
  }
  return lists;
}

void use_own_list(OwnList& list, Dataset& dataset, Reading& reading) {
  // Numbers that only stand for the folders' names would make the results harder to read.
  const bool keeps_names = std::ranges::all_of(list.label_of, is_number) && list.mirrors(dataset) &&
                           !is_storage_name(dataset.items[0].label) && reading.options.label_column.empty();
  reading.progress.note("Labels: ", some_of(list.files), ", which labels every image",
                        keeps_names ? " as its folder does" : "", "; ", exclusion_of(list.files[0]),
                        " does without it");
  for (const std::string& note : list.notes) reading.progress.note(note);
  reading.columns_found = list.columns_found;
  for (Labels& part : list.parts) {
    part.has_labels = !keeps_names;
    apply(part, dataset, false);
    note_unmatched(part, reading.progress);
  }
  if (!keeps_names && (dataset.layout == Layout::flat_folder || dataset.layout == Layout::class_folders)) {
    dataset.layout = Layout::image_list;
  }
}

}  // namespace

void apply_labels(Dataset& dataset, Reading& reading) {
  const fs::path& file = reading.options.labels;
  std::optional<Labels> labels;
  if (dataset.is_table()) {
    labels = read_row_labels(file, dataset, reading, true);
  } else {
    ImageFinder finder(dataset.root, dataset.items);
    labels = read_image_labels(file, dataset, finder, reading, true);
    if (!labels && reading.options.only_placed) {  // The file may be meant for another of the inputs.
      dataset.sources.push_back(file);
      return reading.progress.note(file.filename().string(), " names none of ", dataset.items[0].path,
                                   " and the images with it");
    }
    require(labels.has_value(), file.string(), ": no column names any of the images, such as ", dataset.items[0].path,
            "; paths are relative to the data's folder, and --path-column names their column");
  }
  const int64_t others = dataset.size() - std::ssize(labels->row_of_item);
  if (labels->has_labels && others > 0 && !dataset.is_table()) {
    // Beside real labels, the name of a folder such as images or part_2 is no class.
    std::set<std::string_view> classes;
    for (const Item& row : labels->rows) classes.insert(row.label);
    for (Item& item : dataset.items) {
      if (dataset.layout != Layout::image_list && !classes.contains(item.label) && is_storage_name(item.label))
        item.label.clear();
    }
  }
  apply(*labels, dataset, dataset.is_table());
  reading.progress.note("Labels: ", file.filename().string(),
                        others > 0 ? text(", for ", with_commas(dataset.size() - others), " of ",
                                          with_commas(dataset.size()), "; the others keep any class that they have")
                                   : "");
  note_unmatched(*labels, reading.progress);
  if (others > 0) naming_file(file, [&] { check_spelling(dataset.items); });
}

void apply_labels_beside(const fs::path& table, Dataset& dataset, Reading& reading) {
  for (int64_t row = 0; row < dataset.size(); ++row) dataset.items[row].path = std::to_string(row + 1);
  const fs::path file = labels_beside(table);
  const fs::path& named = reading.options.labels;
  if (named.empty() && file.empty()) {
    if (reading.options.only_placed) return;
    reading.progress.note("No labels beside ", table.filename().string(),
                          " (such as labels.csv); --labels names a file of them");
  } else if (named.empty()) {
    reading.progress.note("Labels: ", file.filename().string());
    apply(read_row_labels(file, dataset, reading, true), dataset, true);
  } else if (std::error_code unknown; !file.empty() && !fs::equivalent(file, named, unknown)) {
    // Labels that go by name, as the report saves them, amend those beside the table. Any others take their place.
    Sheet sheet = read_row_sheet(named, reading);
    if (std::ranges::none_of(sheet.columns, [](auto& column) { return role_of(column.heading) == Role::path; })) return;
    try {
      apply(read_row_labels(file, dataset, reading, false), dataset, true);
      reading.progress.note("Labels: ", file.filename().string());
    } catch (const InputError& error) {
      reading.progress.note("Not used: ", error.what());
    }
  }
}

void apply_own_list(Dataset& dataset, const Names& files, Reading& reading) {
  std::map<std::string, OwnList> lists = read_own_lists(dataset, files, reading);
  if (lists.empty()) return;
  std::vector<OwnList*> complete;
  Names names;
  for (auto& [name, list] : lists) {
    if (!list.is_complete()) continue;
    complete.push_back(&list);
    names.push_back(list.files[0]);
  }
  if (complete.size() == 1) return use_own_list(*complete[0], dataset, reading);
  if (!reading.options.labels.empty() || reading.options.only_placed) return;
  const bool agree = std::ranges::all_of(complete, [&](const OwnList* list) { return list->mirrors(dataset); });
  require(agree, dataset.root.string(), ": several lists label its images, ", some_of(names),
          "; choose one with --labels FILE");
  // Folders such as part_1 and part_2 would be learnt as classes.
  const bool in_parts = !reading.options.model && dataset.items.front().label != dataset.items.back().label &&
                        std::ranges::all_of(dataset.items, is_storage_name, &Item::label);
  for (const auto& [name, list] : lists) {
    const bool has_labels = list.parts[0].has_labels;
    const Names& headings = list.parts[0].metadata_headings;
    if (!has_labels && headings.empty()) continue;
    require(has_labels || !in_parts || std::ssize(list.parts[0].row_of_item) < dataset.size(),
            list.parts[0].file.string(), ": it lists every image, but no column is headed \"label\" (it has ",
            some_of(headings, 8), "); name the classes' with --label-column NAME, or do without the list by ",
            exclusion_of(list.files[0]));
    reading.progress.note("Not used: ", some_of(list.files, 3), ", which ",
                          has_labels ? text("labels ", with_commas(list.labelled()), " of the ",
                                            counted(dataset.size(), "image", "images"))
                                     : "has no column headed \"label\"",
                          "; to use it, add --labels FILE", has_labels ? "" : " and --label-column NAME");
  }
}

}  // namespace dren
