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

  void map(const Map& map) override;
  void reduce(Reduction reduction, const Axis& axis, const float* x, float* y) override;
  void cumulative_sum(const Axis& axis, bool from_end, const float* x, float* y) override;
  void gather(const Axis& axis, int64_t count, const int32_t* indices, const float* x, float* y) override;
  void gather_gradient(const Axis& axis, int64_t count, const int32_t* indices, const float* dy, float* dx) override;
  void smallest(int64_t rows, int64_t columns, int64_t count, const float* x, int32_t* indices) override;

  void matmul(const MatrixProduct& shape, const float* a, const float* b, float* out) override;
  void squared_distances(const MatrixProduct& shape, const float* a, const float* b, float* out) override;

  void convolve(const Sliding& shape, const float* x, const float* weights, const float* bias, float* y) override;
  void convolve_input_gradient(const Sliding& shape, const float* dy, const float* weights, float* dx) override;
  void convolve_weight_gradient(const Sliding& shape, const float* x, const float* dy, float* dweights) override;

  void pool(Pooling pooling, const Sliding& shape, const float* x, float* y) override;
  void pool_gradient(Pooling pooling, const Sliding& shape, const float* x, const float* dy, float* dx) override;

  void moments(int64_t rows, int64_t channels, const float* x, float* mean, float* variance) override;
  void normalise(const Normalisation& norm, const float* x, const float* residual, float* y) override;
  void normalise_gradient(const Normalisation& norm, const float* x, const float* y, const float* dy,
                          const NormalisationGradients& gradients) override;

  void soft_bins(const SoftBins& bins, const float* x, float* y) override;
  void soft_bins_gradient(const SoftBins& bins, const float* x, const float* dy,
                          const SoftBinsGradients& gradients) override;

  void perplexity_search(int64_t count, float perplexity, const float* distances, float* p) override;
  void student_t_kl_gradient(const StudentTKl& shape, const float* p, const float* z, float* dz) override;

  void adam(const AdamUpdate& update) override;

  std::unique_ptr<Plan> prepare(const FrozenNetwork& network, Precision precision) override;
  std::function<void()> replayable(std::function<void()> step) override;

 private:
  Options options_;
};

/// Runs each family of kernels on `backend` and on the CPU, and throws an Error that names the first to differ.
void self_check(Backend& backend);

}  // namespace dren::cuda
