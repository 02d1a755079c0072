#pragma once

// What a user points dren at: a folder, a list of images or a table of features.

#include <dren/data/image.h>
#include <dren/data/io/sha256.h>
#include <dren/engine/progress.h>
#include <dren/engine/tensor.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace dren {

/// The most images, and the most classes, in one data set.
constexpr int64_t item_limit = 2'000'000;
constexpr int64_t class_limit = 5'000;

enum class Split : uint8_t { none, train, validation, test };

/// "train", "val" or "test", as lists spell them.
std::string_view split_name(Split split);

/// The state that a file was found in.
struct FileVersion {
  Digest digest = {};  ///< Of its bytes. Zero if it could not be read.
  uint64_t stamp = 0;  ///< A hash of its file_stamp(), or 0. While that stays, so do the bytes.
};

/// One image, or one row of a feature table.
struct Item {
  std::string path;           ///< Relative to the data set's root. For a table's row: its name, or else its number.
  std::string label;          ///< Empty if it has none.
  std::string group;          ///< Items of one group stay on one side of a split. Empty if it has none.
  Split split = Split::none;  ///< The side that the user gave it. The one that it ends up on is in a Partition.
  uint32_t test_folds = 0;    ///< Bit f - 1 is set if the data set's official fold f tests on it.

  FileVersion version;   ///< Of the image's file. Set by open_job().
  ImageSummary summary;  ///< Set once it is decoded. A table's rows to train on or score have their `content` at once.

  /// The user's other cells, as text: one for each of the data set's `metadata_headings`.
  std::vector<std::string> metadata;
  std::function<std::string()> in_memory;  ///< See ImageFile.
};

enum class Layout { flat_folder, class_folders, split_folders, kth_tips, dtd, image_list, feature_table };

struct Dataset {
  Layout layout = Layout::flat_folder;
  std::filesystem::path root;
  std::vector<Item> items;  ///< A folder's are sorted by path; a list keeps its order.
  int official_folds = 0;   ///< 4 for KTH-TIPS-2b and 10 for DTD.
  std::string name;         ///< Of the folder or file, without its path.

  int64_t columns = 0;  ///< A table's width; 0 for images.
  Tensor features;      ///< A table's values, items x columns, all finite. Copies of the data set share them.
  std::vector<std::string> headings;  ///< Of a table's feature columns. An .npy table has none.

  std::vector<std::string> metadata_headings;  ///< Of the user's other columns, whose cells are in each Item.
  std::vector<std::filesystem::path> sources;  ///< The lists, tables and label files that were read, named or found.

  int64_t size() const { return std::ssize(items); }
  bool is_table() const { return layout == Layout::feature_table; }
  std::filesystem::path file(int64_t item) const { return root / items[item].path; }
  ImageFile image(int64_t item) const { return {file(item), items[item].in_memory}; }
  /// Drops all items but those at the rising `positions`, with their rows if it is a table.
  void keep(const std::vector<int32_t>& positions);
  /// The place of each of `names` among the metadata headings, to which any new ones are added.
  std::vector<size_t> add_metadata_headings(const std::vector<std::string>& names);
  /// The values of --fold run from 1 to this.
  int folds() const { return official_folds > 0 ? official_folds : 5; }
};

/// What a trained model takes.
struct ModelInput {
  int64_t columns = 0;  ///< Its table's width; 0 for images.
  std::vector<std::string>
      headings;  ///< Empty if it knows only the width: it learnt an .npy table, or is of version 1.

  bool operator==(const ModelInput&) const = default;
};

/// Each member but the last two is the command-line option of its name, and overrules what dren would guess.
struct DatasetOptions {
  /// A regular expression whose first capture, or else whole match, in a file's name or path is its group.
  std::string group_by;
  /// A file of labels, which replace those of the images or rows that it names.
  std::filesystem::path labels;
  std::string label_by;              ///< As `group_by`, for labels.
  std::vector<std::string> exclude;  ///< Regular expressions for the files or rows to pass over.
  std::string encoding;              ///< Of a list or table that is not UTF-8, as iconv names it.

  std::string path_column;
  std::string label_column;
  std::string group_column;
  std::vector<std::string> feature_columns;
  std::vector<std::string> ignore_columns;

  /// Set where the data is for a trained model, which then decides between a list and a table, and picks the columns.
  std::optional<ModelInput> model;
  /// The samples are only to be placed on a map, so every folder counts whatever the layout, and labels do not matter.
  bool only_placed = false;

  bool operator==(const DatasetOptions&) const = default;
};

/// Recognises the layout, and notes it with the classes and their counts. It decodes no image.
Dataset open_dataset(const std::filesystem::path& path, const DatasetOptions& options = {},
                     const Progress& progress = {});

/// Data that a program holds in memory: a table, images, or the text of a CSV file.
struct Samples {
  Tensor table;                       ///< A row for each sample.
  std::vector<std::string> headings;  ///< Of the table's columns, if they have any.
  std::vector<ImageFile> images;      ///< Those with no path go by their numbers, from 1.
  std::string csv;                    ///< Its paths are relative to the working folder.
  /// None, or one for each sample. They are read as a list's cells are, so "" and "nan" are no label.
  std::vector<std::string> labels, groups;
};

/// With the same checks and options as for a file.
Dataset open_samples(Samples samples, const DatasetOptions& options = {}, const Progress& progress = {});

/// Image files as a data set, with the labels and groups that the options give them. It opens none of them.
Dataset open_images(const std::vector<std::filesystem::path>& files, const DatasetOptions& options = {},
                    const Progress& progress = {});

/// Every image in or below a folder, whatever the layout, as sorted relative paths.
std::vector<std::string> find_images(const std::filesystem::path& folder, const Progress& progress = {});

/// Removes the elements at the rising `positions`.
template <class Element>
void erase_at(std::vector<Element>& elements, const std::vector<int64_t>& positions) {
  std::vector<Element> kept;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (!std::ranges::binary_search(positions, i)) kept.push_back(std::move(elements[i]));
  }
  elements = std::move(kept);
}

}  // namespace dren
