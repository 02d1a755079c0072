#include <dren/data/codecs/raster.h>

#include "fuzz/target.h"

namespace {

using namespace std::string_literals;

void turn(std::string_view block) {
  const int orientation = dren::exif_orientation(block);
  if (orientation < 1 || orientation > 8) throw dren::Error("no such orientation");
  dren::upright(dren::Image::black(1 + block.size() % 5, 1 + block.size() % 3), orientation);
}

const dren::testing::FuzzTarget target("exif", turn, [] {
  return std::vector{"Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s,
                     "II*\0\x08\0\0\0\2\0\0\1\4\0\1\0\0\0\x10\0\0\0\x12\1\4\0\1\0\0\0\3\0\0\0"s};
});

}  // namespace
