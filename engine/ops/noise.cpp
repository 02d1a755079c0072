#include <dren/engine/ops.h>
#include <dren/engine/profile.h>

namespace dren {

Tensor DeviceRandom::uniform(const Shape& shape) const {
  Backend& backend = draws_.backend();
  Tensor noise = Tensor::empty(shape, backend);
  if (noise.count() > 0) {
    const Timed timed("uniform noise", backend, 0);
    backend.uniform_noise(noise.count(), seed_, draws_.data(), noise.data());
  }
  // A float stops counting at 2^24, so the stream then starts again.
  draws_.assign(where(equal(draws_, 0x1p24), 0, draws_ + 1));
  return noise;
}

Tensor dropout(const Tensor& x, float rate, const DeviceRandom& random) {
  require(rate >= 0 && rate < 1, "dropout: the rate must be at least 0 and below 1, but is ", rate);
  return rate == 0 ? x : x * where(greater(rate, random.uniform(x.shape())), 0, 1 / (1 - rate));
}

}  // namespace dren
