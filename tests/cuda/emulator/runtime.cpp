// Devices, streams, events and graphs. One lock covers them all, and is held while the GPU runs.

#include "emulator.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

using Work = std::function<void()>;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

struct CUgraph_st {
  std::vector<Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

/// The place in a stream where it was last recorded.
struct CUevent_st {
  cudaStream_t stream = nullptr;
  size_t position = 0;
};

// NOLINTEND(readability-identifier-naming)

namespace dren::emulator {
namespace {

std::recursive_mutex mutex;
thread_local int current_device = 0;

struct Stream : CUstream_st {
  void enqueue(Work work) override {
    const std::scoped_lock lock(mutex);
    if (current_device != device) fault("a thread queued work without making that GPU its current device");
    capture ? capture->nodes.push_back(std::move(work)) : queue.push_back(std::move(work));
  }

  size_t end() const { return done + queue.size(); }

  void run_until(size_t position) {
    for (; done < position; ++done) {
      queue.front()();
      queue.pop_front();
    }
  }

  int device = current_device;
  std::deque<Work> queue;
  size_t done = 0;
  std::optional<CUgraph_st> capture;
};

/// Never destroyed, since static tensors may outlive it.
struct Driver {
  std::deque<Stream> streams;
  std::deque<CUevent_st> events;
  std::vector<std::unique_ptr<char[]>> pinned;
  std::map<const void*, size_t> shared_limits;
}& driver = *new Driver;

Stream& of(cudaStream_t stream) { return *static_cast<Stream*>(stream); }

Stream& not_capturing(cudaStream_t stream) {
  if (of(stream).capture) fault("a call that no graph can hold came during a capture");
  return of(stream);
}

bool has_happened(const CUevent_st& event) {
  return event.stream == nullptr || of(event.stream).done >= event.position;
}

void wait_for(const CUevent_st& event) {
  if (has_happened(event)) return;
  while (machine().hangs) pause();
  unlock_memory(true);
  for (Stream& other : driver.streams) {
    if (machine().reversed && &other != event.stream) other.run_until(other.end());
  }
  of(event.stream).run_until(event.position);
  unlock_memory(false);
}

size_t most_shared_bytes() {
  const int capability = machine().capability;
  return size_t{capability >= 90 ? 227U : capability == 80 ? 163U : capability > 80 ? 99U : 64U} << 10;
}

}  // namespace

Machine& machine() {
  static Machine instance = [] {
    Machine described;
    if (const char* capability = std::getenv("DREN_EMULATED_SM")) described.capability = std::stoi(capability);
    if (const char* fault = std::getenv("DREN_EMULATED_FAULT")) {
      if (std::strcmp(fault, "wrong") == 0) described.working_blocks = 1;
      described.hangs = std::strcmp(fault, "hang") == 0;
      described.untouchable = std::strcmp(fault, "untouchable") == 0;
    }
    return described;
  }();
  return instance;
}

cudaError_t launch(const void* kernel, unsigned blocks, unsigned threads, size_t shared, cudaStream_t stream,
                   Work call) {
  const std::scoped_lock lock(mutex);
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024) return cudaErrorInvalidConfiguration;
  if (threads % lanes != 0) fault("only whole warps are emulated");
  if (shared > driver.shared_limits.try_emplace(kernel, 48 << 10).first->second) return cudaErrorInvalidValue;
  if (--machine().working_launches < 0) return cudaErrorInvalidValue;
  blocks = std::min(blocks, machine().working_blocks);
  stream->enqueue([=, call = std::move(call)] { run_grid(blocks, threads, shared, call); });
  return cudaSuccess;
}

void check_argument(const void* pointer) {
  const std::scoped_lock lock(mutex);
  if (pointer != nullptr && !is_device_memory(pointer, 0)) fault("a kernel was given a pointer to host memory");
}

}  // namespace dren::emulator

using namespace dren::emulator;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation       ? "out of memory"
         : error == cudaErrorInvalidConfiguration ? "invalid configuration argument"
                                                  : "invalid argument";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  if (machine().untouchable) fault("the driver was called");  // No other call comes before this one.
  *version = machine().driver;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().driver < CUDART_VERSION) return cudaErrorInsufficientDriver;
  *count = machine().gpus;
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {machine().name, machine().capability / 10, machine().capability % 10, 4, most_shared_bytes()};
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= machine().gpus) return cudaErrorInvalidValue;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  attributes->ptxVersion = machine().capability;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  const std::scoped_lock lock(mutex);
  if (static_cast<size_t>(value) > most_shared_bytes()) return cudaErrorInvalidValue;
  driver.shared_limits[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::scoped_lock lock(mutex);
  if (current_device != driver.streams.back().device) fault("a thread allocated memory on another GPU");
  *memory = allocate(bytes);
  return *memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

/// A real one may wait for all streams. This one is no help, and only objects as that would.
cudaError_t cudaFree(void* memory) {
  const std::scoped_lock lock(mutex);
  for (Stream& stream : driver.streams) not_capturing(&stream);
  release(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  const std::scoped_lock lock(mutex);
  *memory = driver.pinned.emplace_back(std::make_unique_for_overwrite<char[]>(bytes)).get();
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::scoped_lock lock(mutex);
  *total = machine().memory_bytes;
  *free = *total - std::min(*total, allocated_bytes());
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const std::scoped_lock lock(mutex);
  if (is_device_memory(to, bytes) == (kind == cudaMemcpyDeviceToHost) ||
      is_device_memory(from, bytes) == (kind == cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  if (kind == cudaMemcpyHostToDevice) machine().uploaded_bytes += static_cast<int64_t>(bytes);
  not_capturing(stream).enqueue([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(mutex);
  *stream = &driver.streams.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::scoped_lock lock(mutex);
  wait_for({stream, not_capturing(stream).end()});
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const std::scoped_lock lock(mutex);
  not_capturing(stream).enqueue([awaited = *event] {
    if (!has_happened(awaited)) of(awaited.stream).run_until(awaited.position);
  });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const std::scoped_lock lock(mutex);
  *event = &driver.events.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(mutex);
  *event = {stream, not_capturing(stream).end()};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const std::scoped_lock lock(mutex);
  return has_happened(*event) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(mutex);
  wait_for(*event);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const std::scoped_lock lock(mutex);
  not_capturing(stream).capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::scoped_lock lock(mutex);
  if (!of(stream).capture) return cudaErrorInvalidValue;
  *graph = new CUgraph_st(std::move(*of(stream).capture));
  of(stream).capture.reset();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::scoped_lock lock(mutex);
  ++machine().graph_launches;
  for (const Work& node : executable->nodes) not_capturing(stream).enqueue(node);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming)
