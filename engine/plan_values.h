#pragma once

#include <dren/engine/plan.h>

namespace dren {

/// One image's part of a value of a frozen network: what a back end must know to give it memory.
struct PlanValue {
  int64_t height, width, channels;
  int last_use;  ///< The step after which it is no longer needed.

  int64_t count() const { return height * width * channels; }
};

/// The input, and then what each step makes.
std::vector<PlanValue> values_of(const FrozenNetwork& network);

}  // namespace dren
