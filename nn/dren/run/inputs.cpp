#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/engine/ops.h>
#include <dren/nn/dren/run/inputs.h>

#include <algorithm>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// Anything else is taken for an image, even if it is missing, so that --skip-bad applies to it.
bool is_data_set(const fs::path& path) {
  std::error_code unknown;
  return fs::is_directory(path, unknown) ||
         (is_one_of(lower_case(path.extension().string()), ".csv .tsv .txt .jsonl .npy") &&
          !looks_like_image(read_file(path, 64)));
}

/// Metadata is joined by its headings.
void append(Dataset& all, Dataset more) {
  const std::vector<size_t> columns = all.add_metadata_headings(more.metadata_headings);
  for (Item& item : more.items) {
    std::vector<std::string> cells(all.metadata_headings.size());
    for (size_t i = 0; i < columns.size(); ++i) cells[columns[i]] = std::move(item.metadata[i]);
    item.metadata = std::move(cells);
    all.items.push_back(std::move(item));
  }
  if (more.features.defined()) all.features = concatenate({all.features, more.features}, 0);
  all.sources.insert(all.sources.end(), more.sources.begin(), more.sources.end());
}

}  // namespace

Dataset gather_inputs(const std::vector<fs::path>& paths, DatasetOptions options, const Progress& progress) {
  options.only_placed = true;
  Dataset all;
  for (auto path = paths.begin(); path != paths.end();) {
    const auto images_end = std::find_if(path, paths.end(), is_data_set);
    const bool is_first = path == paths.begin();
    const std::string name = *path;
    Dataset more = images_end == path ? open_dataset(*path++, options, progress)
                                      : open_images({std::exchange(path, images_end), images_end}, options, progress);
    for (int64_t i = 0; i < more.size() && !more.is_table(); ++i) more.items[i].path = more.file(i);
    more.root.clear();
    if (is_first) {
      all = std::move(more);
      continue;
    }
    require(more.columns == all.columns, name,
            ": images and tables, or tables of two widths, cannot be placed together");
    append(all, std::move(more));
  }
  require(all.size() > 0, "--exclude leaves nothing");
  for (Item& item : all.items) item.metadata.resize(all.metadata_headings.size());
  return all;
}

}  // namespace dren
