// Telling pictures from their masks and other versions. A version has a word such as "mask" in its name or its
// folder's, and a twin without that word: another file with the same stem, in the same place or a parallel one.

#include <dren/data/layouts/layouts.h>
#include <dren/data/strings.h>

#include <algorithm>
#include <unordered_set>

namespace dren {
namespace {

using Words = std::vector<std::string>;

bool is_mask_word(std::string_view word) {
  return is_one_of(word,
                   "mask masks masked seg segs segmented segmentation segmentations gt truth groundtruth label labels "
                   "annotation annotations trimap trimaps");
}

/// These are also ordinary names of groups, as in cats/grey beside cats/black.
bool is_rendering_word(std::string_view word) {
  return is_one_of(word,
                   "gray grey grayscale greyscale depth edge edges contour contours overlay overlays superpixels thumb "
                   "thumbs thumbnail thumbnails preview previews");
}

bool is_version_word(std::string_view word) { return is_mask_word(word) || is_rendering_word(word); }

bool is_picture_word(std::string_view word) {
  return is_storage_word(word) ||
         is_one_of(
             word,
             "color colour rgb original originals orig input inputs sat photo scan scans slices tiles xray ct mri");
}

bool names_split(std::string_view name) {
  return std::ranges::any_of(words_of(name), [](auto& word) { return split_named(word) != Split::none; });
}

/// The word in a name that marks a version; empty if there is none. "no_mask" and "with_mask" are classes.
std::string version_word(std::string_view name) {
  const Words words = words_of(name);
  const auto word = std::ranges::find_if(words, is_version_word);
  if (word == words.end() || (word != words.begin() && is_one_of(word[-1], "no non not with without"))) return {};
  return *word;
}

/// What the stems of a picture and its versions share: "7" for img_7, mask_7, 7_final_masked and 7_mask_2.
std::string shared_stem(std::string_view path) {
  std::string shared;
  for (const std::string& word : words_of(stem_of(path))) {
    if (is_version_word(word) && !shared.empty()) break;
    if (!is_version_word(word) && !is_picture_word(word) && word != "ground") shared += word + ' ';
  }
  return shared;
}

struct Folder {
  Words levels;                ///< Of its path.
  std::vector<size_t> images;  ///< Their positions among all.
};

/// The path with a star in place of some levels.
std::string starred(const Words& levels, size_t first, size_t end) {
  std::string path;
  for (size_t level = 0; level <= levels.size(); ++level) {
    if (level == first) path += "*/";
    if (level < levels.size() && (level < first || level >= end)) path += levels[level] + '/';
  }
  return path;
}

class Versions {
 public:
  explicit Versions(const Words& images) : images_(images) {
    for (size_t i = 0; i < images.size(); ++i) folders_[folder_of(images[i])].images.push_back(i);
    for (auto& [path, folder] : folders_) {
      for (std::string_view rest = path; !rest.empty(); rest.remove_prefix(folder.levels.back().size() + 1)) {
        folder.levels.emplace_back(rest.substr(0, rest.find('/')));
      }
      for (size_t level = 0; level <= folder.levels.size(); ++level) {
        parallel_[starred(folder.levels, level, level)].emplace_back(&folder, "");
        if (level == folder.levels.size()) break;
        parallel_[starred(folder.levels, level, level + 1)].emplace_back(&folder, folder.levels[level]);
        names_at_[level].insert(folder.levels[level]);
      }
    }
    for (const auto& [path, folder] : folders_) {
      match_names(folder);
      for (size_t level = 0; level < folder.levels.size(); ++level) match_folder(folder, level);
    }
  }

  /// The files that one word or one folder's name marks.
  struct Kind {
    std::vector<size_t> images;
    size_t with_twin = 0;
  };
  std::map<std::string, Kind> kinds;

 private:
  const std::unordered_set<std::string>& pictures_in(const Folder& folder) {
    const auto [stems, is_new] = pictures_.try_emplace(&folder);
    for (size_t i = 0; is_new && i < folder.images.size(); ++i) {
      const std::string& path = images_[folder.images[i]];
      if (version_word(stem_of(path)).empty()) stems->second.insert(shared_stem(path));
    }
    return stems->second;
  }

  /// x_mask.png beside x.png.
  void match_names(const Folder& folder) {
    const std::string folder_name = folder.levels.empty() ? "" : lower_case(folder.levels.back());
    for (const size_t image : folder.images) {
      const std::string word = version_word(stem_of(images_[image]));
      if (word.empty() || folder_name.find(word) != std::string::npos) continue;
      Kind& kind = kinds[word];
      kind.images.push_back(image);
      kind.with_twin += pictures_in(folder).count(shared_stem(images_[image]));
    }
  }

  /// masks/x.png beside images/x.png, at any level of the path.
  void match_folder(const Folder& folder, size_t level) {
    const Words& levels = folder.levels;
    const std::string word = version_word(levels[level]);
    if (word.empty()) return;
    size_t end = level + 1;
    while (end < levels.size() && !version_word(levels[end]).empty()) ++end;  // As in annotations/trimaps.
    const bool is_first = !has_classes(levels, 0, level);
    const bool is_only = is_first && !has_classes(levels, end, levels.size());
    std::vector<const Folder*> twins;
    for (const auto& [other, name] : parallel_[starred(levels, level, end)]) {
      if (lower_case(name).find(word) != std::string::npos || !version_word(name).empty()) continue;
      // Classes may share file names, so the likelier this level is theirs, the more it takes to show otherwise.
      const bool not_a_class = is_one_of(lower_case(name), "image images img imgs jpegimages") ||
                               (names_split(name) && levels[level].starts_with(name));
      const bool of_pictures =
          name.empty() || names_split(name) || std::ranges::any_of(words_of(name), is_picture_word);
      const bool of_masks = is_mask_word(word) && (!is_first || extension_in(folder) != extension_in(*other));
      if (not_a_class || (!is_only && (of_pictures || of_masks))) twins.push_back(other);
    }
    Kind& kind = kinds[starred(levels, level + 1, levels.size())];
    for (const size_t image : folder.images) {
      const std::string stem = shared_stem(images_[image]);
      kind.images.push_back(image);
      kind.with_twin += std::ranges::any_of(twins, [&](auto* twin) { return pictures_in(*twin).contains(stem); });
    }
  }

  /// Whether some levels of a path have more than splits and wrappers.
  bool has_classes(const Words& levels, size_t first, size_t end) const {
    for (size_t level = first; level < end; ++level) {
      if (!names_split(levels[level]) && names_at_.at(level).size() > 1) return true;
    }
    return false;
  }

  std::string extension_in(const Folder& folder) const { return extension_of(images_[folder.images[0]]); }

  const Words& images_;
  std::map<std::string_view, Folder> folders_;
  std::map<size_t, std::set<std::string>> names_at_;
  /// For a starred path, the folders that fit it, each with its name for the star.
  std::map<std::string, std::vector<std::pair<const Folder*, std::string>>> parallel_;
  std::map<const Folder*, std::unordered_set<std::string>> pictures_;
};

}  // namespace

void drop_versions(std::vector<std::string>& images, const Progress& progress) {
  std::vector<bool> is_version(images.size());
  const Versions versions(images);
  for (const auto& [name, kind] : versions.kinds) {
    if (2 * kind.with_twin <= kind.images.size()) continue;
    for (const size_t image : kind.images) is_version[image] = true;
  }
  Words pictures;
  Words dropped;
  for (size_t i = 0; i < images.size(); ++i) (is_version[i] ? dropped : pictures).push_back(std::move(images[i]));
  images = std::move(pictures);
  if (dropped.empty()) return;
  progress.note("Left out ", counted(dropped.size(), "mask or other version", "masks or other versions"),
                " of the same pictures: ", some_of(dropped, 3), ". To use them, name them in a list");
}

}  // namespace dren
