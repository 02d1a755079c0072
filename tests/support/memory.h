#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace dren::testing {

/// Lets the process map only so many more bytes, for as long as the object lives.
class MemoryLimit {
 public:
  explicit MemoryLimit(rlim_t more) {
    std::ifstream("/proc/self/statm") >> mapped_;
    mapped_ *= getpagesize();
    getrlimit(RLIMIT_AS, &earlier_);
    const rlimit limit = {mapped_ + more, earlier_.rlim_max};
    if (works()) setrlimit(RLIMIT_AS, &limit);
  }
  MemoryLimit(const MemoryLimit&) = delete;
  ~MemoryLimit() { setrlimit(RLIMIT_AS, &earlier_); }

  /// It does not under a sanitizer, which reserves terabytes and ends the process when an allocation fails.
  bool works() const { return mapped_ < rlim_t{1} << 40; }

 private:
  rlim_t mapped_ = 0;
  rlimit earlier_{};
};

}  // namespace dren::testing
