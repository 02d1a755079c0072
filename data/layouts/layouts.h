#pragma once

// One reader for each thing that open_dataset() can be pointed at.

#include <dren/data/dataset.h>

namespace dren {

/// The images that lie directly in one folder.
struct ImageFolder {
  std::string path;   ///< From the root. It is empty or ends in a slash.
  std::string names;  ///< Each ends in a zero byte. A string for each would slow the refusal of millions.
  int64_t count = 0;

  void add(std::string_view name);
  /// From the root, in no order.
  std::vector<std::string> files() const;
};

/// The folders that hold images, in or below `root`.
std::vector<ImageFolder> scan_folders(const std::filesystem::path& root, const Progress& progress);

Dataset read_folder(const std::filesystem::path& folder, const Progress& progress);

/// A list of images or a table of features.
Dataset read_csv(const std::filesystem::path& file, const Progress& progress);

/// `labels` may be empty: they are then sought beside the file.
Dataset read_npy(const std::filesystem::path& file, const std::filesystem::path& labels, const Progress& progress);

/// Whether a name ends as images' names do, also those that dren cannot read.
bool has_image_extension(std::string_view name);

/// The split that a word in lower case stands for, such as "valid"; Split::none for any other.
Split split_named(std::string_view word);

/// These throw InputError, with the cause alone, past the limit.
void check_item_count(int64_t count);
void check_class_count(int64_t count);

}  // namespace dren
