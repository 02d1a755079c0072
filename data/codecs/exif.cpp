// Cameras store pixels as the sensor saw them, and say in an EXIF block which way is up.

#include <dren/data/codecs/raster.h>
#include <dren/data/io/bytes.h>

#include <algorithm>
#include <cstring>

namespace dren {

int exif_orientation(std::string_view block) {
  constexpr std::string_view prefix("Exif\0\0", 6);
  constexpr uint64_t orientation_tag = 274;
  constexpr uint64_t long_type = 4;
  while (block.starts_with(prefix)) block.remove_prefix(prefix.size());
  if (block.size() < 8 || !(block.starts_with("II") || block.starts_with("MM"))) return 1;

  // The block is a small TIFF file. Its first directory is a count and then 12-byte entries: tag, type, count, value.
  const ByteOrder order = block[0] == 'M' ? ByteOrder::big : ByteOrder::little;
  const uint64_t directory = unsigned_at(block, 4, 4, order);
  if (directory + 2 > block.size()) return 1;
  const uint64_t end = std::min<uint64_t>(directory + 2 + 12 * unsigned_at(block, directory, 2, order), block.size());
  for (uint64_t entry = directory + 2; entry + 12 <= end; entry += 12) {
    if (unsigned_at(block, entry, 2, order) != orientation_tag) continue;
    const uint64_t size = unsigned_at(block, entry + 2, 2, order) == long_type ? 4 : 2;
    const uint64_t value = unsigned_at(block, entry + 8, size, order);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Image upright(Image stored, int orientation) {
  if (orientation <= 1 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool right_to_left = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool bottom_to_top = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  const uint8_t* origin = stored.pixel(right_to_left ? stored.width - 1 : 0, bottom_to_top ? stored.height - 1 : 0);
  int64_t across = right_to_left ? -3 : 3;
  int64_t down = (bottom_to_top ? -3 : 3) * stored.width;
  if (transposed) std::swap(across, down);

  Image image = transposed ? Image::black(stored.height, stored.width) : Image::black(stored.width, stored.height);
  constexpr int64_t band = 128;  // Narrow bands keep the stored rows that a transposition reads in the cache.
  for (int64_t left = 0; left < image.width; left += band) {
    const int64_t count = std::min(band, image.width - left);
    for (int64_t y = 0; y < image.height; ++y) {
      uint8_t* out = image.pixel(left, y);
      for (int64_t x = 0; x < count; ++x) std::memcpy(out + 3 * x, origin + y * down + (left + x) * across, 3);
    }
  }
  return image;
}

}  // namespace dren
