#pragma once

// The process's GPU, and the one stream on which all its work is queued.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

namespace dren::cuda {

/// Throws GpuError or OutOfMemory unless `status` is success. `action` completes "could not ...".
void check(cudaError_t status, const char* action);

struct Gpu {
  int number = 0;
  std::string name;
  int capability = 0;  ///< 90 for sm_90.
  int processors = 0;
  size_t shared_bytes = 0;  ///< The most that one block may ask for.
  bool tensor_cores = true;
};

/// Takes GPU number `rank` modulo their count, before any other call here. Throws an Error that says why it cannot.
void select_gpu(int rank);

const Gpu& gpu();

/// Makes it the calling thread's current device; CUDA starts every thread on device 0. All below do this themselves.
void enter_gpu();

/// A new stream on the GPU.
cudaStream_t create_stream();

/// Where the calling thread's work goes: to the stream that all threads share, or into the thread's Capture.
cudaStream_t stream();

/// Waits for the queued work.
void synchronize();

/// Every upload and every wait announces itself here, because a graph can hold neither. Throws during a Capture.
void involve_host();
/// How often the calling thread has done so.
int64_t host_involvements();

using Graph = std::shared_ptr<CUgraphExec_st>;

/// While one lives, its thread's work is recorded instead of run. Other threads carry on, but one captures at a time.
class Capture {
 public:
  Capture();
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  Graph finish();

  /// Whether the calling thread is capturing.
  static bool active();
  /// Waits for any capture to end, and lets none begin while the lock is held.
  static std::unique_lock<std::mutex> exclude();

 private:
  std::unique_lock<std::mutex> turn_ = exclude();
};

}  // namespace dren::cuda
