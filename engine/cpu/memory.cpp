#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/memory.h>
#include <dren/engine/error.h>
#include <dren/engine/parallel.h>
#include <dren/engine/system_limits.h>

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <thread>

namespace dren::host {
namespace {

/// Stands in front of each array.
struct alignas(64) Block {
  size_t bytes;
  std::thread::id user;
};

constexpr size_t huge_page = size_t{2} << 20;

/// malloc reuses smaller blocks well by itself. AddressSanitizer must see every block, to guard its ends.
#if defined(__SANITIZE_ADDRESS__)
constexpr size_t least_pooled = std::numeric_limits<size_t>::max();
#else
constexpr size_t least_pooled = size_t{32} << 10;
#endif

/// Keeps large blocks for reuse, because fresh pages from the system cost as much as a pass of arithmetic over them.
class Pool {
 public:
  Block* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (bytes > huge_page) bytes = round_up(bytes, huge_page);
    Block* block = reuse(bytes);
    if (block == nullptr) block = map(bytes);
    block->user = std::this_thread::get_id();
    in_use_ += block->bytes;
    peak_ = std::max(peak_, in_use_);
    return block;
  }

  void give_back(Block* block) {
    const std::scoped_lock lock(mutex_);
    in_use_ -= block->bytes;
    idle_.push_back(block);
  }

  size_t idle_bytes() {
    const std::scoped_lock lock(mutex_);
    return mapped_ - in_use_;
  }

 private:
  /// The tightest fit and, of equals, the last to be used, which may still be in the cache. A block that may be in
  /// another core's cache is left to that core, since taking it over costs more than a miss.
  Block* reuse(size_t bytes) {
    auto best = idle_.end();
    size_t loosest = bytes + std::max(bytes / 2, std::min<size_t>(bytes, 1 << 20));
    for (auto block = idle_.begin(); block != idle_.end(); ++block) {
      if ((*block)->bytes < bytes || (*block)->bytes > loosest) continue;
      if (bytes <= 4 * huge_page && (*block)->user != std::this_thread::get_id()) continue;
      best = block;
      loosest = (*block)->bytes;
    }
    if (best == idle_.end()) return nullptr;
    Block* block = *best;
    idle_.erase(best);
    return block;
  }

  Block* map(size_t bytes) {
    const size_t needed = std::max(peak_, in_use_ + bytes);
    while (!idle_.empty() && mapped_ + bytes > needed + std::max(needed / 4, size_t{16} << 20)) unmap_oldest();
    const auto try_to_map = [&] {
      return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    };
    void* memory = try_to_map();
    for (; memory == MAP_FAILED && !idle_.empty(); memory = try_to_map()) unmap_oldest();
    if (memory == MAP_FAILED) throw OutOfMemory(text("out of memory: cannot allocate ", bytes >> 20, " MB"));
    madvise(memory, bytes, MADV_HUGEPAGE);
    mapped_ += bytes;
    return new (memory) Block{bytes};
  }

  void unmap_oldest() {
    mapped_ -= idle_.front()->bytes;
    munmap(idle_.front(), idle_.front()->bytes);
    idle_.erase(idle_.begin());
  }

  std::mutex mutex_;
  std::vector<Block*> idle_;  ///< The oldest first.
  size_t mapped_ = 0, in_use_ = 0, peak_ = 0;
};

Pool& pool() {
  static auto* const instance = new Pool;  // Never destroyed: tensors may be static.
  return *instance;
}

}  // namespace

void* CpuBackend::allocate(size_t bytes) {
  bytes += sizeof(Block);
  if (bytes >= least_pooled) return host::pool().take(bytes) + 1;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignof(Block), bytes) != 0) throw OutOfMemory("out of memory");
  return new (memory) Block{bytes} + 1;
}

void CpuBackend::release(void* memory) noexcept {
  Block* block = static_cast<Block*>(memory) - 1;
  block->bytes >= least_pooled ? host::pool().give_back(block) : std::free(block);
}

size_t CpuBackend::free_memory() const { return system_memory_left() + host::pool().idle_bytes(); }

}  // namespace dren::host
