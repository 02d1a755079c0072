#pragma once

// The readers of each format. They list a file's tensors without copying any, and throw InputError.

#include <dren/data/io/files.h>
#include <dren/weights/stored.h>

#include <array>

namespace dren::weights {

// Limits on the part of a file that describes its tensors, be it JSON, a pickle or a zip directory.
constexpr uint64_t most_header_bytes = 100'000'000;
constexpr int most_nesting = 64;
/// Each takes tens of bytes once parsed. A ResNet50 has about 10,000.
constexpr int64_t most_header_items = 2'000'000;

inline void require_header_size(uint64_t bytes) {
  require(bytes <= most_header_bytes, "its header is larger than the limit of ", most_header_bytes / 1'000'000, " MB");
}
inline void require_nesting(int64_t depth) {
  require(depth <= most_nesting, "its header is nested deeper than the limit of ", most_nesting);
}
inline void require_header_items(int64_t count) {
  require(count <= most_header_items, "its header has more items than the limit of ", most_header_items);
}

/// A file's own text, made short and harmless enough for a message.
inline std::string printable(std::string_view name) {
  std::string result(name.substr(0, 200));
  for (char& c : result) c = c >= ' ' && c <= '~' ? c : '?';
  return result;
}

struct ZipEntry {
  std::string_view bytes;  ///< As they lie in the archive.
  bool compressed = false;
};

/// The files of a zip or zip64 archive, by name. Throws InputError if it is cut off or damaged.
std::map<std::string_view, ZipEntry> list_zip(std::string_view archive);

enum class Format { safetensors, pytorch_zip, pytorch_stream };

/// Goes by the content. For a file of another kind, it throws an InputError that says what the file is.
Format identify(std::string_view bytes);

StoredTensors list_safetensors(std::string_view bytes);
/// What torch.save has written since PyTorch 1.6.
StoredTensors list_pytorch_zip(std::string_view bytes);
/// What it wrote before: five pickles, then the storages.
StoredTensors list_pytorch_stream(std::string_view bytes);

/// Any of the three.
StoredTensors list_checkpoint(std::string_view bytes);

/// Refuses a file whose header is past the limit, before the whole of it is read or mapped, which may not fit.
void check_header_size(const std::filesystem::path& path);

/// Returns `parse(bytes)` of a file of weights, whose name it puts in front of any InputError. The file is read and not
/// mapped, since a training script may rewrite it meanwhile.
template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  check_header_size(path);
  const std::string bytes = read_file(path);
  return naming_file(path, [&] { return parse(bytes); });
}

/// The same, for a `parse` that only lists the tensors, and so is done in a moment with a few pages of the file.
template <class Parse>
auto parse_listing(const std::filesystem::path& path, const Parse& parse) {
  check_header_size(path);
  const MappedFile file(path);
  return naming_file(path, [&] { return parse(file.bytes()); });
}

/// What a model's repository may call its weights, the preferred name first.
constexpr std::array<std::string_view, 2> hub_file_names = {"model.safetensors", "pytorch_model.bin"};

/// Where the configuration of a file of weights would be: config.json in a model's folder, or else NAME.config.json.
std::filesystem::path config_path(std::filesystem::path weights);

}  // namespace dren::weights
