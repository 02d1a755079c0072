#pragma once

// What the two kernels of convolution share. A block computes one tile of a matrix product, and walks the depth of the
// product in slabs. While its warps multiply one slab out of shared memory, the next ones are on their way there.

#include <dren/engine/cuda/convolution.h>
#include <dren/engine/cuda/kernel.cuh>
#include <dren/engine/error.h>

#include <bit>

namespace dren::cuda {

struct alignas(16) Chunk {
  uint32_t words[4];
};

/// A slab is stored as lines of 128 bytes, each of which spans all the banks of shared memory once.
constexpr int line_chunks = 8;

/// Eight lines at a time are read at the same chunk. Each line orders its chunks differently, so that those eight reads
/// fall in different banks.
__device__ inline int swizzled(int line, int chunk) { return line * line_chunks + (chunk ^ (line & 7)); }

/// The slabs that are in shared memory at once. sm_75 has room for two.
__host__ __device__ constexpr int stages_on(int architecture) { return architecture >= 80 ? 3 : 2; }

/// A block's part of the product, and each warp's part of that. A slab has a line for each of its rows and columns.
template <int Rows, int Columns, int WarpRows, int WarpColumns>
struct Tile {
  static constexpr int rows = Rows, columns = Columns, warp_rows = WarpRows, warp_columns = WarpColumns;
  static constexpr int threads = (Rows / WarpRows) * (Columns / WarpColumns) * warp_size;
  static constexpr int slab_chunks = (Rows + Columns) * line_chunks;
  /// Eight threads copy a line.
  static constexpr int lines_per_pass = threads / line_chunks;

  __device__ static int warp_row() { return threadIdx.x / warp_size / (Columns / WarpColumns) * WarpRows; }
  __device__ static int warp_column() { return threadIdx.x / warp_size % (Columns / WarpColumns) * WarpColumns; }
  __device__ static int own_line() { return threadIdx.x / line_chunks; }
  __device__ static int own_chunk() { return threadIdx.x % line_chunks; }
};

/// A kernel, with what the host must know of its Tile.
template <class Job>
struct TiledKernel {
  template <class Tile>
  static TiledKernel of(void (*kernel)(Job)) {
    return {kernel, Tile::rows, Tile::columns, Tile::threads,
            stages_on(kernel_architecture()) * Tile::slab_chunks * sizeof(Chunk)};
  }

  /// How many of its blocks one processor holds at once.
  int64_t resident_blocks() const { return static_cast<int64_t>(gpu().shared_bytes / shared_bytes); }

  void (*kernel)(Job);
  int rows, columns, threads;
  size_t shared_bytes;
};

/// Divides numbers below 2^31 by multiplying (Granlund and Montgomery, 1994), since a GPU has no integer divider.
class Divisor {
 public:
  explicit Divisor(int divisor)
      : divisor_(std::max(divisor, 1)),
        shift_(std::bit_width(divisor_ - 1U)),
        multiplier_((((uint64_t{1} << shift_) - divisor_) << 32) / divisor_ + 1) {}

  struct Result {
    int quotient, remainder;
  };

  __device__ Result divide(uint32_t n) const {
    const uint32_t quotient = (static_cast<uint32_t>(uint64_t{n} * multiplier_ >> 32) + n) >> shift_;
    return {static_cast<int>(quotient), static_cast<int>(n - quotient * divisor_)};
  }

 private:
  uint32_t divisor_, shift_, multiplier_;
};

/// The kernels count chunks in 32 bits, which is much quicker than in 64.
template <class T>
void check_size(const Patches<T>& patches) {
  const int64_t chunks = patches.batch * patches.y.side * patches.x.side * patches.channels / chunk_width<T>;
  if (std::max(chunks, patches.count()) > 1 << 30) throw OutOfMemory("a convolution on the GPU reads 16 GB at most");
}

/// Finds any chunk of the matrix of patches in the images.
class PatchMatrix {
 public:
  template <class T>
  explicit PatchMatrix(const Patches<T>& patches)
      : images_(reinterpret_cast<const Chunk*>(patches.images)),
        y_(patches.y),
        x_(patches.x),
        count_(patches.count()),
        pixel_chunks_(patches.channels / chunk_width<T>),
        by_out_side_y_(y_.out_side),
        by_out_side_x_(x_.out_side),
        by_taps_x_(x_.taps),
        by_pixel_chunks_(pixel_chunks_) {
    check_size(patches);
  }

  __device__ int count() const { return count_; }

  struct Place {
    int image, y, x;
  };

  __device__ Place place(int patch) const {
    const auto [line, x] = by_out_side_x_.divide(patch);
    const auto [image, y] = by_out_side_y_.divide(line);
    return {image, y, x};
  }

  /// A pixel, and a distance in chunks. A row of the matrix and a column each give one, and their sum is the entry's.
  struct Offset {
    int y, x, chunks;
  };

  __device__ Offset row(int patch) const {
    const Place at = place(patch);
    const int y = at.y * y_.stride - y_.padding;
    const int x = at.x * x_.stride - x_.padding;
    return {patch < count_ ? y : nowhere, x, ((at.image * y_.side + y) * x_.side + x) * pixel_chunks_};
  }

  __device__ Offset column(int chunk) const {
    const auto [tap, within] = by_pixel_chunks_.divide(chunk);
    const auto [y, x] = by_taps_x_.divide(tap);
    return {y < y_.taps ? y : nowhere, x, (y * x_.side + x) * pixel_chunks_ + within};
  }

  /// In the padding, and past the edges of the matrix, it copies zeros.
  __device__ void copy(Chunk* to, const Offset& row, const Offset& column) const {
    const bool inside = static_cast<unsigned>(row.y + column.y) < static_cast<unsigned>(y_.side) &&
                        static_cast<unsigned>(row.x + column.x) < static_cast<unsigned>(x_.side);
    cp_async(to, images_ + (inside ? row.chunks + column.chunks : 0), inside);
  }

 private:
  static constexpr int nowhere = -(1 << 29);

  const Chunk* images_;
  ConvolutionAxis y_, x_;
  int count_, pixel_chunks_;
  Divisor by_out_side_y_, by_out_side_x_, by_taps_x_, by_pixel_chunks_;
};

/// `Loader::fetch(number, slab)` starts the copies of one slab.
template <class Tile, class Loader>
class Pipeline {
 public:
  /// Sends for the first slabs. The caller can prepare its sums while they come.
  __device__ Pipeline(const Loader& loader, int slabs) : loader_(loader), slabs_(slabs) {
    for (int number = 0; number < stages() - 1; ++number) fetch(number, number);
  }

  /// A slab is multiplied in Product::steps steps. `product.read(slab, step)` takes a step's operands into registers,
  /// one step ahead of `product.add(operands)`, so that the tensor cores never wait for shared memory.
  template <class Product>
  __device__ void run(Product& product) const {
    static_assert(Product::steps % 2 == 0);
    typename Product::Operands operands[2];
    int reading = 0;
    int writing = stages() - 1;
    await_slab();
    operands[0] = product.read(stage(reading), 0);
#pragma unroll 1
    for (int number = 0; number < slabs_; ++number) {
#pragma unroll
      for (int step = 0; step < Product::steps; ++step) {
        if (step == Product::steps - 1) {
          await_slab();  // Past its barrier, no warp reads the old stage any more.
          writing = reading;
          reading = reading + 1 < stages() ? reading + 1 : 0;
        }
        operands[(step + 1) % 2] = product.read(stage(reading), (step + 1) % Product::steps);
        product.add(operands[step % 2]);
        if (step == 0) fetch(number + stages() - 1, writing);
      }
    }
  }

 private:
  __device__ static int stages() { return stages_on(architecture()); }
  __device__ static Chunk* stage(int index) { return shared_memory<Chunk>() + index * Tile::slab_chunks; }

  /// Past the last slab the group is empty, which keeps the count of pending groups the same to the end.
  __device__ void fetch(int number, int index) const {
    if (number < slabs_) loader_.fetch(number, stage(index));
    cp_async_commit();
  }

  __device__ static void await_slab() {
    cp_async_wait<1>();  // Of three stages one may still be on its way. With two, copies are never pending.
    block_barrier();
  }

  const Loader& loader_;
  int slabs_;
};

/// The tensor cores cut a float down to TF32, which would make every product too small. Raising it first by the average
/// loss, 2^-11 / (2 ln 2), is almost as good as rounding, in half the instructions. Numbers that fit TF32 stay exact.
__device__ inline float raised_for_tf32(float value) { return value * (1 + 0.7213F * 0x1p-11F); }
__device__ inline uint32_t raised_for_tf32(uint32_t bits) {
  return __float_as_uint(raised_for_tf32(__uint_as_float(bits)));
}

/// A warp's sums, as the tensor cores hold them: in pieces of 16 x 8, of which lane 4 g + t has rows g and g + 8 and
/// columns 2 t and 2 t + 1.
template <class Tile>
struct Sums {
  static constexpr int pieces_down = Tile::warp_rows / 16, pieces_across = Tile::warp_columns / 8;
  static constexpr int own_rows = 2 * pieces_down, own_columns = 2 * pieces_across;

  __device__ static int g() { return lane_number() / 4; }
  __device__ static int t() { return lane_number() % 4; }

  /// Counting among this lane's own rows and columns.
  __device__ float& at(int row, int column) { return pieces[row / 2][column / 2][row % 2 * 2 + column % 2]; }

  float pieces[pieces_down][pieces_across][4];
};

/// The weights of a Filter have a whole number of these, the widest tile.
constexpr int filter_rows_multiple = 128;

/// A lane's columns come in pairs that lie 8 apart. A Filter shuffles the output channels, so that those columns are
/// neighbouring channels and the lane can store them as whole chunks.
template <class T>
__device__ int channel_of_column(int column) {
  constexpr int group = 4 * chunk_width<T>;
  const int piece = column % group / 8;
  const int t = column % 8 / 2;
  return column / group * group + t * chunk_width<T> + 2 * piece + column % 2;
}

}  // namespace dren::cuda
