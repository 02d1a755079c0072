#pragma once

// One reader for each thing that open_dataset() can be pointed at, and what they share.

#include <dren/data/dataset.h>
#include <dren/data/strings.h>

#include <functional>
#include <map>
#include <set>

namespace dren {

/// Gives what a regular expression captures, or else matches, in a file's name or path; nothing if it does not match.
using PathPattern = std::function<std::optional<std::string>(const std::string& path)>;

/// `option` is for the message if `expression` is malformed.
PathPattern path_pattern(std::string_view option, const std::string& expression);

/// The state of one call of open_dataset().
struct Reading {
  Reading(const DatasetOptions& given, Progress reports);

  /// Whether --exclude passes over a path.
  bool excludes(const std::string& path) const;
  void note_excluded(const std::vector<std::string>& paths) const;
  /// A name from the file system as a label: composed, and converted by --encoding if it is not UTF-8.
  std::string label_from(std::string_view name) const;

  const DatasetOptions& options;
  Progress progress;
  std::vector<PathPattern> exclude;
  std::set<std::string> columns_found;  ///< Those that options name, and that a file read so far has.
};

/// The contents of a folder at any depth, as sorted relative paths.
struct FolderContents {
  std::vector<std::string> images;
  std::vector<std::string> others;
};

FolderContents scan_folder(const std::filesystem::path& root, const Reading& reading);

/// Notes the entries of a folder that played no part.
void note_ignored(const std::vector<std::string>& others, const Progress& progress);

/// Removes masks and other versions of the same pictures from sorted paths, with a note.
void drop_versions(std::vector<std::string>& images, const Progress& progress);

/// Finds the images that the cells of a list stand for. All results are relative to the root.
class ImageFinder {
 public:
  /// It searches below `root`, once, and only if a cell is not a file's path.
  ImageFinder(const std::filesystem::path& root, const Reading& reading);
  /// It knows these images and no others.
  ImageFinder(const std::filesystem::path& root, const std::vector<Item>& items);

  /// The cell as a path from the root, with forward slashes.
  std::string as_path(std::string_view cell) const;
  /// The image at that path, or else those whose path ends as the cell does, with or without the extension. It stops at
  /// two, which is enough to show that a cell is ambiguous.
  std::vector<std::string> find(std::string_view cell);

  /// A folder from the root, ending in a slash, from which paths are tried too: that of a list inside the data.
  std::string list_folder;

 private:
  std::optional<std::string> on_disk(const std::filesystem::path& found, std::string_view rest);
  std::vector<std::string> ending_in(std::string_view cell);

  std::filesystem::path root_;
  const Reading* search_ = nullptr;
  std::vector<std::string> images_;  ///< Sorted.
  std::optional<std::multimap<std::string, size_t>> by_ending_;
  std::map<std::filesystem::path, std::multimap<std::string, std::string>> spellings_;  ///< Of the names in a folder.
};

/// The refusal of a cell for which ImageFinder has found two images.
InputError ambiguous_image(std::string_view cell, const std::vector<std::string>& found);

Dataset read_folder(const std::filesystem::path& folder, Reading& reading);

/// A list of images or a table of features.
Dataset read_csv(const std::filesystem::path& file, Reading& reading);
/// The same from its text, with paths relative to `root`. Errors give the cause alone.
Dataset parse_csv(std::string utf8, const std::filesystem::path& root, Reading& reading);

/// Errors give the cause alone.
Dataset read_samples(Samples samples, Reading& reading);

/// A table of features, with the labels of the file beside it.
Dataset read_npy(const std::filesystem::path& file, Reading& reading);

/// Gives the items that the file of --labels names their labels, and any groups, splits and metadata.
void apply_labels(Dataset& dataset, Reading& reading);

/// Does the same with the file that lies beside an .npy table under a usual name, if there is one.
void apply_labels_beside(const std::filesystem::path& table, Dataset& dataset, Reading& reading);

/// Does the same with a list among a folder's `files`, if one labels all its images. Other lists are noted.
void apply_own_list(Dataset& dataset, const std::vector<std::string>& files, Reading& reading);

/// Refuses a counter or the labels among the columns of an array, and drops those of --ignore-column.
void check_array_columns(Dataset& dataset, const Reading& reading);

/// Whether a name ends as images' names do, also those that dren cannot read.
bool has_image_extension(std::string_view name);

/// Whether a file is named as an image or begins as one.
bool is_image_file(const std::filesystem::path& file);

/// Whether a word in lower case says how files are stored and not what they show, as "images" and "part" do.
bool is_storage_word(std::string_view word);

/// The split that a word in lower case stands for, such as "valid"; Split::none for any other.
Split split_named(std::string_view word);

/// Whether a folder or a column is called "unlabelled".
bool says_unlabelled(std::string_view name);

/// These throw InputError, with the cause alone, past the limit.
void check_item_count(int64_t count);
void check_class_count(int64_t count);

/// The parts of a path: "a/b/c.png" has the folder "a/b/", the name "c.png" and the stem "c".
inline std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }
inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }
inline std::string_view stem_of(std::string_view path) {
  const std::string_view name = name_of(path);
  return has_image_extension(name) ? name.substr(0, name.rfind('.')) : name;
}
inline std::string extension_of(std::string_view path) {
  return lower_case(name_of(path).substr(stem_of(path).size()));
}

}  // namespace dren
