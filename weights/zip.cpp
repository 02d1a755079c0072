// A zip file is read from its end: a last record points to a directory, whose entries point to the files.

#include <dren/data/io/bytes.h>
#include <dren/weights/formats.h>

#include <algorithm>

namespace dren::weights {
namespace {

/// In a 32-bit field: the value is in a zip64 record instead.
constexpr uint64_t too_large = 0xffffffff;

void expect_signature(ByteReader& reader, std::string_view signature) {
  require(reader.take(signature.size()) == signature, "its zip directory is damaged");
}

std::string_view find_directory(std::string_view archive) {
  constexpr size_t locator_size = 20, farthest = 22 + 65535;  // The last record may end in a comment.
  const size_t tail = archive.size() - std::min(archive.size(), farthest);
  const size_t found = archive.substr(tail).rfind("PK\5\6");
  require(found != std::string_view::npos, "the file is cut off: the zip directory at its end is missing");
  const size_t end = tail + found;

  ByteReader record(archive, end + 12);
  uint64_t size = record.read<uint32_t>(), offset = record.read<uint32_t>();
  if (end >= locator_size && has_at(archive, end - locator_size, "PK\6\7")) {
    ByteReader record64(archive, ByteReader(archive, end - locator_size + 8).read<uint64_t>());
    expect_signature(record64, "PK\6\6");
    record64.take(36);
    size = record64.read<uint64_t>();
    offset = record64.read<uint64_t>();
  }
  require_header_size(size);
  return ByteReader(archive, offset).take(size);
}

/// The zip64 field among an entry's extra ones; empty if there is none.
ByteReader zip64_field(ByteReader extras) {
  while (extras.rest().size() >= 4) {
    const auto tag = extras.read<uint16_t>();
    const std::string_view field = extras.take(extras.read<uint16_t>());
    if (tag == 1) return ByteReader(field);
  }
  return ByteReader({});
}

std::string_view file_at(std::string_view archive, uint64_t offset, uint64_t size) {
  ByteReader reader(archive, offset);
  expect_signature(reader, "PK\3\4");
  reader.take(22);
  const uint64_t name_size = reader.read<uint16_t>(), extras_size = reader.read<uint16_t>();
  reader.take(name_size + extras_size);
  return reader.take(size);
}

}  // namespace

std::map<std::string_view, ZipEntry> list_zip(std::string_view archive) {
  std::map<std::string_view, ZipEntry> entries;
  ByteReader directory(find_directory(archive));
  while (!directory.rest().empty()) {
    expect_signature(directory, "PK\1\2");
    directory.take(6);  // Versions and flags.
    const auto method = directory.read<uint16_t>();
    directory.take(8);  // The date and the CRC, which PyTorch does not always fill in.
    uint64_t size = directory.read<uint32_t>(), unpacked_size = directory.read<uint32_t>();
    const auto name_size = directory.read<uint16_t>(), extras_size = directory.read<uint16_t>();
    const auto comment_size = directory.read<uint16_t>();
    directory.take(8);  // The disk and the attributes.
    uint64_t offset = directory.read<uint32_t>();
    const std::string_view name = directory.take(name_size);
    ByteReader large = zip64_field(ByteReader(directory.take(extras_size)));
    directory.take(comment_size);
    for (uint64_t* field : {&unpacked_size, &size, &offset}) {
      if (*field == too_large) *field = large.read<uint64_t>();
    }
    entries[name] = {file_at(archive, offset, size), method != 0};
  }
  return entries;
}

}  // namespace dren::weights
