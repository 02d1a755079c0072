#pragma once

#include <dren/engine/primitives.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace dren {

struct FrozenNetwork;  // plan.h

/// `exact` is float32 throughout. `fast` lets a plan use int16 or fp16 products, within 1% of `exact`.
enum class Precision { fast, exact };

/// A frozen network as one back end has prepared it: weights packed once, steps fused, buffers reused.
class Plan {
 public:
  virtual ~Plan() = default;

  /// Fills one array for each of the network's outputs. All pointers are to the back end's memory. An image's result
  /// does not depend on the rest of its batch, down to the bit. Several threads may call this at once.
  virtual void run(const float* images, int64_t batch, std::span<float* const> outputs) const = 0;
};

/// The one contract between the engine and a kind of hardware. It knows neither tensors nor autograd.
///
/// Shapes arrive checked, and no output is empty. Work may be queued, but happens in order, and its result does not
/// vary from run to run. Any thread may call. The arithmetic is the list of primitives in primitives.h.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Names all that decides the bits of a result, such as "cpu avx2".
  virtual std::string name() const = 0;

  /// Pooled, and aligned to 64 bytes. Throws OutOfMemory.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  /// The bytes that could still be allocated.
  virtual size_t free_memory() const = 0;
  /// `host` may be reused as soon as this returns.
  virtual void upload(const void* host, void* memory, size_t bytes) = 0;
  /// Waits for the queued work.
  virtual void download(const void* memory, void* host, size_t bytes) = 0;
  virtual void synchronize() {}

#define DREN_PURE_VIRTUAL(name, ...) virtual void name(__VA_ARGS__) = 0;
  DREN_PRIMITIVES(DREN_PURE_VIRTUAL)
#undef DREN_PURE_VIRTUAL

  virtual std::unique_ptr<Plan> prepare(const FrozenNetwork& network, Precision precision) = 0;

  /// Returns a function that does what `step` does, each time it is called, perhaps by replaying a recording of it.
  /// So `step` must queue the same work every time, and neither upload nor download: it reads its inputs from tensors
  /// made beforehand, and leaves its results in others with Tensor::assign.
  virtual std::function<void()> replayable(std::function<void()> step) { return step; }
};

/// The OpenMP back end, whose memory is the host's.
Backend& cpu();

/// In a back end's class, DREN_PRIMITIVES(DREN_OVERRIDE) declares every primitive.
#define DREN_OVERRIDE(name, ...) void name(__VA_ARGS__) override;

}  // namespace dren
