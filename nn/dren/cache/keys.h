#pragma once

// What the feature cache files an image's features under, so that every command finds those of the others.

#include <dren/data/dataset.h>
#include <dren/nn/dren/cache/cache.h>
#include <dren/nn/dren/settings.h>
#include <dren/nn/trunk.h>

namespace dren {

/// Of `count` files. The cache remembers their digests under their stamps, so that only new and changed files are read.
std::vector<FileVersion> file_versions(int64_t count, const std::function<ImageFile(int64_t)>& file,
                                       FeatureCache& cache, const Progress& progress);

/// All that decides the features of an 8-bit image's test view, besides its bytes and the back end.
std::string feature_context(const std::string& backbone, const Trunk& trunk, const Settings& settings,
                            Precision precision);

/// What follows that for an image of more than 8 bits.
std::string range_context(const std::optional<SampleRange>& range);

/// Names the code that computes features.
std::string code_context();

}  // namespace dren
