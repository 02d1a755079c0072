// A picture's signature is its spectrum without the phases, which mirroring, turning and shifting leave alone. The
// pictures with the nearest signatures are its candidates, and the pixels confirm them. A trunk's features would serve
// less well: they put a turned copy no nearer than another picture of the same surface, and would tie the split to the
// trunk.

#include <dren/data/alignment.h>
#include <dren/data/disjoint_sets.h>
#include <dren/engine/parallel.h>
#include <dren/engine/random.h>
#include <dren/nn/dren/copies.h>
#include <dren/nn/neighbours/knn.h>
#include <dren/nn/rows.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace dren {
namespace {

/// Calls `use` with each leaf of a random projection tree, which halves the rows along the line between two of them.
void for_each_leaf(const Tensor& points, std::span<int32_t> rows, int64_t leaf_size, Random& random,
                   const std::function<void(std::span<const int32_t>)>& use) {
  if (std::ssize(rows) <= leaf_size) return use(rows);
  const int64_t width = points.size(1);
  const auto point = [&](int64_t row) { return points.data() + row * width; };
  const float* from = point(rows[random.below(std::ssize(rows))]);
  const float* to = point(rows[random.below(std::ssize(rows))]);
  std::vector<std::pair<float, int32_t>> along;
  for (const int32_t row : rows) {
    const float* p = point(row);
    along.emplace_back(std::inner_product(p, p + width, to, 0.F) - std::inner_product(p, p + width, from, 0.F), row);
  }
  std::ranges::sort(along);
  std::ranges::transform(along, rows.begin(), &std::pair<float, int32_t>::second);
  for_each_leaf(points, rows.first(rows.size() / 2), leaf_size, random, use);
  for_each_leaf(points, rows.subspan(rows.size() / 2), leaf_size, random, use);
}

/// Joins pictures into sets as their candidates are confirmed.
class Search {
 public:
  Search(std::span<const std::string> thumbnails, const Progress& progress)
      : thumbnails_(thumbnails),
        spectra_(spectra_of(thumbnails, progress)),
        sets_(std::ssize(thumbnails)),
        misses_(thumbnails.size()),
        has_copy_(thumbnails.size()) {}

  Tensor signatures() const {
    Tensor result = Tensor::empty({std::ssize(spectra_), spectrum_rings * spectrum_harmonics});
    float* next = result.data();
    for (const Spectrum& spectrum : spectra_)
      next = std::ranges::transform(spectrum, next, [](auto value) { return std::sqrt(std::norm(value)); }).out;
    return result;
  }

  /// Every picture's nearest candidate is tried, then every second nearest, and so on, unless the two are joined
  /// already.
  void confirm(std::span<const int32_t> rows, const Neighbours& candidates) {
    for (int64_t rank = 0; rank < candidates.k; ++rank) {
      std::vector<std::pair<int32_t, int32_t>> pairs;
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        const Neighbour candidate = candidates.of(i)[rank];
        const auto [a, b] = std::minmax(rows[i], rows[candidate.index]);
        if (sets_.first(a) == sets_.first(b) || !is_worth_trying(rows[i], candidate)) continue;
        if (tried_.emplace(a, b).second) pairs.emplace_back(rows[i], rows[candidate.index]);
      }
      std::vector<char> confirmed(pairs.size());
      parallel_for(std::ssize(pairs), [&](int64_t p) {
        const auto [a, b] = pairs[p];
        confirmed[p] = static_cast<char>(are_near_copies(thumbnails_[a], spectra_[a], thumbnails_[b], spectra_[b]));
      });
      for (size_t p = 0; p < pairs.size(); ++p) {
        const auto [a, b] = pairs[p];
        if (confirmed[p] == 0) {
          ++misses_[a];
          continue;
        }
        sets_.join(a, b);
        has_copy_[a] = has_copy_[b] = true;
      }
    }
  }

  std::vector<int64_t> firsts() { return sets_.firsts(); }

 private:
  /// Unrelated pictures seldom come within this distance. A picture that has a copy may be part of a longer video or a
  /// fixed scene, and so looks further. A miss or two ends its search, which bounds the work where all look alike.
  bool is_worth_trying(int32_t row, const Neighbour& candidate) const {
    return candidate.squared_distance < 0.013F ? misses_[row] < 2 : has_copy_[row] && misses_[row] == 0;
  }

  std::span<const std::string> thumbnails_;
  std::vector<Spectrum> spectra_;
  DisjointSets sets_;
  std::vector<int> misses_;
  std::vector<bool> has_copy_;
  std::set<std::pair<int32_t, int32_t>> tried_;
};

}  // namespace

std::vector<int64_t> find_near_copies(std::span<const std::string> thumbnails, const Progress& progress,
                                      int64_t leaf_size) {
  constexpr int candidates = 10;
  const int64_t count = std::ssize(thumbnails);
  if (count == 0) return {};
  Search search(thumbnails, progress);
  const Tensor signatures = search.signatures();
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  Random random({0});
  // Two copies that one tree parts are likely to share a leaf in another.
  const int trees = count <= leaf_size ? 1 : 4;
  int64_t done = 0;
  for (int tree = 0; tree < trees; ++tree) {
    for_each_leaf(signatures, rows, leaf_size, random, [&](std::span<const int32_t> leaf) {
      search.confirm(leaf, nearest_others(rows_of(signatures, leaf), candidates));
      progress.step("Comparing copies", done += std::ssize(leaf), trees * count);
    });
  }
  return search.firsts();
}

}  // namespace dren
