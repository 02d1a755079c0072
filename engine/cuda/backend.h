#pragma once

#include <dren/engine/backend.h>

namespace dren::cuda {

/// The shapes of output that one block of a convolution can compute, in pixels by channels. All give the same bits.
enum class TileChoice { automatic, t64x64, t128x64, t128x128, t256x128 };
constexpr TileChoice every_tile[] = {TileChoice::t64x64, TileChoice::t128x64, TileChoice::t128x128,
                                     TileChoice::t256x128};

/// Precision::exact turns `tf32` off. Only checks and benchmarks name a tile.
struct Options {
  bool tf32 = true;  ///< Whether convolutions outside a plan may round their operands to TF32, as PyTorch's do.
  TileChoice tile = TileChoice::automatic;
};

/// The contract on the GPU that select_gpu chose. Each primitive is defined beside its kernels.
class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const Options& options = {});

  /// `tf32` is false here if the GPU lacks it.
  const Options& options() const { return options_; }

  std::string name() const override;

  void* allocate(size_t bytes) override;
  void release(void* memory) noexcept override;
  size_t free_memory() const override;
  void upload(const void* host, void* memory, size_t bytes) override;
  void download(const void* memory, void* host, size_t bytes) override;
  void synchronize() override;

  DREN_PRIMITIVES(DREN_OVERRIDE)

  std::unique_ptr<Plan> prepare(const FrozenNetwork& network, Precision precision) override;
  std::function<void()> replayable(std::function<void()> step) override;

 private:
  Options options_;
};

/// Throws the InputError of any check_indices that has failed since the last call. Every download ends with this.
void refuse_bad_index();

/// Runs each family of kernels on `backend` and on the CPU, and throws a GpuError that names the first to differ.
void self_check(Backend& backend, bool only_plans = false);

/// y[i] = table[bytes[i]][i % channels], all in the GPU's memory.
void look_up(int64_t count, int64_t channels, const uint8_t* bytes, const float* table, float* y);

/// One GPU at each Precision. `fast` convolves in TF32 if the GPU has it.
struct Backends {
  Backend *fast, *exact;
};

/// GPU number `rank` modulo their count. Throws an Error that says why there is none.
Backends open(int rank);

/// The self-check of that GPU, with every tile and at both precisions.
void check_kernels(bool only_plans);

}  // namespace dren::cuda
