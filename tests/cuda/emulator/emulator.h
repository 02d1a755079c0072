#pragma once

// A GPU on the host, as unforgiving as the CUDA model allows. docs/cuda.md lists what it catches.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <string>

/// Work runs only when the host waits for it.
struct CUstream_st {  // NOLINT(readability-identifier-naming)
  virtual ~CUstream_st() = default;
  virtual void enqueue(std::function<void()> work) = 0;
};

namespace dren::emulator {

/// What is emulated. Tests may change it.
struct Machine {
  int driver = CUDART_VERSION;
  int gpus = 2;
  int capability = 90;  ///< $DREN_EMULATED_SM, if that is set.
  size_t memory_bytes = size_t{8} << 30;
  /// Runs blocks, warps and lanes from last to first, and other streams as early as they may instead of as late.
  bool reversed = false;
  const char* name = "emulated GPU";

  // Faults to plant. $DREN_EMULATED_FAULT names one for a whole program: `wrong`, `hang` or `untouchable`.
  unsigned working_blocks = UINT32_MAX;  ///< A kernel leaves out the rest, and so is wrong only on large arrays.
  int64_t working_launches = INT64_MAX;  ///< After so many, every launch fails.
  bool hangs = false;                    ///< In every wait.
  bool untouchable = false;              ///< The first call to the driver is a fault.

  int64_t uploaded_bytes = 0;
  int64_t graph_launches = 0;
  int64_t bank_conflicts = 0;  ///< In ldmatrix.
};

Machine& machine();

/// Fills memory that holds nothing yet. It is NaN as a float or a half.
constexpr unsigned char poison = 0xff;

/// Says what went wrong and aborts.
[[noreturn]] void fault(const std::string& what);

// Device memory (memory.cpp).

/// Null if the machine has no room.
void* allocate(size_t bytes);
void release(void* memory);
size_t allocated_bytes();
bool is_device_memory(const void* first, size_t bytes);
/// Device memory can be touched only between unlock_memory(true) and unlock_memory(false).
void unlock_memory(bool unlocked);
/// The end of an area for shared memory, just before a page that nothing may touch.
unsigned char* last_shared_bytes(size_t bytes);

// Threads (threads.cpp).

constexpr int lanes = 32;

struct Index {
  unsigned x = 0;
};

/// Those of the thread that is running.
inline Index thread_index, block_index, block_extent;
inline unsigned char* shared_memory = nullptr;
inline size_t shared_bytes = 0;

/// Calls `kernel` once for each thread.
void run_grid(unsigned blocks, unsigned threads, size_t shared, const std::function<void()>& kernel);
void block_barrier();

/// Once all the warp's lanes have called this, `instruction` runs once, on all their operands.
using WarpInstruction = void (*)(void* const (&operands)[lanes]);
void execute_as_warp(WarpInstruction instruction, void* operands);

/// Called as each thread ends (instructions.cpp).
void check_no_copy_pending();

// Launching (runtime.cpp).

cudaError_t launch(const void* kernel, unsigned blocks, unsigned threads, size_t shared, cudaStream_t stream,
                   std::function<void()> call);
/// Faults unless `pointer` is null or points to device memory.
void check_argument(const void* pointer);

}  // namespace dren::emulator
