// Feature tables in NPY files, whose columns go by their numbers, from 1.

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
  dataset.items.resize(shape[0]);
  dataset.columns = shape[1];
}

std::vector<float> numbers_in(const fs::path& file) {
  const std::string bytes = read_file(file);
  return naming_file(file, [&] { return NpyArray(bytes).numbers(); });
}

bool is_among(int64_t column, const std::vector<std::string>& names) {
  return std::ranges::count(names, std::to_string(column + 1)) > 0;
}

}  // namespace

Dataset read_npy(const fs::path& file, Reading& reading) {
  Dataset dataset{.layout = Layout::feature_table, .root = file.parent_path(), .sources = {file}};
  const std::string header = read_file(file, 1 << 16);
  naming_file(file, [&] { take_shape(NpyArray(header).shape(), dataset); });
  dataset.features = Tensor::from(numbers_in(file), {dataset.size(), dataset.columns});
  for (const auto* names : {&reading.options.feature_columns, &reading.options.ignore_columns}) {
    for (const std::string& name : *names) {
      const double number = parse_number(name).value_or(0);
      if (number >= 1 && number <= dataset.columns) reading.columns_found.insert(name);
    }
  }
  apply_labels_beside(file, dataset, reading);
  return dataset;
}

void check_npy_columns(Dataset& dataset, const Reading& reading) {
  const DatasetOptions& options = reading.options;
  const float* const values = dataset.features.data();
  std::vector<int64_t> kept;
  for (int64_t column = 0; column < dataset.columns; ++column) {
    if (is_among(column, options.ignore_columns)) continue;
    kept.push_back(column);
    if (options.model || is_among(column, options.feature_columns)) continue;
    // A model keeps no headings for an array, so a column that was left out unasked would surprise `embed`. And in a
    // sorted array of one-hot features the last column rises from 0 to 1.
    const auto value = [&](int64_t row) { return values[row * dataset.columns + column]; };
    const bool counts = is_counter(value, dataset.size()) && (value(dataset.size() - 1) != 1 || value(0) != 0);
    require(!counts && !repeats_labels(value, dataset.items, true), "column ", column + 1, " (counting from 1) is ",
            counts ? "a counter" : "the label again", ", which would flatter the scores; --ignore-column ", column + 1,
            " leaves it out, and --feature-column ", column + 1, " keeps it");
  }
  require(!kept.empty(), "--ignore-column leaves no features");
  const int64_t width = std::ssize(kept);
  const Tensor table = width == dataset.columns ? dataset.features : Tensor::empty({dataset.size(), width});
  float* next = table.data();
  for (int64_t row = 0; row < dataset.size(); ++row) {
    for (const int64_t column : kept) {
      const float value = *next++ = values[row * dataset.columns + column];
      require(std::isfinite(value), "row ", row + 1, ", column ", column + 1,
              " (counting from 1) is not a finite float32 number");
    }
  }
  dataset.features = table;
  dataset.columns = width;
}

}  // namespace dren
