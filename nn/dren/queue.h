#pragma once

#include <dren/nn/dren/model.h>

namespace dren {

/// The `unlabelled` rows, the most useful to label first. It starts with the middles of the clusters that no `labelled`
/// row stands for, favouring those that the model doubts. The rest follow: the unknown, and then the least confident.
std::vector<int32_t> labelling_queue(const Predictions& predictions, Rows labelled, Rows unlabelled, uint64_t seed);

}  // namespace dren
