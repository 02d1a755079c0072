#include <dren/data/codecs/decoders.h>

#include "fuzz/target.h"

namespace {

using namespace std::string_literals;

void decode(std::string_view bytes) {
  dren::Reservation reservation;
  dren::Raster raster = dren::decode_pnm(bytes, reservation);
  const auto range = dren::summarise_samples(raster).range;
  dren::to_image(std::move(raster), range);
}

const dren::testing::FuzzTarget target("pnm", decode, [] {
  return std::vector{"P1 3 2\n010 1 1 0"s,      "P2\n# A comment\n2 2\n15\n0 5\n10 15\n"s,
                     "P3 1 1 1000 1 500 1000"s, "P4 9 2\n\xaa\x80U\0"s,
                     "P5 2 1 65535\n\1\2\3\4"s, "P6 2 1 255\r\nabcdef"s};
});

}  // namespace
