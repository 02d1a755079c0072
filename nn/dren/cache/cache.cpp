#include <dren/data/io/files.h>
#include <dren/engine/parallel.h>
#include <dren/nn/dren/cache/cache.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>

namespace dren {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".dren-shard";

/// A shard's name begins with this, so a search opens only those of its own context.
std::string name_prefix(const std::string& context) { return hex(sha256(context)).substr(0, 16) + "-"; }

Digest key_of(const std::string& context, const Digest& image) {
  return Sha256().add(context).add(bytes_of(image)).digest();
}

}  // namespace

fs::path default_cache_folder() { return user_cache_folder() / "dren" / "features"; }

FeatureCache::FeatureCache(fs::path folder, Progress progress, int64_t limit)
    : folder_(std::move(folder)), progress_(std::move(progress)), limit_(limit), inserting_(!folder_.empty()) {}

std::vector<FeatureCache::Shard> FeatureCache::shards() const {
  std::vector<Shard> shards;
  std::error_code error;  // The folder may be missing, and another process may delete a shard at any moment.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, error)) {
    if (entry.path().extension() != extension) continue;
    const Shard shard = {entry.last_write_time(error), entry.path(), static_cast<int64_t>(entry.file_size(error))};
    if (!error) shards.push_back(shard);
  }
  std::ranges::sort(shards, {}, &Shard::last_used);
  return shards;
}

void FeatureCache::find(const std::string& context, std::span<const Digest> images,
                        const std::function<void(int64_t, std::string_view)>& found) {
  const std::string prefix = name_prefix(context);
  std::vector<Shard> candidates = shards();
  std::erase_if(candidates, [&](const Shard& shard) { return !shard.path.filename().string().starts_with(prefix); });
  if (candidates.empty()) return;

  std::multimap<Digest, int64_t> wanted;
  for (int64_t i = 0; i < std::ssize(images); ++i) wanted.emplace(key_of(context, images[i]), i);
  std::vector<std::atomic_flag> served(images.size());
  std::vector<uint8_t> used(candidates.size());
  std::atomic<int64_t> damaged = 0;
  parallel_for(std::ssize(candidates), [&](int64_t s) {
    const fs::path& path = candidates[s].path;
    std::error_code ignored;
    std::optional<MappedFile> file;
    try {
      file.emplace(path);
    } catch (const Error&) {  // It is gone, or memory has run out, and neither is damage.
      return;
    }
    try {
      for (const ShardRecord& record : parse_shard(file->bytes())) {
        for (auto [match, end] = wanted.equal_range(record.key); match != end; ++match) {
          require(record.intact(), "a record is damaged");
          if (!served[match->second].test_and_set()) found(match->second, record.bytes);
          used[s] = 1;
        }
      }
      if (used[s] != 0) fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    } catch (const InputError&) {
      ++damaged;
      fs::remove(path, ignored);
    }
  });
  for (size_t s = 0; s < candidates.size(); ++s) {
    if (used[s] != 0) in_use_.insert(candidates[s].path);
  }
  if (damaged > 0)
    progress_.note("Damaged files in the feature cache: ", damaged.load(), ". Their features are computed again.");
}

void FeatureCache::insert(const std::string& context, std::vector<ShardRecord> records) {
  if (!inserting_ || records.empty()) return;
  Sha256 name;
  for (ShardRecord& record : records) {
    record.key = key_of(context, record.key);
    name.add(bytes_of(record.key));
  }
  const std::string bytes = shard_bytes(records);
  const fs::path path = folder_ / text(name_prefix(context), hex(name.digest()).substr(0, 32), extension);
  try {
    if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
    if (!evict_for(std::ssize(bytes))) throw Error("it is full");
    write_file(path, bytes, {.durable = false, .private_to_user = true});
    in_use_.insert(path);
  } catch (const std::runtime_error& error) {
    inserting_ = false;
    progress_.note("Going on without adding to the feature cache: ", error.what());
  }
}

bool FeatureCache::evict_for(int64_t bytes) {
  if (bytes > known_free_) {
    remove_abandoned_files(folder_);
    const Usage now = usage();
    int64_t free_bytes = now.capacity - now.bytes;
    for (const Shard& shard : shards()) {
      if (free_bytes >= bytes) break;
      if (!in_use_.contains(shard.path) && fs::remove(shard.path)) free_bytes += shard.bytes;
    }
    if (free_bytes < bytes) return false;
    // Other processes may be filling the folder too, so it is measured again before long.
    known_free_ = std::min(free_bytes, bytes + limit_ / 100);
  }
  known_free_ -= bytes;
  return true;
}

FeatureCache::Usage FeatureCache::usage() const {
  Usage usage = {.capacity = limit_};
  for (const Shard& shard : shards()) {
    ++usage.shards;
    usage.bytes += shard.bytes;
  }
  std::error_code missing;
  const auto free = static_cast<int64_t>(fs::space(folder_, missing).available);
  if (!missing) usage.capacity = std::min(limit_, (free + usage.bytes) / 2);
  return usage;
}

void FeatureCache::clear() const {
  for (const Shard& shard : shards()) fs::remove(shard.path);
  if (fs::is_directory(folder_)) remove_abandoned_files(folder_);
}

}  // namespace dren
