// Samples that come as arrays, in an NPY file or in memory. Columns with no headings go by their numbers, from 1.

#include <dren/data/io/files.h>
#include <dren/data/layouts/sheet.h>
#include <dren/data/npy.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <cmath>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// Further axes of length one, as a pooling layer leaves them, do no harm.
void take_shape(const std::vector<int64_t>& shape, Dataset& dataset) {
  require(shape.size() >= 2 && std::all_of(shape.begin() + 2, shape.end(), [](int64_t extent) { return extent == 1; }),
          "a feature table has two axes, rows and columns, but this array has ", shape.size());
  require(shape[1] > 0, "the array has no columns");
  check_item_count(shape[0]);
  dataset.layout = Layout::feature_table;
  dataset.items.resize(shape[0]);
  dataset.columns = shape[1];
}

std::vector<float> numbers_in(const fs::path& file) {
  const std::string bytes = read_file(file);
  return naming_file(file, [&] { return NpyArray(bytes).numbers(); });
}

std::string column_name(const Dataset& dataset, int64_t column) {
  return dataset.headings.empty() ? std::to_string(column + 1) : dataset.headings[column];
}

std::string column_in_words(const Dataset& dataset, int64_t column) {
  return text("column ", column_name(dataset, column), dataset.headings.empty() ? " (counting from 1)" : "");
}

/// Records the columns that options name and the array has.
void find_named_columns(const Dataset& dataset, Reading& reading) {
  const DatasetOptions& options = reading.options;
  std::set<std::string> named(options.feature_columns.begin(), options.feature_columns.end());
  named.insert(options.ignore_columns.begin(), options.ignore_columns.end());
  for (int64_t column = 0; column < dataset.columns; ++column) {
    if (named.contains(column_name(dataset, column))) reading.columns_found.insert(column_name(dataset, column));
  }
}

/// Gives each item one of the `cells` as its label or group, as a list's column would.
void take_column(const std::vector<std::string>& cells, Role role, Dataset& dataset, const Reading& reading) {
  if (cells.empty()) return;
  const char* heading = role == Role::label ? "label" : "group";
  require(std::ssize(cells) == dataset.size(), "it has ", counted(dataset.size(), "sample", "samples"), ", but ",
          with_commas(std::ssize(cells)), ' ', heading, "s were given");
  Sheet sheet{{Column(heading)}};
  sheet.columns[0].role = role;
  for (const std::string& cell : cells) sheet.add_row({reading.label_from(trimmed(cell))}, sheet.rows() + 1);
  std::vector<Item> rows = read_items(sheet, reading, false);
  const auto field = role == Role::label ? &Item::label : &Item::group;
  for (int64_t row = 0; row < dataset.size(); ++row) dataset.items[row].*field = std::move(rows[row].*field);
}

}  // namespace

Dataset read_npy(const fs::path& file, Reading& reading) {
  Dataset dataset{.root = file.parent_path(), .sources = {file}};
  const std::string header = read_file(file, 1 << 16);
  naming_file(file, [&] { take_shape(NpyArray(header).shape(), dataset); });
  dataset.features = Tensor::from(numbers_in(file), {dataset.size(), dataset.columns});
  find_named_columns(dataset, reading);
  apply_labels_beside(file, dataset, reading);
  return dataset;
}

Dataset read_samples(Samples samples, Reading& reading) {
  Dataset dataset{.layout = Layout::image_list};
  if (!samples.csv.empty()) {
    dataset = parse_csv(to_utf8(std::move(samples.csv)), {}, reading);
  } else if (samples.table.defined()) {
    take_shape(samples.table.shape(), dataset);
    require(samples.headings.empty() || std::ssize(samples.headings) == dataset.columns, "it has ", dataset.columns,
            " columns and ", samples.headings.size(), " headings");
    dataset.features = samples.table.to(cpu()).viewed_as({dataset.size(), dataset.columns});
    dataset.headings = std::move(samples.headings);
    find_named_columns(dataset, reading);
  } else {
    check_item_count(std::ssize(samples.images));
    for (ImageFile& image : samples.images)
      dataset.items.push_back({.path = image.path, .in_memory = std::move(image.in_memory)});
  }
  take_column(samples.labels, Role::label, dataset, reading);
  take_column(samples.groups, Role::group, dataset, reading);
  return dataset;
}

void check_array_columns(Dataset& dataset, const Reading& reading) {
  const DatasetOptions& options = reading.options;
  const std::set<std::string> ignored(options.ignore_columns.begin(), options.ignore_columns.end());
  const std::set<std::string> features(options.feature_columns.begin(), options.feature_columns.end());
  const float* const values = dataset.features.data();
  std::vector<int32_t> kept;
  for (int32_t column = 0; column < dataset.columns; ++column) {
    const std::string name = column_name(dataset, column);
    if (ignored.contains(name)) continue;
    kept.push_back(column);
    if (options.model || features.contains(name)) continue;
    // A model may keep no headings for an array, so a column that was left out unasked would surprise `embed`. And in a
    // sorted array of one-hot features the last column rises from 0 to 1.
    const auto value = [&](int64_t row) { return values[row * dataset.columns + column]; };
    const bool counts = is_counter(value, dataset.size()) && (value(dataset.size() - 1) != 1 || value(0) != 0);
    require(!counts && !repeats_labels(value, dataset.items, true), column_in_words(dataset, column), " is ",
            counts ? "a counter" : "the label again", ", which would flatter the scores; --ignore-column ", name,
            " leaves it out, and --feature-column ", name, " keeps it");
  }
  require(!kept.empty(), "--ignore-column leaves no features");
  const int64_t width = std::ssize(kept);
  const Tensor table = width == dataset.columns ? dataset.features : Tensor::empty({dataset.size(), width});
  for (int64_t row = 0; row < dataset.size(); ++row) {
    for (int64_t at = 0; at < width; ++at) {
      const float value = values[row * dataset.columns + kept[at]];
      if (!std::isfinite(value)) {
        throw InputError(text("row ", row + 1, ", ", column_in_words(dataset, kept[at]),
                              " is not a finite float32 number (it is ", std::isnan(value) ? "NaN" : "infinite", ")"));
      }
      if (width < dataset.columns) table.data()[row * width + at] = value;
    }
  }
  std::erase_if(dataset.headings, [&](const std::string& heading) { return ignored.contains(heading); });
  dataset.features = table;
  dataset.columns = width;
}

}  // namespace dren
