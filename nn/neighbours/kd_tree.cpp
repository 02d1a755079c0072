#include <dren/engine/parallel.h>
#include <dren/nn/neighbours/kd_tree.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace dren {
namespace {

constexpr size_t leaf_size = 16;

bool before(const Neighbour& a, const Neighbour& b) {
  return std::pair(a.squared_distance, a.index) < std::pair(b.squared_distance, b.index);
}

/// Node 1 has all the points, and node n shares its own equally between nodes 2 n and 2 n + 1.
class KdTree {
 public:
  explicit KdTree(const Tensor& points)
      : points_(points.to(cpu())), width_(points.size(1)), order_(first_rows(points.size(0))) {
    const size_t nodes = 4 * order_.size() / leaf_size + 2;
    boxes_.resize(nodes * 2 * width_);
    earliest_.resize(nodes);
    build(1, order_);
  }

  /// Fills `found`, nearest first.
  void search(const float* query, std::span<Neighbour> found) const {
    std::ranges::fill(found, Neighbour{INFINITY, std::numeric_limits<int32_t>::max()});
    visit(1, order_, query, found);
  }

 private:
  const float* point(int32_t row) const { return points_.data() + row * width_; }

  void build(size_t node, std::span<int32_t> rows) {
    float* const low = &boxes_[node * 2 * width_];
    float* const high = low + width_;
    std::copy_n(point(rows[0]), width_, low);
    std::copy_n(point(rows[0]), width_, high);
    for (const int32_t row : rows) {
      const float* const values = point(row);
      for (int64_t axis = 0; axis < width_; ++axis) {
        low[axis] = std::min(low[axis], values[axis]);
        high[axis] = std::max(high[axis], values[axis]);
      }
    }
    earliest_[node] = std::ranges::min(rows);
    if (rows.size() <= leaf_size) return;

    const int32_t widest = std::ranges::max(first_rows(width_), {}, [&](int32_t i) { return high[i] - low[i]; });
    const auto half = std::ssize(rows) / 2;
    const float* const column = points_.data() + widest;
    std::ranges::nth_element(rows, rows.begin() + half, {},
                             [&](int32_t row) { return std::pair(column[row * width_], row); });
    build(2 * node, rows.first(half));
    build(2 * node + 1, rows.subspan(half));
  }

  /// It rounds as squared_distances() does with fused multiply-adds, so that the two agree on what is a tie.
  float squared_distance(const float* query, const float* low, const float* high) const {
    float total = 0;
    for (int64_t axis = 0; axis < width_; ++axis) {
      const float gap = query[axis] - std::clamp(query[axis], low[axis], high[axis]);
      total = std::fma(gap, gap, total);
    }
    return total;
  }

  /// No point of `node` comes before this. Its index spares a visit to every one of many equal points.
  Neighbour best_case(size_t node, const float* query) const {
    const float* const low = &boxes_[node * 2 * width_];
    return {squared_distance(query, low, low + width_), earliest_[node]};
  }

  void visit(size_t node, Rows rows, const float* query, std::span<Neighbour> found) const {
    if (rows.size() <= leaf_size) {
      for (const int32_t row : rows) {
        const Neighbour candidate = {squared_distance(query, point(row), point(row)), row};
        if (!before(candidate, found.back())) continue;
        const auto place = std::ranges::upper_bound(found, candidate, before);
        std::shift_right(place, found.end(), 1);
        *place = candidate;
      }
      return;
    }
    const std::array halves = {rows.first(rows.size() / 2), rows.subspan(rows.size() / 2)};
    const std::array best = {best_case(2 * node, query), best_case(2 * node + 1, query)};
    const size_t nearer = before(best[1], best[0]) ? 1 : 0;
    for (const size_t side : {nearer, 1 - nearer}) {
      if (before(best[side], found.back())) visit(2 * node + side, halves[side], query, found);
    }
  }

  Tensor points_;
  int64_t width_;
  std::vector<int32_t> order_;     ///< The rows, with those of each node together.
  std::vector<float> boxes_;       ///< For each node, the lowest of each column and then the highest.
  std::vector<int32_t> earliest_;  ///< For each node, its lowest row.
};

}  // namespace

Neighbours nearest_in_tree(const Tensor& points, const Tensor& queries, int64_t k) {
  const KdTree tree(points);
  const Tensor on_host = queries.to(cpu());
  Neighbours found = {k, std::vector<Neighbour>(queries.size(0) * k)};
  parallel_chunks(queries.size(0), 256, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      tree.search(on_host.data() + i * queries.size(1), std::span(found.all).subspan(i * k, k));
    }
  });
  return found;
}

}  // namespace dren
