#pragma once

// The readers of each format. They list a file's tensors without copying any, and throw InputError.

#include <dren/data/io/files.h>
#include <dren/weights/stored.h>

namespace dren::weights {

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

/// Maps a file of weights. One whose header is past the limit is refused first, since the mapping may not fit.
MappedFile open_checkpoint(const std::filesystem::path& path);

/// Returns `parse(bytes)` of that file, whose name it puts in front of any InputError.
template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  const MappedFile file = open_checkpoint(path);
  return naming_file(path, [&] { return parse(file.bytes()); });
}

}  // namespace dren::weights
