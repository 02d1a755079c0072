// Finding images on disk: all that lie below a folder, and the one that a list's cell stands for.

#include <dren/data/io/files.h>
#include <dren/data/layouts/layouts.h>
#include <dren/data/strings.h>

#include <sys/stat.h>

#include <algorithm>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// What operating systems, file servers and tools leave among people's files.
bool is_clutter(std::string_view name) {
  return name.starts_with('.') || name == "System Volume Information" ||
         is_one_of(lower_case(name),
                   "__macosx __pycache__ @eadir @recycle @recently-snapshot #recycle #snapshot ~snapshot $recycle.bin "
                   "lost+found");
}

/// Reads each folder once, however many links lead to it, and goes by names alone.
class Walk {
 public:
  /// A search is of a folder that the user did not name and that may be a home folder. So it passes over what it cannot
  /// read, and stops where nearly all that it finds is something else.
  Walk(fs::path root, const Reading& reading, bool is_search) : root_(std::move(root)), reading_(reading) {
    // A link to a folder above the root would bring in all that lies beside the data.
    std::error_code unknown;
    for (fs::path above = fs::canonical(root_, unknown); above.has_relative_path();) {
      above = above.parent_path();
      first_visit(above);
    }
    while (!folders_.empty()) {
      for (const std::string& folder : std::exchange(folders_, {})) {
        if (is_search && (files.size() + visited_.size() > 100'000 + 2 * images.size() || full())) return;
        reading.progress.step("Finding images", std::ssize(images), 0);
        const std::error_code failure = read_folder(folder);
        require(is_search || !failure, folder, folder.empty() ? "" : ": ", failure.message());
        if (!is_search) check_item_count(std::ssize(images));
      }
      // Links wait, so that a folder that is also there itself goes by its own name.
      if (folders_.empty()) std::swap(folders_, links_);
    }
  }

  std::vector<std::string> images;  ///< Broken ones too, so that the user hears of them.
  std::vector<std::string> files;   ///< Not named as images.
  std::vector<std::string> clutter;
  std::vector<std::string> excluded;

 private:
  bool full() const { return std::ssize(images) > item_limit; }

  bool first_visit(const fs::path& folder) {
    struct stat status{};
    return stat(folder.c_str(), &status) != 0 || visited_.emplace(status.st_dev, status.st_ino).second;
  }

  std::error_code read_folder(const std::string& folder) {
    std::error_code failure;
    if (!first_visit(root_ / folder)) {
      clutter.push_back(folder);
      return failure;
    }
    for (fs::directory_iterator entry(root_ / folder, failure), end; entry != end && !full();
         entry.increment(failure)) {
      const std::string_view name = name_of(entry->path().native());
      std::error_code unknown;
      const bool is_folder = entry->is_directory(unknown);
      std::string path = folder + std::string(name) + (is_folder ? "/" : "");
      if (is_clutter(name)) {
        clutter.push_back(std::move(path));
      } else if (is_folder) {
        (entry->is_symlink(unknown) ? links_ : folders_).insert(std::move(path));
      } else {
        (reading_.excludes(path) ? excluded : has_image_extension(name) ? images : files).push_back(std::move(path));
      }
    }
    return failure;
  }

  fs::path root_;
  const Reading& reading_;
  std::set<std::string> folders_ = {""};
  std::set<std::string> links_;
  std::set<std::pair<dev_t, ino_t>> visited_;
};

/// A path without its extension, backwards, so that the paths with one ending sort together. Case is dropped, since
/// lists are often made where the file system ignores it.
std::string ending_key(std::string_view path) {
  std::string key = std::string(folder_of(path)).append(stem_of(path));
  key = lower_case(composed(key).value_or(key));
  if (!key.starts_with('/')) key.insert(0, "/");
  return {key.rbegin(), key.rend()};
}

}  // namespace

bool has_image_extension(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         is_one_of(lower_case(name.substr(dot + 1)),
                   "jpg png jpeg jpe jfif bmp pbm pgm ppm pnm tif tiff webp gif heic heif avif jp2 jxl tga");
}

bool is_image_file(const fs::path& file) {
  try {
    std::error_code unknown;
    return fs::is_regular_file(file, unknown) &&
           (has_image_extension(file.native()) || looks_like_image(read_file(file, 256)));
  } catch (const InputError&) {
    return false;
  }
}

FolderContents scan_folder(const fs::path& root, const Reading& reading) {
  Walk walk = naming_file(root, [&] { return Walk(root, reading, false); });
  FolderContents contents{std::move(walk.images), std::move(walk.clutter)};
  for (std::string& file : walk.files) {
    (is_image_file(root / file) ? contents.images : contents.others).push_back(std::move(file));
  }
  naming_file(root, [&] { check_item_count(std::ssize(contents.images)); });
  for (auto* paths : {&contents.images, &contents.others, &walk.excluded}) std::ranges::sort(*paths);
  reading.note_excluded(walk.excluded);
  return contents;
}

void note_ignored(const std::vector<std::string>& others, const Progress& progress) {
  if (others.empty()) return;
  progress.note("Ignored ", counted(others.size(), "entry that is no image", "entries that are no images"), ": ",
                some_of(others, 4));
}

std::vector<std::string> find_images(const fs::path& folder, const Progress& progress) {
  const DatasetOptions options;
  FolderContents contents = scan_folder(folder, Reading(options, progress));
  note_ignored(contents.others, progress);
  return std::move(contents.images);
}

InputError ambiguous_image(std::string_view cell, const std::vector<std::string>& found) {
  return InputError(text('"', cell, "\" could be ", found[0], " or ", found[1],
                         "; write paths, or pass over the files that are not meant with --exclude REGEX"));
}

ImageFinder::ImageFinder(const fs::path& root, const Reading& reading) : root_(root / "."), search_(&reading) {}

ImageFinder::ImageFinder(const fs::path& root, const std::vector<Item>& items) : root_(root / ".") {
  for (const Item& item : items) images_.push_back(item.path);
  std::ranges::sort(images_);
  images_.erase(std::unique(images_.begin(), images_.end()), images_.end());
}

std::string ImageFinder::as_path(std::string_view cell) const {
  std::string path(cell);
  std::error_code unknown;
  if (path.find('\\') != std::string::npos && !fs::exists(root_ / path, unknown)) std::ranges::replace(path, '\\', '/');
  if (path.starts_with('/')) {
    const fs::path file = path;
    return (fs::proximate(file.parent_path(), root_, unknown) / file.filename()).lexically_normal();
  }
  while (path.starts_with("./")) path.erase(0, path.find_first_not_of('/', 1));
  return path;
}

/// The file `found`/`rest`, however the file system spells the accents in `rest`.
std::optional<std::string> ImageFinder::on_disk(const fs::path& found, std::string_view rest) {
  std::error_code unknown;
  if (fs::is_regular_file(root_ / found / rest, unknown)) return found / rest;
  if (std::ranges::none_of(rest, [](char c) { return (c & 0x80) != 0; })) return std::nullopt;
  const std::string_view name = rest.substr(0, rest.find('/'));
  rest.remove_prefix(std::min(name.size() + 1, rest.size()));
  if (name == "..") return on_disk(found / name, rest);
  const auto [names, is_new] = spellings_.try_emplace(found);
  if (is_new) {
    for (fs::directory_iterator entry(root_ / found, unknown), end; entry != end; entry.increment(unknown)) {
      const std::string spelling = entry->path().filename();
      names->second.emplace(composed(spelling).value_or(spelling), spelling);
    }
  }
  for (auto [at, end] = names->second.equal_range(composed(name).value_or("")); at != end; ++at) {
    if (rest.empty()) return found / at->second;
    if (auto file = on_disk(found / at->second, rest)) return file;
  }
  return std::nullopt;
}

std::vector<std::string> ImageFinder::ending_in(std::string_view cell) {
  if (!by_ending_) {
    if (search_ != nullptr) {
      images_ = Walk(root_, *search_, true).images;
      std::ranges::sort(images_);
      drop_versions(images_, {});
    }
    // Whole paths, since a list's may begin with the name of the folder that the list is in.
    const std::string root = fs::absolute(root_).lexically_normal() / "";
    by_ending_.emplace();
    for (size_t i = 0; i < images_.size(); ++i) by_ending_->emplace(ending_key(root + images_[i]), i);
  }
  const std::string key = ending_key(cell);
  const std::string extension = extension_of(cell);
  std::vector<std::string> found;
  for (auto at = by_ending_->lower_bound(key); at != by_ending_->end() && at->first.starts_with(key); ++at) {
    if (extension.empty() || extension == extension_of(images_[at->second])) found.push_back(images_[at->second]);
    if (found.size() == 2) break;
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> ImageFinder::find(std::string_view cell) {
  if (cell.empty() || cell.size() > 4096) return {};
  const std::string path = as_path(cell);
  for (const std::string& tried : {list_folder + path, path}) {
    if (search_ == nullptr && std::ranges::binary_search(images_, tried)) return {tried};
  }
  const std::optional<std::string> file = on_disk({}, path);
  if (file && (search_ != nullptr || std::ranges::binary_search(images_, *file))) return {*file};
  // An absolute path may lead to a known image through a link. Any other file that is there was left out on purpose.
  if (cell.starts_with('/')) return ending_in(cell);
  return file ? std::vector<std::string>() : ending_in(path);
}

}  // namespace dren
