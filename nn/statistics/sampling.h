#pragma once

// Choosing the rows that a step learns from, so that its cost stops growing with the data set.

#include <cstdint>
#include <span>
#include <vector>

namespace dren {

/// Enough for the first principal axes.
constexpr int64_t rows_for_statistics = 2048;

/// How many rows of `width` numbers a fit learns from. More would cost time and teach it little.
constexpr int64_t rows_to_fit(int64_t width) { return (int64_t{1} << 27) / width; }

/// 0 ... count - 1, or a seeded sample of `limit` of them if there are more; rising.
std::vector<int32_t> sample_indices(int64_t count, int64_t limit, uint64_t seed);
/// The same among `rows`, in their order.
std::vector<int32_t> sample_of(std::span<const int32_t> rows, int64_t limit, uint64_t seed);

/// The rising positions of about `limit` of `labels`. The largest classes are cut first, down to one common size, which
/// is at least five. Smaller classes stay whole.
std::vector<int32_t> balanced_sample(std::span<const int32_t> labels, int64_t limit, uint64_t seed);

}  // namespace dren
