#include <dren/engine/cpu/backend.h>
#include <dren/engine/cpu/matmul.h>
#include <dren/engine/cpu/tasks.h>

#include <algorithm>
#include <array>

namespace dren::host {
namespace {

// One task's part of a product. Its left operand, one panel and its results fit the second-level cache together.
constexpr int64_t block_rows = 192;
constexpr int64_t block_columns = 256;
constexpr int64_t block_steps = 256;

/// A weight gradient with few rows does little but read its right operand, which is quickest a few pages at a time.
int64_t steps_in_block(const DenseProduct& product) {
  return product.a.transposed && product.rows <= 16 ? 32 : block_steps;
}

/// Piece `number` of `count` items that are cut into pieces of `size`.
Range piece_of(int64_t count, int64_t size, int64_t number) {
  return {number * size, std::min(count, (number + 1) * size)};
}

/// A transposed operand would need a new page at every step, so its block is copied first.
void gather_transposed(const Kernels& kernels, const DenseProduct& product, Range steps, Range rows, float* to,
                       int64_t to_stride) {
  Rectangle block = {steps.size(), rows.size(), nullptr, product.a.stride, to, to_stride};
  if (product.gather_a) return product.gather_a(steps.begin, rows.begin, block);
  block.from = product.a.data + steps.begin * product.a.stride + rows.begin;
  kernels.copy(block);
}

void multiply_block(const Kernels& kernels, const DenseProduct& product, Range rows, Range columns, Range depth,
                    float* out) {
  const int64_t width = panel_width(kernels, product.columns);
  const int64_t most_steps = ceil_div(depth.size(), ceil_div(depth.size(), steps_in_block(product)));
  const int64_t gathered_stride = round_up(rows.size(), 2 * floats_in_cache_line) + floats_in_cache_line;
  const bool transposed = product.a.transposed;
  const Buffer<float> scratch = make_buffer(most_steps * (width + (transposed ? gathered_stride : 0)));
  float* const gathered = scratch.get() + most_steps * width;

  std::array<Row, block_rows> row_list;
  for (int64_t r = 0; r < rows.size(); ++r) {
    const int64_t input = transposed ? r : (rows.begin + r) * product.a.stride;
    row_list[r] = {input * int64_t{sizeof(float)}, (rows.begin + r) * product.out_stride};
  }
  for (int64_t done = 0; done < depth.size(); done += most_steps) {
    const Range steps = {depth.begin + done, std::min(depth.begin + done + most_steps, depth.end)};
    if (transposed) gather_transposed(kernels, product, steps, rows, gathered, gathered_stride);
    MatrixView b = product.b;
    b.data += steps.begin * (b.transposed ? 1 : b.stride);
    const Run run = {0, steps.size()};
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      const Panel panel = {column, std::min(width, product.columns - column), width, scratch.get()};
      panel.pack(kernels, b, steps.size());
      kernels.multiply({.term = product.term,
                        .input = transposed ? gathered : product.a.data + steps.begin,
                        .rows = row_list.data(),
                        .row_count = rows.size(),
                        .runs = &run,
                        .run_count = 1,
                        .step_bytes = (transposed ? gathered_stride : 1) * int64_t{sizeof(float)},
                        .panel = panel.values,
                        .panel_width = width,
                        .columns = panel.columns,
                        .output = out + column,
                        .epilogue = {.bias = done == 0 && product.bias != nullptr ? product.bias + column : nullptr,
                                     .addend = done > 0 || product.accumulate ? out + column : nullptr},
                        .fetch = {panel.values}});
    }
  }
}

/// Whether the product is shaped as a weight gradient is, and does nothing but fill a whole matrix.
bool is_weight_gradient(const DenseProduct& product) {
  return product.a.transposed && !product.accumulate && product.bias == nullptr &&
         product.out_stride == product.columns;
}

/// A weight gradient with few columns would leave most lanes idle, and its transpose is as easy to read.
bool is_better_transposed(const Kernels& kernels, const DenseProduct& product) {
  return is_weight_gradient(product) && !product.b.transposed && !product.gather_a &&
         product.columns <= kernels.lanes && product.rows >= kernels.wide_panel;
}

DenseProduct dense(const MatrixProduct& shape, const float* a, const float* b, float* out) {
  return {.rows = shape.rows,
          .columns = shape.columns,
          .depth = shape.depth,
          .a = {a, shape.a_stride, shape.transpose_a},
          .b = {b, shape.b_stride, shape.transpose_b},
          .out = out,
          .out_stride = shape.out_stride,
          .bias = shape.bias};
}

}  // namespace

void multiply(const Kernels& kernels, const DenseProduct& product) {
  if (is_better_transposed(kernels, product)) {
    const Buffer<float> turned = make_buffer(product.rows * product.columns);
    multiply(kernels, {product.columns,
                       product.rows,
                       product.depth,
                       {product.b.data, product.b.stride, true},
                       {product.a.data, product.a.stride},
                       turned.get()});
    return kernels.transpose({product.columns, product.rows, turned.get(), product.rows, product.out, product.columns});
  }
  const int64_t column_blocks = ceil_div(product.columns, block_columns);
  int64_t row_blocks = ceil_div(product.rows, block_rows);
  // A weight gradient is small and deep, so its depth is shared out too. That changes the order of its sums, and must
  // therefore depend on the shape alone.
  const int64_t slices = is_weight_gradient(product)
                             ? std::max<int64_t>(1, std::min(16 / (row_blocks * column_blocks), product.depth / 1024))
                             : 1;
  constexpr int64_t least_task = 1 << 20;
  const int64_t tasks =
      std::min<int64_t>(thread_count(), product.rows * product.columns * product.depth / least_task + 1);
  row_blocks = round_up(row_blocks, ceil_div(tasks, column_blocks * slices));
  const int64_t rows = round_up(ceil_div(product.rows, row_blocks), Strip::tile_rows);
  row_blocks = ceil_div(product.rows, rows);

  const int64_t size = product.rows * product.columns;
  const Buffer<float> partial = slices > 1 ? make_buffer(slices * size) : nullptr;
  parallel_for(slices * row_blocks * column_blocks, [&](int64_t task) {
    const int64_t slice = task / (row_blocks * column_blocks);
    multiply_block(kernels, product, piece_of(product.rows, rows, task / column_blocks % row_blocks),
                   piece_of(product.columns, block_columns, task % column_blocks),
                   piece_of(product.depth, ceil_div(product.depth, slices), slice),
                   slices > 1 ? &partial[slice * size] : product.out);
  });
  if (slices > 1) CpuBackend(kernels).reduce(Reduction::sum, {1, slices, size}, partial.get(), product.out);
}

void CpuBackend::matmul(const MatrixProduct& shape, const float* a, const float* b, float* out) {
  // Threads take whole matrices. With a single one, they share its blocks.
  parallel_for(shape.batch, [&](int64_t i) {
    multiply(kernels_, dense(shape, a + i * shape.a_size(), b + i * shape.b_size(), out + i * shape.out_size()));
  });
}

void CpuBackend::squared_distances(const MatrixProduct& shape, const float* a, const float* b, float* out) {
  DenseProduct product = dense({shape.rows, shape.columns, shape.depth, false, true}, a, b, out);
  product.term = Term::squared_difference;
  multiply(kernels_, product);
}

}  // namespace dren::host
