#include <dren/data/codecs/budget.h>
#include <dren/data/image.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace dren {
namespace {

std::mutex mutex;
std::condition_variable returned;
int64_t reserved = 0;

}  // namespace

void Reservation::make(int64_t width, int64_t height, int64_t bytes_per_pixel) {
  require(width > 0 && height > 0, "its header gives a size of ", width, " x ", height);
  if (width > pixel_limit / height || std::max(width, height) > side_limit) {
    throw TooManyPixels(text(width, " x ", height, " pixels is past the limit of ", pixel_limit / 1'000'000,
                             " megapixels, or of ", side_limit, " on a side"));
  }
  const int64_t wanted = std::min(width * height * bytes_per_pixel, decoding_budget);
  std::unique_lock lock(mutex);
  returned.wait(lock, [&] { return reserved + wanted <= decoding_budget; });
  reserved += wanted;
  bytes_ = wanted;
}

Reservation::~Reservation() {
  const std::scoped_lock lock(mutex);
  reserved -= bytes_;
  returned.notify_all();
}

}  // namespace dren
