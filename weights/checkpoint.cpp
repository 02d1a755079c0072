#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/weights/checkpoint.h>
#include <dren/weights/formats.h>

#include <algorithm>

namespace dren {
namespace weights {
namespace {

/// Safetensors has no signature, only a length that can look like the start of anything. Its top byte is zero.
bool is_safetensors(std::string_view bytes) { return has_at(bytes, 7, std::string_view("\0{", 2)); }

/// What people end up with in place of weights.
const char* describe_other(std::string_view bytes) {
  const size_t first_mark = bytes.substr(0, 1000).find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (bytes.empty()) return "the file is empty";
  if (bytes.starts_with("version https://git-lfs")) return "this is a Git LFS pointer, not weights; run `git lfs pull`";
  if (has_at(bytes, first_mark, "<")) return "this is an HTML or XML page, not weights; the download probably failed";
  if (has_at(bytes, first_mark, "{")) return "this is JSON text, not weights";
  if (has_at(bytes, 257, "ustar")) {
    return "this is a tar archive, such as PyTorch's oldest format, which dren does not read; load it in PyTorch and "
           "save it again";
  }
  if (bytes.starts_with("\x1f\x8b")) return "this file is compressed with gzip; unpack it first";
  if (bytes.starts_with("\x89HDF")) return "this is an HDF5 (Keras) file; dren reads safetensors and PyTorch files";
  if (bytes.size() < 9) return "the file is cut off";
  return "this is neither a safetensors nor a PyTorch file";
}

}  // namespace

Format identify(std::string_view bytes) {
  if (is_safetensors(bytes)) return Format::safetensors;
  if (bytes.starts_with("PK\3\4")) return Format::pytorch_zip;
  if (bytes.starts_with("\x80")) return Format::pytorch_stream;
  throw InputError(describe_other(bytes));
}

StoredTensors list_checkpoint(std::string_view bytes) {
  const Format format = identify(bytes);
  if (format == Format::safetensors) return list_safetensors(bytes);
  return format == Format::pytorch_zip ? list_pytorch_zip(bytes) : list_pytorch_stream(bytes);
}

void check_header_size(const std::filesystem::path& path) {
  if (const std::string start = read_file(path, 9); is_safetensors(start)) {
    naming_file(path, [&] { require_header_size(ByteReader(start).read<uint64_t>()); });
  }
}

std::filesystem::path config_path(std::filesystem::path weights) {
  const bool in_model_folder = std::ranges::count(hub_file_names, weights.filename().native()) > 0;
  return in_model_folder ? weights.replace_filename("config.json") : weights.replace_extension(".config.json");
}

}  // namespace weights

NamedTensors parse_checkpoint(std::string_view bytes) {
  return weights::load(weights::list_checkpoint(bytes), bytes.size());
}

NamedTensors read_checkpoint(const std::filesystem::path& path) { return weights::parse_file(path, parse_checkpoint); }

}  // namespace dren
