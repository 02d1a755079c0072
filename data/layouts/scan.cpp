// Finding the images below a folder.

#include <dren/data/io/files.h>
#include <dren/data/layouts/layouts.h>
#include <dren/data/strings.h>
#include <dren/engine/parallel.h>

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <set>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// What operating systems and tools leave among people's files.
bool is_clutter(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"});
  return name.starts_with('.') || std::ranges::find(names, name) != names.end();
}

bool is_image(const fs::path& file) {
  try {
    std::error_code unknown;
    return fs::is_regular_file(file, unknown) && looks_like_image(read_file(file, 256));
  } catch (const InputError&) {
    return false;
  }
}

/// What one folder holds. All but the images are paths from the root.
struct Listing {
  ImageFolder images;
  std::vector<std::string> folders;
  std::vector<std::string> linked_folders;
  std::vector<std::string> other_files;  ///< Their content may yet show them to be images.
  std::vector<std::string> ignored;
};

/// Reads each folder once, however many links lead to it. It uses readdir() because that tells files from folders
/// without a system call for each, and it opens no file until all names are in, so that too many are refused at once.
class Scan {
 public:
  Scan(fs::path root, const Progress& progress) : root_(std::move(root)), progress_(progress) {
    // A link to a folder above the root would bring in all that lies beside the data.
    std::error_code unknown;
    for (fs::path above = fs::canonical(root_, unknown); above.has_relative_path();) {
      above = above.parent_path();
      first_visit(above);
    }
    std::set<std::string> folders = {""};
    std::set<std::string> links;
    while (!folders.empty()) {
      const size_t first = listings.size();
      for (const std::string& folder : std::exchange(folders, {})) {
        first_visit(root_ / folder) ? listings.push_back({{folder}}) : ignored.push_back(folder);
      }
      for_listings_from(first, &Scan::read_names);
      for (size_t i = first; i < listings.size(); ++i) {
        folders.insert(listings[i].folders.begin(), listings[i].folders.end());
        links.insert(listings[i].linked_folders.begin(), listings[i].linked_folders.end());
      }
      // Links wait, so that a folder that is also there itself goes by its own name.
      if (folders.empty()) std::swap(folders, links);
    }
    for_listings_from(0, &Scan::read_other_files);
    for (const Listing& listing : listings)
      ignored.insert(ignored.end(), listing.ignored.begin(), listing.ignored.end());
  }

  std::deque<Listing> listings;
  std::vector<std::string> ignored;

 private:
  bool first_visit(const fs::path& folder) {
    struct stat status{};
    return stat(folder.c_str(), &status) != 0 || visited_.emplace(status.st_dev, status.st_ino).second;
  }

  void for_listings_from(size_t first, void (Scan::*read)(Listing&)) {
    constexpr size_t between_reports = 256;
    for (; first < listings.size(); first += between_reports) {
      progress_.step("Finding images", found_, 0);
      parallel_for(std::min(between_reports, listings.size() - first),
                   [&](int64_t i) { (this->*read)(listings[first + i]); });
    }
  }

  void read_names(Listing& listing) {
    const std::string& folder = listing.images.path;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir((root_ / folder).c_str()), closedir);
    while (entries != nullptr) {
      errno = 0;  // Only this tells the end of the folder from a failure.
      const dirent* entry = readdir(entries.get());
      if (entry == nullptr) break;
      sort_entry(*entry, listing);
    }
    const int failure = errno;
    require(failure == 0, folder, folder.empty() ? "" : ": ", std::generic_category().message(failure));
  }

  /// A file that is named as an image counts as one even if it is broken, so that the user hears of it.
  void sort_entry(const dirent& entry, Listing& listing) {
    const std::string_view name = entry.d_name;
    const auto path = [&] { return listing.images.path + entry.d_name; };
    if (name == "." || name == "..") return;
    if (is_clutter(name)) return listing.ignored.push_back(path());
    const bool named_as_image = has_image_extension(name);
    const bool must_ask = entry.d_type == DT_UNKNOWN || (entry.d_type == DT_LNK && !named_as_image);
    if (std::error_code unknown; must_ask ? fs::is_directory(root_ / path(), unknown) : entry.d_type == DT_DIR) {
      (entry.d_type == DT_LNK ? listing.linked_folders : listing.folders).push_back(path() + '/');
    } else if (named_as_image) {
      add_image(name, listing);
    } else {
      listing.other_files.push_back(path());
    }
  }

  void read_other_files(Listing& listing) {
    for (const std::string& path : listing.other_files) {
      is_image(root_ / path) ? add_image(path.substr(listing.images.path.size()), listing)
                             : listing.ignored.push_back(path);
    }
  }

  void add_image(std::string_view name, Listing& listing) {
    listing.images.add(name);
    check_item_count(++found_);
  }

  fs::path root_;
  const Progress& progress_;
  std::set<std::pair<dev_t, ino_t>> visited_;
  std::atomic<int64_t> found_ = 0;
};

}  // namespace

bool has_image_extension(std::string_view name) {
  constexpr auto extensions =
      std::to_array<std::string_view>({"jpg", "png",  "jpeg", "jpe", "jfif", "bmp",  "pbm",  "pgm", "ppm", "pnm",
                                       "tif", "tiff", "webp", "gif", "heic", "heif", "avif", "jp2", "jxl", "tga"});
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         std::ranges::find(extensions, lower_case(name.substr(dot + 1))) != extensions.end();
}

void ImageFolder::add(std::string_view name) {
  names.append(name).push_back('\0');
  ++count;
}

std::vector<std::string> ImageFolder::files() const {
  std::vector<std::string> all;
  for (size_t at = 0; at < names.size(); at = names.find('\0', at) + 1) all.push_back(path + &names[at]);
  return all;
}

std::vector<ImageFolder> scan_folders(const fs::path& root, const Progress& progress) {
  Scan scan = naming_file(root, [&] { return Scan(root, progress); });
  std::ranges::sort(scan.ignored);
  if (!scan.ignored.empty()) {
    progress.note("Ignored ", counted(scan.ignored.size(), "entry that is no image", "entries that are no images"),
                  ": ", some_of(scan.ignored, 4));
  }
  std::vector<ImageFolder> folders;
  for (Listing& listing : scan.listings) {
    if (listing.images.count > 0) folders.push_back(std::move(listing.images));
  }
  return folders;
}

std::vector<std::string> find_images(const fs::path& folder, const Progress& progress) {
  std::vector<std::string> images;
  for (const ImageFolder& found : scan_folders(folder, progress))
    std::ranges::move(found.files(), std::back_inserter(images));
  std::ranges::sort(images);
  return images;
}

}  // namespace dren
