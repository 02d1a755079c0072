#include <dren/data/dataset.h>
#include <dren/data/hash.h>
#include <dren/data/io/files.h>
#include <dren/data/layouts/layouts.h>
#include <dren/data/npy.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <map>
#include <regex>

namespace dren {
namespace {

namespace fs = std::filesystem;

std::string_view layout_name(Layout layout) {
  switch (layout) {
    case Layout::flat_folder: return "a flat folder";
    case Layout::class_folders: return "class folders";
    case Layout::split_folders: return "train, val and test folders";
    case Layout::kth_tips: return "KTH-TIPS-2b (class/sample/image)";
    case Layout::dtd: return "DTD (images/ and labels/)";
    case Layout::image_list: return "a list of images";
    case Layout::feature_table: return "a feature table";
  }
  return {};
}

Dataset read_any(const fs::path& path, const DatasetOptions& options, const Progress& progress) {
  std::error_code unknown;
  const bool is_folder = fs::is_directory(path, unknown);
  if (!is_folder && looks_like_npy(read_file(path, 8))) return read_npy(path, options.labels, progress);
  require(options.labels.empty(), "--labels: only an .npy table takes its labels from another file");
  return is_folder ? read_folder(path, progress) : read_csv(path, progress);
}

/// Gives a table's rows what images have by nature: a name, and a content by which copies are found.
void identify_rows(Dataset& dataset) {
  for (int64_t row = 0; row < dataset.size(); ++row) {
    Item& item = dataset.items[row];
    if (item.path.empty()) item.path = std::to_string(row + 1);
    item.summary.content =
        content_hash(bytes_of(std::span(dataset.features).subspan(row * dataset.columns, dataset.columns)));
  }
}

std::regex compile(const std::string& pattern) {
  try {
    return std::regex(pattern);
  } catch (const std::regex_error& error) {
    throw InputError(text("--group-by ", pattern, ": not a regular expression (", error.what(), ")"));
  }
}

/// A pattern without a slash is tried on the file's name first, so that ^ means the start of the name.
void group_by(const std::string& pattern, std::vector<Item>& items, const Progress& progress) {
  const std::regex expression = compile(pattern);
  const bool on_names = pattern.find('/') == std::string::npos;
  std::vector<std::string> unmatched;
  for (Item& item : items) {
    const std::string name = item.path.substr(item.path.rfind('/') + 1);
    std::smatch match;
    if ((on_names && std::regex_search(name, match, expression)) || std::regex_search(item.path, match, expression)) {
      item.group = match[match.size() > 1 && match[1].matched ? 1 : 0];
    }
    if (match.empty() || item.group.empty()) unmatched.push_back(item.path);
  }
  require(unmatched.size() < items.size(), "--group-by ", pattern, ": it matches no path, such as ", items[0].path);
  if (!unmatched.empty()) progress.note("--group-by does not match ", some_of(unmatched, 3));
}

void describe(const Dataset& dataset, const Progress& progress) {
  std::map<std::string_view, int64_t> counts;
  int64_t unlabelled = 0;
  for (const Item& item : dataset.items) {
    ++(item.label.empty() ? unlabelled : counts[item.label]);
  }
  check_class_count(std::ssize(counts));
  std::vector<std::string> classes;
  classes.reserve(counts.size());
  for (const auto& [name, count] : counts) classes.push_back(text(name, " (", with_commas(count), ")"));
  std::ranges::sort(classes, naturally_before);

  const std::string items = dataset.is_table() ? text(counted(dataset.size(), "row", "rows"), " of ",
                                                      counted(dataset.columns, "column", "columns"))
                                               : counted(dataset.size(), "image", "images");
  progress.note("Layout: ", layout_name(dataset.layout), "; ", items, ", ",
                classes.empty() ? "no labels" : counted(classes.size(), "class", "classes"),
                unlabelled > 0 && !classes.empty() ? text(", ", with_commas(unlabelled), " unlabelled") : "");
  if (!classes.empty()) progress.note("Classes: ", some_of(classes, 50));
}

}  // namespace

std::string_view split_name(Split split) {
  return split == Split::train ? "train" : split == Split::validation ? "val" : split == Split::test ? "test" : "";
}

Split split_named(std::string_view word) {
  if (word == "train" || word == "training") return Split::train;
  if (word == "val" || word == "valid" || word == "validation" || word == "dev") return Split::validation;
  return word == "test" || word == "testing" ? Split::test : Split::none;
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

Dataset open_dataset(const fs::path& path, const DatasetOptions& options, const Progress& progress) {
  Dataset dataset = read_any(path, options, progress);
  dataset.name = fs::weakly_canonical(fs::absolute(path)).filename();
  naming_file(path, [&] {
    require(dataset.size() > 0, "it holds no ", dataset.is_table() ? "rows" : "images",
            dataset.layout == Layout::flat_folder ? "; for a list or a table, name the file itself" : "");
    describe(dataset, progress);
  });
  if (dataset.is_table()) identify_rows(dataset);
  if (!options.group_by.empty()) group_by(options.group_by, dataset.items, progress);
  return dataset;
}

}  // namespace dren
