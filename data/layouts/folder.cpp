// Reading labels, groups and splits from where the images lie.

#include <dren/data/io/files.h>
#include <dren/data/layouts/layouts.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// A folder of images, with what its path has told of them so far and the part that is still to be understood.
struct Entry {
  std::vector<std::string>* images;
  std::string_view rest;
  std::string label;
  std::string group;
  Split split = Split::none;

  /// The next in the path; empty when none is left.
  std::string_view folder() const {
    const size_t slash = rest.find('/');
    return rest.substr(0, slash == std::string_view::npos ? 0 : slash);
  }
  bool has_second_folder() const { return std::ranges::count(rest, '/') >= 2; }
  std::string_view take_folder() {
    const std::string_view name = folder();
    if (!name.empty()) rest.remove_prefix(name.size() + 1);
    return name;
  }
};

using Entries = std::vector<Entry>;

int64_t count_images(const Entries& entries) {
  int64_t count = 0;
  for (const Entry& entry : entries) count += std::ssize(*entry.images);
  return count;
}

/// The folder that holds every entry; empty if there is none.
std::string_view common_folder(const Entries& entries) {
  const std::string_view first = entries.front().folder();
  return std::ranges::all_of(entries, [&](const Entry& entry) { return entry.folder() == first; }) ? first : "";
}

/// What a folder's name says of a split.
struct SplitName {
  Split split = Split::none;
  /// The name with a star for the split's word, as "cars *" for cars_train. It is empty if the other words say nothing,
  /// as in test1 and train_set.
  std::string pattern;
};

SplitName split_of_folder(std::string_view name) {
  SplitName found;
  bool plain = true;
  for (const std::string& word : words_of(name)) {
    const Split split = split_named(word.ends_with("set") ? word.substr(0, word.size() - 3) : word);
    if (found.split == Split::none) found.split = split;
    found.pattern += split == Split::none ? word + ' ' : "* ";
    plain &= split != Split::none || is_storage_word(word) || parse_number(word) || is_one_of(word, "public private");
  }
  if (plain) found.pattern.clear();
  return found;
}

/// Goes down through folders that only wrap the data, as unpacked archives have.
void unwrap(Entries& entries, const Progress& progress) {
  while (!common_folder(entries).empty() && std::ranges::any_of(entries, &Entry::has_second_folder)) {
    progress.note("All images are in the folder ", entries.front().folder(), ", so the layout is read from there");
    for (Entry& entry : entries) entry.take_folder();
  }
}

/// Whether the next folders are splits and not classes, such as train, bullet_train and test_tube. The less the names
/// of a training folder and a held-out one agree, the more the rest of the layout must.
bool folders_are_splits(const Entries& entries) {
  std::map<std::string_view, bool> has_folders;
  bool numbered = false;  // Inner folders such as day1 are more likely groups than classes.
  for (const Entry& entry : entries) {
    has_folders[entry.folder()] |= entry.has_second_folder();
    numbered |= entry.rest.find_first_of("0123456789", entry.folder().size()) != std::string_view::npos;
  }
  std::set<std::string> train;
  std::set<std::string> held_out;
  bool nested = false;
  bool other = false;
  bool other_nested = false;
  for (const auto& [name, deep] : has_folders) {
    if (name.empty() || says_unlabelled(name)) continue;
    const auto [split, pattern] = split_of_folder(name);
    if (split != Split::none) (split == Split::train ? train : held_out).insert(pattern);
    nested |= split == Split::train && deep;
    other |= split == Split::none;
    other_nested |= split == Split::none && deep;
  }
  if (held_out.empty()) return train.contains("") && nested && !other;
  if (std::ranges::any_of(train, [&](auto& pattern) { return held_out.contains(pattern); })) return nested || !other;
  if (!nested) return false;
  if (train.contains("") || held_out.contains("")) return !numbered || !other_nested;
  return !numbered && !other_nested && train.begin()->starts_with('*') == held_out.begin()->starts_with('*');
}

/// Gives each entry its split, and drops those that have none.
void take_splits(Entries& entries, const Reading& reading) {
  std::map<std::string_view, Entries> by_folder;
  for (Entry& entry : entries) {
    const std::string_view folder = says_unlabelled(entry.folder()) ? entry.folder() : entry.take_folder();
    by_folder[folder].push_back(entry);
  }
  entries.clear();
  for (auto& [folder, inside] : by_folder) {
    const Split split = folder.empty() || says_unlabelled(folder) ? Split::train : split_of_folder(folder).split;
    if (split == Split::none && !reading.options.only_placed) {
      reading.progress.note("Ignored the folder ", folder,
                            ", which is not a split: ", counted(count_images(inside), "image", "images"));
      continue;
    }
    const std::string_view wrapper = says_unlabelled(folder) ? "" : common_folder(inside);
    for (Entry& entry : inside) {
      if (wrapper == folder || lower_case(wrapper) == "images") entry.take_folder();
      entry.split = split;
      entries.push_back(entry);
    }
  }
}

/// KTH-TIPS-2b keeps each material's physical samples in sample_a to sample_d, and each is one fold's test set.
void recognise_kth_tips(Dataset& dataset) {
  const auto sample_bit = [](const Item& item) {
    const bool named = item.group.size() == 8 && item.group >= "sample_a" && item.group <= "sample_d";
    return named ? 1U << (item.group.back() - 'a') : 0;
  };
  uint32_t samples = 0;
  for (const Item& item : dataset.items) {
    if (!item.label.empty() && sample_bit(item) == 0) return;
    samples |= sample_bit(item);
  }
  if (samples == 0) return;
  for (Item& item : dataset.items) item.test_folds = sample_bit(item);
  dataset.layout = Layout::kth_tips;
  dataset.official_folds = std::bit_width(samples);
}

/// Reads classes, groups and splits from the folders that the images are in.
Dataset read_layout(const fs::path& root, std::vector<std::string> images, const Reading& reading) {
  Dataset dataset{Layout::flat_folder, root};
  if (images.empty()) return dataset;
  std::map<std::string, std::vector<std::string>> folders;
  for (std::string& path : images) {
    std::vector<std::string>& inside = folders[std::string(folder_of(path))];
    inside.push_back(std::move(path));
  }
  Entries entries;
  for (auto& [path, inside] : folders) entries.push_back({&inside, path});

  unwrap(entries, reading.options.only_placed ? Progress() : reading.progress);
  bool split = folders_are_splits(entries);
  if (split) take_splits(entries, reading);
  for (Entry& entry : entries) {
    const std::string_view name = entry.take_folder();
    if (!says_unlabelled(name)) entry.label = reading.label_from(name);
    if (!entry.label.empty()) dataset.layout = Layout::class_folders;
  }
  if (!split && folders_are_splits(entries)) {  // class/train/image
    split = true;
    take_splits(entries, reading);
  }
  // One name everywhere, as in class/images/image, is no group.
  Entries labelled = entries;
  std::erase_if(labelled, [](const Entry& entry) { return entry.label.empty(); });
  if (common_folder(labelled.empty() ? entries : labelled).empty()) {
    for (Entry& entry : entries) entry.group = composed(entry.folder()).value_or(std::string(entry.folder()));
  }

  for (const Entry& entry : entries) {
    for (std::string& path : *entry.images) {
      dataset.items.push_back({std::move(path), entry.label, entry.group, entry.split});
    }
  }
  std::ranges::sort(dataset.items, {}, &Item::path);
  if (split) {
    dataset.layout = Layout::split_folders;
  } else {
    recognise_kth_tips(dataset);
  }
  return dataset;
}

/// The folder, empty or ending in a slash, that has images/ and labels/test1.txt, as DTD and MINC-2500 do.
std::optional<std::string> folder_with_folds(const FolderContents& contents) {
  constexpr std::string_view first_list = "labels/test1.txt";
  for (const std::string& file : contents.others) {
    if (!file.ends_with(first_list) || std::ranges::count(file, '/') > 2) continue;
    std::string folder = file.substr(0, file.size() - first_list.size());
    const auto image = std::ranges::lower_bound(contents.images, folder + "images/");
    if (image != contents.images.end() && image->starts_with(folder + "images/")) return folder;
  }
  return std::nullopt;
}

/// For each CLASS/FILE that the lists in labels/ name, a bit for each fold that tests on it.
std::map<std::string, uint32_t> read_fold_lists(Dataset& dataset, const Reading& reading) {
  const auto list = [&](std::string_view part, int fold) { return dataset.root / "labels" / text(part, fold, ".txt"); };
  std::map<std::string, uint32_t> test_folds;
  std::error_code unknown;
  for (int fold = 1; fold <= 32 && fs::exists(list("test", fold), unknown); ++fold) {
    dataset.official_folds = fold;
    for (const std::string_view part : {"train", "val", "validate", "test"}) {
      if (part.starts_with("val") && !fs::exists(list(part, fold), unknown)) continue;
      const fs::path& file = dataset.sources.emplace_back(list(part, fold));
      std::istringstream lines(read_text(file, reading.options.encoding));
      for (std::string line; std::getline(lines, line);) {
        std::ranges::replace(line, '\\', '/');
        std::string_view path = trimmed(line);
        for (const std::string_view start : {"./", "images/"})
          path.remove_prefix(path.starts_with(start) ? start.size() : 0);
        test_folds[std::string(path)] |= part == "test" ? 1U << (fold - 1) : 0;
        naming_file(file, [&] { check_item_count(std::ssize(test_folds)); });
      }
    }
  }
  test_folds.erase("");
  return test_folds;
}

/// Listed classes that are not there are passed over, so that a part of such a data set can be used.
Dataset read_folds(const fs::path& root, const std::string& folder, const FolderContents& contents, Reading& reading) {
  Dataset dataset{Layout::dtd, root / folder};
  const std::map<std::string, uint32_t> test_folds = read_fold_lists(dataset, reading);
  const auto class_of = [](const std::string& path) { return path.substr(0, path.find('/')); };
  const std::string start = folder + "images/";
  std::set<std::string> present;
  std::vector<std::string> unlisted;
  for (const std::string& image : contents.images) {
    const std::string path = image.starts_with(start) ? image.substr(start.size()) : "";
    present.insert(class_of(path));
    if (!test_folds.contains(path)) unlisted.push_back(image);
  }
  std::set<std::string> absent;
  for (const auto& [path, folds] : test_folds) {
    if (reading.excludes(start + path)) continue;
    if (present.contains(class_of(path))) {
      dataset.items.push_back(
          {.path = "images/" + path, .label = reading.label_from(class_of(path)), .test_folds = folds});
    } else {
      absent.insert(class_of(path));
    }
  }
  if (!absent.empty()) {
    reading.progress.note("Not in images/: ", counted(absent.size(), "listed class", "listed classes"));
  }
  if (!unlisted.empty()) {
    reading.progress.note("Ignored ", counted(unlisted.size(), "image", "images"),
                          " that no list in labels/ names: ", some_of(unlisted, 3));
  }
  return dataset;
}

}  // namespace

Dataset read_folder(const fs::path& folder, Reading& reading) {
  FolderContents contents = scan_folder(folder, reading);
  Dataset dataset;
  if (const std::optional<std::string> inner = folder_with_folds(contents); inner && !reading.options.only_placed) {
    dataset = read_folds(folder, *inner, contents, reading);
  } else {
    drop_versions(contents.images, reading.progress);
    dataset = read_layout(folder, std::move(contents.images), reading);
    if (dataset.size() > 0 && reading.options.label_by.empty()) apply_own_list(dataset, contents.others, reading);
  }
  std::erase_if(contents.others, [&](auto& file) { return std::ranges::count(dataset.sources, folder / file) > 0; });
  note_ignored(contents.others, reading.progress);
  return dataset;
}

}  // namespace dren
