#include <dren/data/io/files.h>
#include <dren/data/strings.h>
#include <dren/nn/dren/run/inputs.h>

namespace dren {
namespace {

bool is_list_or_table(const std::filesystem::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return (extension == ".csv" || extension == ".tsv" || extension == ".txt" || extension == ".npy") &&
         !looks_like_image(read_file(file, 64));
}

Dataset samples_at(const std::filesystem::path& path, const Progress& progress) {
  Dataset data;
  if (std::filesystem::is_directory(path)) {
    for (const std::string& image : find_images(path, progress)) {
      const size_t slash = image.find('/');
      data.items.push_back({.path = path / image, .label = slash == std::string::npos ? "" : image.substr(0, slash)});
    }
    require(data.size() > 0, path.string(), ": there are no images in it");
  } else if (is_list_or_table(path)) {
    data = open_dataset(path);
    for (int64_t i = 0; i < data.size() && !data.is_table(); ++i) data.items[i].path = data.file(i);
  } else {
    data.items.push_back({.path = path});
  }
  data.root.clear();
  return data;
}

}  // namespace

Dataset gather_inputs(const std::vector<std::filesystem::path>& paths, const Progress& progress) {
  Dataset all;
  for (const std::filesystem::path& path : paths) {
    Dataset more = samples_at(path, progress);
    if (all.items.empty()) {
      all = std::move(more);
      continue;
    }
    require(more.columns == all.columns, path.string(),
            ": images and tables, or tables of two widths, cannot be placed together");
    all.items.insert(all.items.end(), more.items.begin(), more.items.end());
    all.sources.insert(all.sources.end(), more.sources.begin(), more.sources.end());
    all.features.insert(all.features.end(), more.features.begin(), more.features.end());
  }
  return all;
}

}  // namespace dren
