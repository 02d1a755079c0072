#pragma once

// Near copies: one picture that was resized, recompressed, dimmed, mirrored, turned or shifted a little, as between
// the frames of a video. A score is honest only if they stay on one side of a split.

#include <dren/engine/progress.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace dren {

/// For each of these thumbnails from thumbnail_jpeg(), the index of the first that a chain of near copies joins it to,
/// which may be its own. The time grows as n log n: a search compares at most `leaf_size` signatures with each other.
std::vector<int64_t> find_near_copies(std::span<const std::string> thumbnails, const Progress& progress = {},
                                      int64_t leaf_size = 8192);

}  // namespace dren
