#include <dren/engine/cuda/runtime.h>
#include <dren/engine/device.h>

#include <regex>

namespace dren::cuda {
namespace {

constexpr int oldest_capability = 75;

Gpu selected;
cudaStream_t shared_stream = nullptr;
cudaStream_t capture_stream = nullptr;

thread_local bool capturing = false;
thread_local int64_t involvements = 0;

int count_gpus() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "ask the driver for its version");
  if (driver == 0) throw Error("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw Error(text("the NVIDIA driver supports CUDA ", driver / 1000, ".", driver % 1000 / 10,
                     ", and this build needs CUDA ", CUDART_VERSION / 1000));
  }
  if (status == cudaErrorNoDevice) throw Error("no NVIDIA GPU is visible");
  check(status, "count the GPUs");
  return count;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, lest a program that has CUDA code of its own take it for its own.
  const std::string message = text("CUDA could not ", action, ": ", cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw GpuError(message);
}

void select_gpu(int rank) {
  const int number = rank % count_gpus();
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, number), "read the GPU's properties");
  const int capability = 10 * properties.major + properties.minor;
  if (capability < oldest_capability) {
    throw Error(text(properties.name, " is an sm_", capability, " GPU; sm_", oldest_capability, " or later is needed"));
  }
  selected = {number, properties.name, capability, properties.multiProcessorCount, properties.sharedMemPerBlockOptin};
  // No property tells the small Turing chips from the others.
  selected.tensor_cores = capability > 75 || !std::regex_search(selected.name, std::regex(R"(GTX|\b(MX|T)\d{3})"));
  shared_stream = create_stream();
  capture_stream = create_stream();
}

const Gpu& gpu() { return selected; }

// Every time, since a program with CUDA code of its own may have moved the thread to another GPU.
void enter_gpu() { check(cudaSetDevice(selected.number), "use the GPU"); }

cudaStream_t create_stream() {
  enter_gpu();
  cudaStream_t created = nullptr;
  // While a blocking stream is being captured, no thread may use the default stream, as cuBLAS does when it starts.
  check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "create a stream");
  return created;
}

cudaStream_t stream() {
  enter_gpu();
  return capturing ? capture_stream : shared_stream;
}

void synchronize() {
  involve_host();
  check(cudaStreamSynchronize(stream()), "finish the queued work");
}

void involve_host() {
  if (capturing) throw Error("replayable: the step uploads, downloads or waits, which it did not do the time before");
  ++involvements;
}

int64_t host_involvements() { return involvements; }

Capture::Capture() {
  enter_gpu();
  // The relaxed mode lets the pool call cudaMalloc meanwhile, and puts no limits on other threads.
  check(cudaStreamBeginCapture(capture_stream, cudaStreamCaptureModeRelaxed), "begin a graph");
  capturing = true;
}

Capture::~Capture() {
  if (!capturing) return;
  capturing = false;
  cudaGraph_t abandoned = nullptr;
  if (cudaStreamEndCapture(capture_stream, &abandoned) == cudaSuccess) cudaGraphDestroy(abandoned);
}

Graph Capture::finish() {
  capturing = false;
  cudaGraph_t recorded = nullptr;
  check(cudaStreamEndCapture(capture_stream, &recorded), "record a graph");
  cudaGraphExec_t executable = nullptr;
  const cudaError_t status = cudaGraphInstantiateWithFlags(&executable, recorded, 0);
  cudaGraphDestroy(recorded);
  check(status, "prepare a graph");
  return {executable, cudaGraphExecDestroy};
}

bool Capture::active() { return capturing; }

std::unique_lock<std::mutex> Capture::exclude() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

}  // namespace dren::cuda
