// Reading labels, groups and splits from where the images lie.

#include <dren/data/io/files.h>
#include <dren/data/layouts/layouts.h>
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
  const ImageFolder* images;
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
  for (const Entry& entry : entries) count += entry.images->count;
  return count;
}

/// The folder that holds every entry; empty if there is none.
std::string_view common_folder(const Entries& entries) {
  const std::string_view first = entries.front().folder();
  return std::ranges::all_of(entries, [&](const Entry& entry) { return entry.folder() == first; }) ? first : "";
}

/// The split in a name such as "Train", "test_set" or "seg_train".
Split split_of_folder(std::string_view name) {
  std::string words = lower_case(name);
  std::ranges::replace_if(words, [](char c) { return c == '_' || c == '-'; }, ' ');
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    if (const Split split = split_named(word); split != Split::none) return split;
  }
  return Split::none;
}

bool says_unlabelled(std::string_view folder) {
  const std::string name = lower_case(folder);
  return name == "unlabelled" || name == "unlabeled";
}

/// Goes down through folders that only wrap the data, as unpacked archives have.
void unwrap(Entries& entries, const Progress& progress) {
  while (!common_folder(entries).empty() && std::ranges::any_of(entries, &Entry::has_second_folder)) {
    progress.note("All images are in the folder ", entries.front().folder(), ", so the layout is read from there");
    for (Entry& entry : entries) entry.take_folder();
  }
}

/// Whether the next folders are splits. "train" and "test" could be classes too, so other folders may stand beside them
/// only where the training folder itself has folders.
bool folders_are_splits(const Entries& entries) {
  std::map<std::string_view, bool> has_folders;
  for (const Entry& entry : entries) has_folders[entry.folder()] |= entry.has_second_folder();
  has_folders.erase("");
  bool train = false;
  bool nested = false;
  bool held_out = false;
  bool other = false;
  for (const auto& [name, deep] : has_folders) {
    const Split split = split_of_folder(name);
    train |= split == Split::train;
    nested |= split == Split::train && deep;
    held_out |= split == Split::validation || split == Split::test;
    other |= split == Split::none && !says_unlabelled(name);
  }
  return train && (held_out ? nested || !other : nested && !other);
}

/// Gives each entry its split, and drops those that have none.
void take_splits(Entries& entries, const Progress& progress) {
  std::map<std::string_view, Entries> by_folder;
  for (Entry& entry : entries) {
    const std::string_view folder = says_unlabelled(entry.folder()) ? entry.folder() : entry.take_folder();
    by_folder[folder].push_back(entry);
  }
  entries.clear();
  for (auto& [folder, inside] : by_folder) {
    const Split split = folder.empty() || says_unlabelled(folder) ? Split::train : split_of_folder(folder);
    if (split == Split::none) {
      progress.note("Ignored the folder ", folder,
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

/// An item for each image, in the order of their paths. The classes are counted first, since that is far quicker.
std::vector<Item> items_of(const Entries& entries) {
  std::set<std::string_view> classes;
  for (const Entry& entry : entries) classes.insert(entry.label);
  classes.erase("");
  check_class_count(std::ssize(classes));

  std::vector<Item> items;
  items.reserve(count_images(entries));
  for (const Entry& entry : entries) {
    for (std::string& path : entry.images->files())
      items.push_back({std::move(path), entry.label, entry.group, entry.split});
  }
  std::ranges::sort(items, {}, &Item::path);
  return items;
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

fs::path dtd_list(const fs::path& folder, std::string_view part, int fold) {
  return folder / "labels" / text(part, fold, ".txt");
}

bool is_dtd(const fs::path& folder) {
  std::error_code unknown;
  return fs::is_directory(folder / "images", unknown) && fs::exists(dtd_list(folder, "test", 1), unknown);
}

/// DTD's lists name images/CLASS/FILE for each of its ten splits. Classes that are not there are passed over.
Dataset read_dtd(const fs::path& folder, const Progress& progress) {
  Dataset dataset{Layout::dtd, folder};
  std::map<std::string, uint32_t> test_folds;
  std::error_code unknown;
  for (int fold = 1; fold <= 32 && fs::exists(dtd_list(folder, "test", fold), unknown); ++fold) {
    dataset.official_folds = fold;
    for (const std::string_view part : {"train", "val", "test"}) {
      std::istringstream lines(to_utf8(read_file(dtd_list(folder, part, fold))));
      for (std::string line; std::getline(lines, line);) {
        test_folds[std::string(trimmed(line))] |= part == "test" ? 1U << (fold - 1) : 0;
        naming_file(folder, [&] { check_item_count(std::ssize(test_folds)); });
      }
    }
  }
  test_folds.erase("");

  std::set<std::string> absent;
  std::set<std::string> present;
  int64_t unlisted = 0;
  const auto class_of = [](const std::string& path) { return path.substr(0, path.find('/')); };
  for (const std::string& path : find_images(folder / "images", progress)) {
    present.insert(class_of(path));
    unlisted += test_folds.contains(path) ? 0 : 1;
  }
  for (const auto& [path, folds] : test_folds) {
    if (present.contains(class_of(path))) {
      dataset.items.push_back({.path = "images/" + path, .label = class_of(path), .test_folds = folds});
    } else {
      absent.insert(class_of(path));
    }
  }
  if (!absent.empty()) progress.note("Not in images/: ", counted(absent.size(), "listed class", "listed classes"));
  if (unlisted > 0) progress.note("Ignored ", counted(unlisted, "image", "images"), " that no list names");
  return dataset;
}

}  // namespace

Dataset read_folder(const fs::path& folder, const Progress& progress) {
  for (const fs::path& place : {folder, folder / "dtd"}) {
    if (is_dtd(place)) return read_dtd(place, progress);
  }
  Dataset dataset{Layout::flat_folder, folder};
  const std::vector<ImageFolder> folders = scan_folders(folder, progress);
  if (folders.empty()) return dataset;
  Entries entries;
  for (const ImageFolder& images : folders) entries.push_back({&images, images.path});

  unwrap(entries, progress);
  bool split = folders_are_splits(entries);
  if (split) take_splits(entries, progress);
  for (Entry& entry : entries) {
    const std::string_view name = entry.take_folder();
    if (!says_unlabelled(name)) entry.label = to_utf8(std::string(name));
    if (!entry.label.empty()) dataset.layout = Layout::class_folders;
  }
  if (!split && folders_are_splits(entries)) {  // class/train/image
    split = true;
    take_splits(entries, progress);
  }
  // One name everywhere, as in class/images/image, is no group.
  if (common_folder(entries).empty()) {
    for (Entry& entry : entries) entry.group = entry.folder();
  }

  dataset.items = naming_file(folder, [&] { return items_of(entries); });
  if (split) {
    dataset.layout = Layout::split_folders;
  } else {
    recognise_kth_tips(dataset);
  }
  return dataset;
}

}  // namespace dren
