#include <dren/data/io/bytes.h>
#include <dren/data/io/files.h>
#include <dren/nn/dren/cache/shard.h>

#include <array>

namespace dren {
namespace {

constexpr std::array<char, 8> magic = {'D', 'R', 'E', 'N', 'S', 'H', 'D', '1'};

struct Header {
  std::array<char, 8> magic;
  uint32_t records;
  Digest index_checksum;
};

struct IndexEntry {
  Digest key, checksum;
  uint32_t length;
};

}  // namespace

std::string shard_bytes(std::span<const ShardRecord> records) {
  std::vector<IndexEntry> index;
  for (const ShardRecord& record : records) {
    index.push_back({record.key, sha256(record.bytes), static_cast<uint32_t>(record.bytes.size())});
  }
  const Header header = {magic, static_cast<uint32_t>(records.size()), sha256(bytes_of(index))};
  std::string bytes(bytes_of(std::span(&header, 1)));
  bytes += bytes_of(index);
  for (const ShardRecord& record : records) bytes += record.bytes;
  return bytes;
}

std::vector<ShardRecord> parse_shard(std::string_view bytes) {
  ByteReader file(bytes);
  const auto header = file.read<Header>();
  require(header.magic == magic, "it is not a shard");
  ByteReader index(file.take(header.records * sizeof(IndexEntry)));
  require(sha256(index.rest()) == header.index_checksum, "the shard's index is damaged");
  std::vector<ShardRecord> records;
  while (!index.rest().empty()) {
    const auto entry = index.read<IndexEntry>();
    records.push_back({entry.key, file.take(entry.length), entry.checksum});
  }
  require(file.rest().empty(), "the shard has bytes after its last record");
  return records;
}

}  // namespace dren
