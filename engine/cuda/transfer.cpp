// Copies between the host and the GPU.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/memory.h>
#include <dren/engine/cuda/runtime.h>

#include <algorithm>
#include <cstring>
#include <deque>

namespace dren::cuda {
namespace {

cudaEvent_t create_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return event;
}

cudaStream_t upload_stream() {
  static const cudaStream_t created = create_stream();
  return created;
}

/// What `follower` is given from now on waits for what `leader` has been given so far.
void make_wait(cudaStream_t follower, cudaStream_t leader, cudaEvent_t event) {
  check(cudaEventRecord(event, leader), "record an event");
  check(cudaStreamWaitEvent(follower, event, 0), "wait for an event");
}

/// One piece of an upload goes host -> pinned -> on_device -> destination.
///
/// Earlier kernels may still be using the destination, so the slow copy over the bus ends at `on_device` instead. It
/// can then run on a stream of its own, beside those kernels, and only the last copy waits for them.
struct StagingBuffer {
  static constexpr size_t capacity = size_t{4} << 20;

  static StagingBuffer create() {
    StagingBuffer staging{.on_device = allocate(capacity), .uploaded = create_event(), .delivered = create_event()};
    check(cudaMallocHost(&staging.pinned, capacity), "pin memory for uploads");
    make_wait(upload_stream(), stream(), staging.uploaded);  // Queued kernels may still be using the pool's block.
    return staging;
  }

  void upload(const void* host, void* destination, size_t bytes) const {
    check(cudaEventSynchronize(delivered), "finish an earlier upload");
    std::memcpy(pinned, host, bytes);
    check(cudaMemcpyAsync(on_device, pinned, bytes, cudaMemcpyHostToDevice, upload_stream()), "upload");
    make_wait(stream(), upload_stream(), uploaded);
    check(cudaMemcpyAsync(destination, on_device, bytes, cudaMemcpyDeviceToDevice, stream()), "upload");
    check(cudaEventRecord(delivered, stream()), "upload");
  }

  void* pinned = nullptr;
  void* on_device = nullptr;
  cudaEvent_t uploaded = nullptr, delivered = nullptr;
};

/// Grows while the host runs ahead of the GPU, until it holds a batch of 128 images.
class StagingPool {
 public:
  StagingBuffer take() {
    const std::scoped_lock lock(mutex_);
    const bool all_busy = buffers_.empty() || (buffers_.size() < most && !is_idle(buffers_.front()));
    if (all_busy) return StagingBuffer::create();
    const StagingBuffer oldest = buffers_.front();
    buffers_.pop_front();
    return oldest;
  }

  void give_back(const StagingBuffer& staging) {
    const std::scoped_lock lock(mutex_);
    buffers_.push_back(staging);
  }

 private:
  static constexpr size_t most = 20;

  static bool is_idle(const StagingBuffer& staging) { return cudaEventQuery(staging.delivered) == cudaSuccess; }

  std::mutex mutex_;
  std::deque<StagingBuffer> buffers_;
};

}  // namespace

void CudaBackend::upload(const void* host, void* memory, size_t bytes) {
  static StagingPool pool;
  involve_host();
  enter_gpu();
  for (size_t done = 0; done < bytes; done += StagingBuffer::capacity) {
    const StagingBuffer staging = pool.take();
    staging.upload(static_cast<const char*>(host) + done, static_cast<char*>(memory) + done,
                   std::min(StagingBuffer::capacity, bytes - done));
    pool.give_back(staging);
  }
}

void CudaBackend::download(const void* memory, void* host, size_t bytes) {
  involve_host();
  if (bytes > 0) check(cudaMemcpyAsync(host, memory, bytes, cudaMemcpyDeviceToHost, stream()), "download");
  synchronize();
  refuse_bad_index();
}

}  // namespace dren::cuda
