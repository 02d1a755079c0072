#pragma once

#include <dren/engine/backend.h>

#include <memory>

namespace dren::host {

struct Release {
  void operator()(void* memory) const { cpu().release(memory); }
};

/// An uninitialised array from the pool.
template <class Value>
using Buffer = std::unique_ptr<Value[], Release>;

template <class Value = float>
Buffer<Value> make_buffer(int64_t count) {
  return Buffer<Value>(static_cast<Value*>(cpu().allocate(count * sizeof(Value))));
}

/// Added to a stride that may be a power of two, whose rows would otherwise fight over a few sets of the cache.
constexpr int64_t floats_in_cache_line = 16;

}  // namespace dren::host
