#pragma once

// What the feature cache files an image's features under, so that every command finds those of the others.

#include <dren/data/image.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/settings.h>
#include <dren/nn/trunk.h>

namespace dren {

/// The SHA-256 of each of `count` files, or zero if it cannot be read. The cache remembers them under the files'
/// stamps, so that only new and changed files are read.
std::vector<Digest> file_digests(int64_t count, const std::function<ImageFile(int64_t)>& file, FeatureCache& cache,
                                 const Progress& progress);

/// All that decides the features of an 8-bit image's test view, besides its bytes and the back end.
std::string feature_context(const std::string& backbone, const Trunk& trunk, const Settings& settings,
                            Precision precision);

/// What follows that for an image of more than 8 bits.
std::string range_context(const std::optional<SampleRange>& range);

/// Names the code that computes features.
std::string code_context();

}  // namespace dren
