#include <dren/engine/cuda/memory.h>
#include <dren/engine/cuda/runtime.h>
#include <dren/engine/error.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <unordered_map>

namespace dren::cuda {
namespace {

std::atomic<bool> pooled = true;
thread_local Reservation* filling = nullptr;

/// Eight sizes for each power of two, so that requests of nearly one size share their blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::max<size_t>(512, std::bit_floor(bytes) / 8);
  return std::max(bytes, (bytes + step - 1) / step * step);
}

/// The smallest block that is large enough, unless more than half of it would be wasted.
void* take(FreeList& list, size_t bytes) {
  const auto found = list.lower_bound(bytes);
  if (found == list.end() || found->first / 2 > bytes) return nullptr;
  return list.extract(found).mapped();
}

}  // namespace

class Pool {
 public:
  /// Never destroyed, since a static tensor may be released after everything else.
  static Pool& instance() {
    static auto* const pool = new Pool;
    return *pool;
  }

  /// Null if the GPU is full.
  void* allocate(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    void* memory = filling != nullptr ? take(filling->idle_, bytes) : nullptr;
    if (memory == nullptr) memory = take(idle_, bytes);
    if (memory == nullptr) memory = grow(bytes);
    if (memory == nullptr) return nullptr;
    ++blocks_.at(memory).holders;
    reserve(memory);
    return memory;
  }

  void release(void* memory) {
    const std::scoped_lock lock(mutex_);
    // A block from before the capture is an input of the graph, which nothing in the graph may overwrite.
    if (filling != nullptr && !reserve(memory)) filling->idle_.emplace(blocks_.at(memory).bytes, memory);
    let_go(memory);
  }

  void cancel(const Reservation& reservation) {
    const std::scoped_lock lock(mutex_);
    for (void* memory : reservation.blocks_) let_go(memory);
  }

  /// Gives the idle blocks back to the driver. That waits for the whole GPU, which no capture survives.
  void trim() {
    if (Capture::active()) return;
    const auto no_capture = Capture::exclude();
    const std::scoped_lock lock(mutex_);
    cudaStreamSynchronize(stream());  // A kernel's failure lasts, so the next checked call reports it.
    for (const auto& [bytes, memory] : idle_) {
      cudaFree(memory);
      blocks_.erase(memory);
    }
    idle_.clear();
  }

  size_t idle_bytes() {
    const std::scoped_lock lock(mutex_);
    size_t total = 0;
    for (const auto& [bytes, memory] : idle_) total += bytes;
    return total;
  }

 private:
  struct Block {
    size_t bytes = 0;
    int holders = 0;  ///< Its user, and the reservations that it is in.
  };

  void* grow(size_t bytes) {
    enter_gpu();
    void* memory = nullptr;
    try {
      check(cudaMalloc(&memory, bytes), "allocate memory");
    } catch (const OutOfMemory&) {
      return nullptr;
    }
    blocks_[memory] = {.bytes = bytes};
    return memory;
  }

  /// Returns whether the block is new to the reservation that this thread is filling.
  bool reserve(void* memory) {
    if (filling == nullptr || !filling->blocks_.insert(memory).second) return false;
    ++blocks_.at(memory).holders;
    return true;
  }

  void let_go(void* memory) {
    Block& block = blocks_.at(memory);
    if (--block.holders == 0) idle_.emplace(block.bytes, memory);
  }

  std::mutex mutex_;
  std::unordered_map<void*, Block> blocks_;
  FreeList idle_;
};

void* allocate(size_t bytes) {
  Pool& pool = Pool::instance();
  if (!pooled) pool.trim();
  const size_t at_least = std::max<size_t>(bytes, 1);
  const size_t size = pooled ? size_class(at_least) : at_least;
  if (void* memory = pool.allocate(size)) return memory;
  pool.trim();
  if (void* memory = pool.allocate(size)) return memory;
  throw OutOfMemory(
      text(gpu().name, " has no room for ", bytes >> 20, " MB more; ", free_memory() >> 20, " MB are free"));
}

void release(void* memory) noexcept {
  if (memory != nullptr) Pool::instance().release(memory);
}

size_t free_memory() {
  enter_gpu();
  size_t unused = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&unused, &total), "measure the free memory");
  return unused + Pool::instance().idle_bytes();
}

void set_pooling(bool pooling) { pooled = pooling; }

Reservation::~Reservation() { Pool::instance().cancel(*this); }

Reservation::Filling::Filling(Reservation& reservation) {
  // The pool cannot be trimmed during the capture, so idle blocks of the wrong sizes must not be what fills the GPU.
  if (Pool::instance().idle_bytes() > free_memory() / 2) Pool::instance().trim();
  filling = &reservation;
}

Reservation::Filling::~Filling() { filling = nullptr; }

}  // namespace dren::cuda
