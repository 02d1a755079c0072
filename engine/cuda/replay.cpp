// A training step is hundreds of kernels of a few microseconds each, and launching one takes about as long as running
// it. A CUDA graph launches them all in one call.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/memory.h>
#include <dren/engine/cuda/runtime.h>

namespace dren::cuda {
namespace {

class Replay {
 public:
  explicit Replay(std::function<void()> step) : step_(std::move(step)) {}

  void operator()() {
    if (Capture::active()) return step_();  // It is part of a larger step.
    if (too_large_) return step_();
    if (!warmed_up_) return warm_up();
    if (graph_ == nullptr) record();
    check(cudaGraphLaunch(graph_.get(), stream()), "replay a step");
    if (too_large_) forget();
  }

 private:
  /// A plain run loads the kernels, starts cuBLAS and fills the pool. A step that involves the host stays plain.
  void warm_up() {
    const int64_t before = host_involvements();
    step_();
    warmed_up_ = host_involvements() == before;
  }

  /// A graph keeps its temporaries to itself, and an epoch's short last batch needs nearly as much again. So a step
  /// that takes over a third of the free memory stays plain too. Its kernels are long enough to hide their launches.
  void record() {
    const size_t free_before = free_memory();
    auto reservation = std::make_unique<Reservation>();
    const Reservation::Filling filling(*reservation);
    Capture capture;
    step_();
    graph_ = capture.finish();
    reservation_ = std::move(reservation);
    too_large_ = free_memory() < free_before - free_before / 3;
  }

  void forget() {
    graph_.reset();
    reservation_.reset();
  }

  std::function<void()> step_;  ///< It keeps alive the tensors that the graph reads and writes.
  bool warmed_up_ = false;
  bool too_large_ = false;
  std::unique_ptr<Reservation> reservation_;
  Graph graph_;
};

}  // namespace

std::function<void()> CudaBackend::replayable(std::function<void()> step) {
  return [replay = std::make_shared<Replay>(std::move(step))] { (*replay)(); };
}

}  // namespace dren::cuda
