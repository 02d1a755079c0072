#pragma once

#include <dren/data/dataset.h>

namespace dren {

/// The samples to place, in the order given: each of `paths` is an image, a folder of images at any depth, a list of
/// them, or a feature table. An image's path begins as the user wrote it. `options.model` should be the model's
/// input().
Dataset gather_inputs(const std::vector<std::filesystem::path>& paths, DatasetOptions options = {},
                      const Progress& progress = {});

}  // namespace dren
