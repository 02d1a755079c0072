#pragma once

#include <dren/data/io/sha256.h>
#include <dren/engine/progress.h>
#include <dren/nn/dren/cache/shard.h>

#include <filesystem>
#include <functional>
#include <set>

namespace dren {

/// dren/features in the user's cache folder.
std::filesystem::path default_cache_folder();

/// What has been computed from images, kept on disk under the SHA-256 of their bytes.
///
/// A `context` is text that names all else that decides a record's value. Shards never change once they have their
/// name, so any number of processes can share a folder without locks. Nothing that goes wrong with the cache stops a
/// job: the records are computed instead, and a note says why.
class FeatureCache {
 public:
  static constexpr int64_t most_bytes = 20'000'000'000;

  struct Usage {
    int64_t shards = 0, bytes = 0;
    int64_t capacity = 0;  ///< The limit given, or half of the space that the disk has for the cache.
  };

  /// With an empty `folder` it finds and keeps nothing.
  explicit FeatureCache(std::filesystem::path folder, Progress progress = {}, int64_t limit = most_bytes);

  /// Calls `found(i, record)` once for each of `images` that has a record, from several threads.
  void find(const std::string& context, std::span<const Digest> images,
            const std::function<void(int64_t, std::string_view)>& found);

  /// Adds one shard, whose keys are images' digests. If there is no room it evicts the least recently used shards that
  /// this object has neither read nor written, and if there is still none, it stops inserting.
  void insert(const std::string& context, std::vector<ShardRecord> records);

  Usage usage() const;
  /// Deletes every shard, and nothing else.
  void clear() const;

 private:
  struct Shard {
    std::filesystem::file_time_type last_used;
    std::filesystem::path path;
    int64_t bytes = 0;
  };

  /// The least recently used first.
  std::vector<Shard> shards() const;
  bool evict_for(int64_t bytes);

  std::filesystem::path folder_;
  Progress progress_;
  int64_t limit_;
  bool inserting_;
  int64_t known_free_ = 0;  ///< What may be written before the folder is measured again.
  std::set<std::filesystem::path> in_use_;
};

}  // namespace dren
