// The implicit GEMM: patches times filter. It serves the forward pass, the gradient for the input and the frozen plan.
// A line of a slab is 128 bytes of one patch, or of one output channel's weights.

#include <dren/engine/cuda/pipeline.cuh>

#include <bit>
#include <vector>

namespace dren::cuda {
namespace {

template <class T>
struct Job {
  PatchMatrix patches;
  const Chunk* weights;
  const float* biases;
  int row_chunks, channels, slabs, tiles_across;
  Output<T> output;
};

template <class T, class Tile>
class Loader {
 public:
  __device__ Loader(const Job<T>& job, int first_patch, int first_channel)
      : job_(job),
        weights_(job.weights + int64_t{first_channel + Tile::own_line()} * job.row_chunks + Tile::own_chunk()) {
#pragma unroll
    for (int pass = 0; pass < patch_passes; ++pass) {
      rows_[pass] = job.patches.row(first_patch + pass * Tile::lines_per_pass + Tile::own_line());
    }
  }

  __device__ void fetch(int number, Chunk* slab) const {
    Chunk* own = slab + swizzled(Tile::own_line(), Tile::own_chunk());
    const auto column = job_.patches.column(number * line_chunks + Tile::own_chunk());
#pragma unroll
    for (int pass = 0; pass < patch_passes; ++pass) job_.patches.copy(own + pass * Tile::threads, rows_[pass], column);
#pragma unroll
    for (int line = 0; line < Tile::columns; line += Tile::lines_per_pass) {
      cp_async(own + (Tile::rows + line) * line_chunks, weights_ + (line * job_.row_chunks + number * line_chunks),
               true);
    }
  }

 private:
  static constexpr int patch_passes = Tile::rows / Tile::lines_per_pass;

  const Job<T>& job_;
  const Chunk* weights_;
  PatchMatrix::Offset rows_[patch_passes];
};

/// fp16 for halves and TF32 for floats. Counted in words, their operands are laid out alike. A step is two chunks deep.
template <class T, class Tile>
struct TensorCores : Sums<Tile> {
  using Sums<Tile>::pieces_down, Sums<Tile>::pieces_across;
  static constexpr int steps = line_chunks / 2;

  struct Operands {
    uint32_t a[pieces_down][4];
    uint32_t b[pieces_across / 2][4];  ///< Two pieces each.
  };

  __device__ static Operands read(const Chunk* slab, int step) {
    const int lane = lane_number();
    const Chunk* a = slab + swizzled(Tile::warp_row() + lane % 16, 2 * step + lane / 16);
    const Chunk* b =
        slab + swizzled(Tile::rows + Tile::warp_column() + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
    Operands operands;
#pragma unroll
    for (int i = 0; i < pieces_down; ++i) ldmatrix(operands.a[i], a + i * 16 * line_chunks);
#pragma unroll
    for (int j = 0; j < pieces_across / 2; ++j) ldmatrix(operands.b[j], b + j * 16 * line_chunks);
    return operands;
  }

  __device__ void add(Operands& operands) {
#pragma unroll
    for (int i = 0; i < pieces_down; ++i) {
      if constexpr (std::is_same_v<T, float>) {
#pragma unroll
        for (uint32_t& word : operands.a[i]) word = raised_for_tf32(word);  // The filter is raised already.
      }
#pragma unroll
      for (int j = 0; j < pieces_across; ++j) {
        const uint32_t* b = operands.b[j / 2] + j % 2 * 2;
        if constexpr (std::is_same_v<T, float>) {
          mma_tf32(this->pieces[i][j], operands.a[i], b[0], b[1]);
        } else {
          mma_fp16(this->pieces[i][j], operands.a[i], b[0], b[1]);
        }
      }
    }
  }
};

/// The same sums from plain float arithmetic. A step is one chunk deep.
template <class T, class Tile>
struct PlainCores : Sums<Tile> {
  using Sums<Tile>::own_rows, Sums<Tile>::own_columns, Sums<Tile>::g, Sums<Tile>::t;
  static constexpr int steps = line_chunks;

  struct Operands {
    Floats<4> a[own_rows], b[own_columns];
  };

  __device__ static Operands read(const Chunk* slab, int step) {
    Operands operands;
#pragma unroll
    for (int i = 0; i < own_rows; ++i) {
      operands.a[i] = load_16_bytes<Floats<4>>(slab + swizzled(Tile::warp_row() + g(), step) + i * 8 * line_chunks);
    }
#pragma unroll
    for (int j = 0; j < own_columns; ++j) {
      const int line = Tile::rows + Tile::warp_column() + 2 * t() + j % 2;
      operands.b[j] = load_16_bytes<Floats<4>>(slab + swizzled(line, step) + j / 2 * 8 * line_chunks);
    }
    return operands;
  }

  __device__ void add(const Operands& operands) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int i = 0; i < own_rows; ++i) {
#pragma unroll
        for (int j = 0; j < own_columns; ++j) this->at(i, j) += operands.a[i][k] * operands.b[j][k];
      }
    }
  }
};

/// A lane's results: of every 8th patch, every 4th chunk of the channels.
template <class T, class Tile>
class Results {
 public:
  __device__ Results(const Job<T>& job, int first_patch, int first_channel)
      : job_(job),
        patch_(first_patch + Tile::warp_row() + Sums<Tile>::g()),
        channel_(first_channel + Tile::warp_column() + Sums<Tile>::t() * width) {}

  /// The sums start as bias + residual. All of the residual is asked for before any is used, so that it arrives in one
  /// round trip, while the block waits for its first slab anyway.
  __device__ void start(Sums<Tile>& sums) const {
    Chunk residuals[rows][chunks] = {};
    if (job_.output.residual != nullptr) {
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const T* pixel = job_.output.residual + offset(job_.patches.place(patch_ + 8 * row));
#pragma unroll
        for (int chunk = 0; chunk < chunks; ++chunk) {
          if (exists(row, chunk)) residuals[row][chunk] = load_16_bytes<Chunk>(pixel + channel(chunk));
        }
      }
    }
#pragma unroll
    for (int column = 0; column < chunks * width; column += 4) {
      const Floats<4> biases = load<4>(job_.biases + channel(column / width) + column % width);
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const auto added = as_floats(std::bit_cast<Vector<T, width>>(residuals[row][column / width]));
#pragma unroll
        for (int i = 0; i < 4; ++i) sums.at(row, column + i) = biases[i] + added[column % width + i];
      }
    }
  }

  template <bool HasGelu>
  __device__ void finish(Sums<Tile>& sums) const {
    if (HasGelu && job_.output.activation == Activation::gelu) {
#pragma unroll
      for (int i = 0; i < rows * chunks * width; ++i) {
        float& sum = sums.at(i % rows, i / rows);
        sum *= 0.5F + 0.5F * std::erf(sum * 0.70710678F);
      }
    }
    const float floor = job_.output.activation == Activation::relu ? 0 : -INFINITY;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const auto place = job_.patches.place(patch_ + 8 * row);
      bool overflowed = false;
#pragma unroll
      for (int chunk = 0; chunk < chunks; ++chunk) {
        if (!exists(row, chunk)) continue;
        Floats<width> values;
#pragma unroll
        for (int i = 0; i < width; ++i) values[i] = larger(sums.at(row, chunk * width + i), floor);
        store(job_.output.data + offset(place) + channel(chunk), values);
        overflowed |= overflows<T>(values);
      }
      if (overflowed) job_.output.overflowed[place.image] = 1;
    }
  }

 private:
  static constexpr int width = chunk_width<T>;
  static constexpr int rows = Sums<Tile>::own_rows, chunks = Sums<Tile>::own_columns / width;

  __device__ int channel(int chunk) const { return channel_ + 4 * chunk * width; }
  __device__ bool exists(int row, int chunk) const {
    return patch_ + 8 * row < job_.patches.count() && channel(chunk) < job_.channels;
  }
  __device__ int64_t offset(const PatchMatrix::Place& place) const {
    return place.image * job_.output.image_stride + place.y * job_.output.row_stride +
           place.x * job_.output.pixel_stride;
  }

  const Job<T>& job_;
  int patch_, channel_;
};

/// Blocks that read the same patches are numbered together, so that they find them in the L2 cache.
template <class T, template <class, class> class Product, class Tile>
__global__ void __launch_bounds__(Tile::threads) multiply_patches(const Job<T> job) {
  const int first_patch = blockIdx.x / job.tiles_across * Tile::rows;
  const int first_channel = blockIdx.x % job.tiles_across * Tile::columns;
  const Loader<T, Tile> loader(job, first_patch, first_channel);
  const Pipeline<Tile, Loader<T, Tile>> pipeline(loader, job.slabs);
  const Results<T, Tile> results(job, first_patch, first_channel);
  Product<T, Tile> product;
  results.start(product);
  pipeline.run(product);
  // Only plans have GELU, and none uses TF32, whose kernels have no registers to spare for it.
  results.template finish<!std::is_same_v<Product<T, Tile>, TensorCores<float, Tile>>>(product);
}

template <class T, template <class, class> class Product, class Tile>
TiledKernel<Job<T>> tiled() {
  return TiledKernel<Job<T>>::template of<Tile>(multiply_patches<T, Product, Tile>);
}

/// A guess at the time, in no unit. A processor takes its share of the tiles, and a slab costs what it takes to fetch.
/// A block that is alone on its processor has none to work while it starts and finishes.
template <class T>
int64_t cost(const TiledKernel<Job<T>>& kernel, int64_t patches, const Job<T>& job) {
  if (kernel.resident_blocks() == 0) return INT64_MAX;
  const int64_t tiles = ceil_div(patches, kernel.rows) * ceil_div(job.channels, kernel.columns);
  const int idle_slabs = kernel.resident_blocks() == 1 ? 6 : 1;
  return ceil_div(tiles, gpu().processors) * (kernel.rows + kernel.columns) * (job.slabs + idle_slabs);
}

template <class T>
TiledKernel<Job<T>> choose_kernel(int64_t patches, const Job<T>& job, const Options& options) {
  if constexpr (std::is_same_v<T, float>) {
    if (!options.tf32 || job.output.activation == Activation::gelu)
      return tiled<T, PlainCores, Tile<128, 64, 64, 32>>();
  }
  // In the order of TileChoice.
  const std::vector kernels = {
      tiled<T, TensorCores, Tile<64, 64, 32, 32>>(), tiled<T, TensorCores, Tile<128, 64, 32, 64>>(),
      tiled<T, TensorCores, Tile<128, 128, 64, 64>>(), tiled<T, TensorCores, Tile<256, 128, 64, 64>>()};
  if (options.tile != TileChoice::automatic) {
    const auto& asked_for = kernels[static_cast<int>(options.tile) - 1];
    if (asked_for.resident_blocks() > 0) return asked_for;
  }
  return *std::min_element(kernels.begin(), kernels.end(),
                           [&](const auto& a, const auto& b) { return cost(a, patches, job) < cost(b, patches, job); });
}

}  // namespace

int kernel_architecture() {
  static const int architecture = [] {
    enter_gpu();
    cudaFuncAttributes attributes{};
    const auto kernel = multiply_patches<Half, TensorCores, Tile<64, 64, 32, 32>>;
    check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)), "load this build's kernels");
    return attributes.ptxVersion;
  }();
  return architecture;
}

template <class T>
void multiply(const Patches<T>& patches, const Filter<T>& filter, const Output<T>& output, const Options& options) {
  Job<T> job{.patches = PatchMatrix(patches),
             .weights = reinterpret_cast<const Chunk*>(filter.weights.data()),
             .biases = filter.biases.data(),
             .row_chunks = static_cast<int>(filter.row_chunks),
             .channels = static_cast<int>(filter.outputs),
             .slabs = static_cast<int>(ceil_div(patches.depth(), line_chunks * chunk_width<T>)),
             .output = output};
  const auto chosen = choose_kernel(patches.count(), job, options);
  job.tiles_across = ceil_div(job.channels, chosen.columns);
  launch(chosen.kernel,
         {ceil_div(patches.count(), chosen.rows) * job.tiles_across, chosen.threads, chosen.shared_bytes}, job);
}

template void multiply(const Patches<float>&, const Filter<float>&, const Output<float>&, const Options&);
template void multiply(const Patches<Half>&, const Filter<Half>&, const Output<Half>&, const Options&);

}  // namespace dren::cuda
