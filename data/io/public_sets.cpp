#include <dren/data/io/files.h>
#include <dren/data/io/process.h>
#include <dren/data/io/public_sets.h>
#include <dren/data/io/sha256.h>

#include <algorithm>

namespace dren {
namespace {

namespace fs = std::filesystem;

/// The paths of the files in a tar archive, compressed or not, found with GNU tar. Throws InputError unless the archive
/// is whole and safe to unpack: only files and folders, none outside the folder it is unpacked in, and at most 4 GB.
std::vector<std::string> list_archive(const fs::path& archive, const Progress& progress) {
  constexpr size_t longest_listing = 100'000'000;
  int64_t bytes_allowed = 4'000'000'000;
  std::string listing;
  const ProgramResult result = run_program(
      {"tar", "--list", "--verbose", "--numeric-owner", "--quoting-style=escape", "--file", fs::absolute(archive)},
      [&](std::string_view piece) {
        listing += piece;
        require(listing.size() <= longest_listing, "the archive has too many entries");
        progress.step("checking the archive", 0, 0);
      });
  require(result.status == 0, "it is not a whole tar archive (", result.errors.substr(0, result.errors.find('\n')),
          ")");

  std::vector<std::string> files;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::string mode, owner, size, date, time, name;
    std::getline(fields >> mode >> owner >> size >> date >> time >> std::ws, name);
    require(!name.empty(), "the archive has an entry with no name");
    require(mode[0] == '-' || mode[0] == 'd', "the archive holds ", name, ", which is neither a file nor a folder");
    const fs::path path = name;
    require(path.is_relative() && std::ranges::count(path, "..") == 0, "the archive holds ", name,
            ", which would be written outside its folder");
    bytes_allowed -= std::stoll(size);
    require(bytes_allowed >= 0, "the archive would unpack to more than 4 GB");
    if (mode[0] == '-') files.push_back(path.lexically_normal());
  }
  return files;
}

/// Unpacks an archive that list_archive accepts into `folder`, as the user's own, writable files.
void unpack_archive(const fs::path& archive, const fs::path& folder, const Progress& progress) {
  const int64_t total = std::ssize(naming_file(archive, [&] { return list_archive(archive, progress); }));
  create_folder(folder);
  int64_t done = 0;
  const ProgramResult result = run_program({"tar", "--extract", "--verbose", "--no-same-owner", "--no-same-permissions",
                                            "--file", fs::absolute(archive), "--directory", fs::absolute(folder)},
                                           [&](std::string_view names) {
                                             done += std::ranges::count(names, '\n');
                                             progress.step("unpacking", std::min(done, total), total);
                                           });
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    const fs::perms own = entry.is_directory() ? fs::perms::owner_all : fs::perms::owner_read | fs::perms::owner_write;
    fs::permissions(entry, own, fs::perm_options::add);
  }
  if (result.status != 0) throw Error(text(folder.string(), ": cannot unpack into it: ", result.errors));
}

bool is_image(const fs::path& file, const PublicSet& set) {
  return file.extension() == set.image_extension && !file.filename().string().starts_with('.');
}

int64_t count_images(const fs::path& folder, const PublicSet& set) {
  std::error_code ignored;
  const fs::recursive_directory_iterator files(folder, fs::directory_options::skip_permission_denied, ignored);
  return std::count_if(begin(files), end(files), [&](const auto& file) { return is_image(file.path(), set); });
}

void check_contents(const fs::path& archive, const PublicSet& set, const Progress& progress) {
  const int64_t images = std::ranges::count_if(list_archive(archive, progress), [&](const std::string& file) {
    return file.starts_with(set.folder + "/") && is_image(file, set);
  });
  require(images == set.images, "it has ", images, " images under ", set.folder, ", where ", set.images,
          " are expected");
}

}  // namespace

PublicSet public_set(std::string_view name) {
  if (name == "kth") {
    return {.folder = "KTH-TIPS2-b",
            .archive = {.url = "https://www.csc.kth.se/cvap/databases/kth-tips/kth-tips2-b_col_200x200.tar"},
            .image_extension = ".png",
            .images = 4752,
            .credit = "KTH-TIPS-2b is by Mallikarjuna, Fritz, Tavakoli Targhi, Hayman, Caputo and Eklundh (KTH, 2006).",
            .terms =
                "Its authors ask to be cited, and that you first read "
                "https://www.csc.kth.se/cvap/databases/kth-tips/"};
  }
  require(name == "dtd", name, ": there is no such data set; the names are kth and dtd");
  return {
      .folder = "dtd",
      .archive = {.url = "https://www.robots.ox.ac.uk/~vgg/data/dtd/download/dtd-r1.0.1.tar.gz",
                  .sha256 = "e42855a52a4950a3b59612834602aa253914755c95b0cff9ead6d07395f8e205",
                  .size = 625'239'812},
      .image_extension = ".jpg",
      .images = 5640,
      .credit = "The Describable Textures Dataset is by Cimpoi, Maji, Kokkinos, Mohamed and Vedaldi (CVPR 2014).",
      .terms =
          "It is offered for research purposes. Before you use it, read https://www.robots.ox.ac.uk/~vgg/data/dtd/"};
}

void fetch(const PublicSet& set, const fs::path& destination, const Progress& progress) {
  progress.note(set.credit);
  progress.note(set.terms);
  // The work is done beside the destination, so that the last step is a rename within one disk.
  const fs::path target = fs::weakly_canonical(fs::absolute(destination) / "x").parent_path();
  create_folder(target.parent_path());
  const Descriptor turn = lock_folder(target.parent_path(), progress);
  const fs::path work = target.parent_path() / text('.', target.filename().string(), ".fetching");

  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target))) {
    require(count_images(target, set) == set.images, destination.string(), ": this exists, but is not the whole of ",
            set.folder, "; move it away or choose another folder");
    progress.note(destination.string(), " is there already");
  } else {
    Download source = set.archive;
    source.check = [&](const fs::path& archive) { check_contents(archive, set, progress); };
    // A folder for each address, so that a download never carries on from the bytes of another.
    const fs::path archive = work / hex(sha256(source.url)) / (set.folder + ".tar"), unpacked = work / "unpacked";
    try {
      download(source, archive, progress);
    } catch (const Error&) {
      std::error_code unless_they_hold_something;
      for (const fs::path& folder : {archive.parent_path(), work}) fs::remove(folder, unless_they_hold_something);
      throw;
    }
    fs::remove_all(unpacked);
    unpack_archive(archive, unpacked, progress);
    fs::rename(unpacked / set.folder, target);
  }
  fs::remove_all(work);
}

}  // namespace dren
