#pragma once

#include <dren/engine/error.h>

#include <cstdint>

namespace dren {

/// The memory that all threads together may hold in decoded images. One image that needs more has it all to itself.
constexpr int64_t decoding_budget = int64_t{512} << 20;

struct TooManyPixels : InputError {
  using InputError::InputError;
};

/// One image's share of the decoding budget, which goes back when the object dies.
class Reservation {
 public:
  Reservation() = default;
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  /// A decoder calls this once, when it has read the header and allocated nothing. It throws TooManyPixels past the
  /// pixel limit, and otherwise waits until the budget allows it.
  void make(int64_t width, int64_t height, int64_t bytes_per_pixel);

 private:
  int64_t bytes_ = 0;
};

}  // namespace dren
