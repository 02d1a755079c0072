// Attention as two matrix products with a softmax between them. A head's keys and values are packed once, and its
// queries pass in blocks whose scores stay in the cache, so the tokens x tokens matrix is never stored.

#include <dren/engine/cpu/attention.h>
#include <dren/engine/cpu/packed.h>
#include <dren/engine/cpu/tasks.h>

#include <cmath>

namespace dren::host {
namespace {

constexpr int64_t block_queries = 16 * Strip::tile_rows;

/// `x` and `y` point to the head's first query and first result.
void attend_in_head(const Kernels& kernels, Term term, const AttentionShape& shape, const float* x, float* y) {
  const int64_t tokens = shape.tokens;
  const int64_t width = shape.heads * shape.head_width;
  // Whole panels are quicker than ragged ones. The scores past the last token are never read.
  const int64_t columns =
      round_up(tokens, tokens % kernels.wide_panel <= kernels.lanes ? kernels.lanes : kernels.wide_panel);
  const PackedMatrix keys(kernels, shape.head_width, columns, {.term = term, .may_cross = true}, [&](Panel panel) {
    panel.columns = std::min(panel.columns, tokens - panel.first_column);
    panel.pack(kernels, {x + width, 3 * width, true}, shape.head_width);
  });
  const PackedMatrix values(kernels, tokens, shape.head_width, {.term = term, .may_cross = true},
                            [&](const Panel& panel) { panel.pack(kernels, {x + 2 * width, 3 * width}, tokens); });

  const Buffer<float> scores = make_buffer(block_queries * columns);
  const int64_t tiles = ceil_div(tokens, Strip::tile_rows);
  const int64_t blocks = ceil_div(tokens, block_queries);
  for (int64_t block = 0; block < blocks; ++block) {
    const Range own = part_of(tiles, blocks, block);
    const int64_t first = own.begin * Strip::tile_rows;
    const int64_t count = std::min(tokens, own.end * Strip::tile_rows) - first;
    keys.multiply_rows(x + first * 3 * width, strided_rows(count, 3 * width, columns), {0, keys.panels()},
                       scores.get());
    kernels.softmax_rows(count, tokens, columns, 1 / std::sqrt(static_cast<float>(shape.head_width)), scores.get());
    values.multiply_rows(scores.get(), strided_rows(count, columns, width), {0, values.panels()}, y + first * width);
  }
}

}  // namespace

void attend(const Kernels& kernels, Term term, const AttentionShape& shape, const float* x, float* y) {
  parallel_for(shape.batch * shape.heads, [&](int64_t task) {
    const int64_t image = task / shape.heads * shape.tokens * shape.heads * shape.head_width;
    const int64_t head = task % shape.heads * shape.head_width;
    attend_in_head(kernels, term, shape, x + 3 * image + head, y + image + head);
  });
}

}  // namespace dren::host
