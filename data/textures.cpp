// Each material is a function from a point of the plane to a tone between two colours and a height. A picture of it is
// a window at a random place, scale and angle, lit from the side.

#include <dren/data/io/files.h>
#include <dren/data/textures.h>
#include <dren/engine/parallel.h>
#include <dren/engine/random.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <numbers>

namespace dren {
namespace {

constexpr float pi = std::numbers::pi_v<float>;

struct Surface {
  float tone;
  float height;
};

float fraction(float x) { return x - std::floor(x); }

/// Rises smoothly from 0 at `from` to 1 at `to`.
float ramp(float from, float to, float x) {
  const float t = std::clamp((x - from) / (to - from), 0.F, 1.F);
  return t * t * (3 - 2 * t);
}

/// A fixed random number in [0, 1) for the unit square that holds the point.
float hashed(float x, float y) {
  const auto whole = [](float v) { return static_cast<uint32_t>(static_cast<int32_t>(std::floor(v))); };
  uint32_t bits = whole(x) * 0x9e3779b1 ^ whole(y) * 0x85ebca77;
  bits = (bits ^ bits >> 15) * 0x2c1b3c6d;
  return static_cast<float>((bits ^ bits >> 13) * 0x297a2d39 >> 8) * 0x1p-24F;
}

/// Those numbers, joined smoothly.
float noise(float x, float y) {
  const float across = ramp(0, 1, fraction(x));
  const auto along = [&](float row) { return hashed(x, row) + (hashed(x + 1, row) - hashed(x, row)) * across; };
  return along(y) + (along(y + 1) - along(y)) * ramp(0, 1, fraction(y));
}

float clouds(float x, float y) {
  return 0.54F * noise(x, y) + 0.27F * noise(2.1F * y, 2.1F * x) + 0.13F * noise(4.3F * x, 4.3F * y) +
         0.06F * noise(8.7F * y, 8.7F * x);
}

/// The distances to the nearest and second nearest of points scattered one to a square, and the nearest one's hashed
/// value.
struct Cell {
  float nearest = 9;
  float second = 9;
  float hashed = 0;
};

Cell cell_at(float x, float y) {
  Cell cell;
  for (int i = 0; i < 9; ++i) {
    const int right = i % 3 - 1;
    const int below = i / 3 - 1;
    const float u = std::floor(x) + right;
    const float v = std::floor(y) + below;
    const float drawn = hashed(u, v);
    const float dx = u + drawn - x;
    const float dy = v + fraction(drawn * 61) - y;
    const float distance = std::sqrt(dx * dx + dy * dy);
    cell.second = std::min(cell.second, std::max(distance, cell.nearest));
    if (distance < cell.nearest) cell = {distance, cell.second, fraction(drawn * 997)};
  }
  return cell;
}

Surface bricks(float x, float y) {
  const float along = x / 2.2F + std::floor(y) / 2;
  const float edge = std::min(2.2F * (0.5F - std::abs(fraction(along) - 0.5F)), 0.5F - std::abs(fraction(y) - 0.5F));
  const float grit = clouds(4 * x, 4 * y);
  const float brick = ramp(0.03F, 0.09F, edge + 0.08F * (grit - 0.5F));
  return {1 - brick * (0.6F + 0.4F * hashed(along, y)), 0.05F * brick + 0.07F * grit};
}

Surface wood(float x, float y) {
  const float ring = fraction(0.9F * y + 4 * clouds(0.1F * x, 0.35F * y));
  const float fibre = noise(0.8F * x, 14 * y);
  return {0.7F * ramp(0, 0.15F, ring) * (1 - 0.8F * ring) + 0.35F * fibre, 0.012F * fibre};
}

Surface marble(float x, float y) {
  const float vein = std::abs(std::sin(0.6F * x + 9 * clouds(0.45F * x, 0.45F * y)));
  return {std::sqrt(std::sqrt(vein)) * (0.8F + 0.3F * clouds(2 * y, 2 * x)), 0};
}

Surface weave(float x, float y) {
  const float u = 1.7F * x + 0.3F * noise(x, y);
  const float v = 1.7F * y + 0.3F * noise(y, x);
  const bool warp = fraction((std::floor(u) + std::floor(v)) / 2) < 0.25F;
  const float thread = std::sqrt(std::abs(std::sin(pi * (warp ? u : v))));
  const float arch = 0.6F + 0.4F * std::abs(std::sin(pi * (warp ? v : u)));
  const float fibre = warp ? noise(9 * u, v) : noise(u, 9 * v);
  return {thread * arch * (0.65F + 0.35F * fibre), 0.12F * thread * arch};
}

Surface pebbles(float x, float y) {
  const Cell cell = cell_at(0.9F * x + 0.4F * noise(x, y), 0.9F * y + 0.4F * noise(y, x));
  const float dome = ramp(0, 0.3F, cell.second - cell.nearest) * (1 - cell.nearest * cell.nearest);
  return {ramp(0.05F, 0.3F, dome) * (0.3F + 0.5F * cell.hashed + 0.2F * noise(15 * x, 15 * y)), 0.2F * dome};
}

Surface cracks(float x, float y) {
  const float grit = clouds(2 * x, 2 * y);
  const Cell cell = cell_at(0.55F * x + 0.25F * grit, 0.55F * y + 0.25F * noise(2 * y, 2 * x));
  const float plate = ramp(0.01F, 0.07F, cell.second - cell.nearest);
  return {plate * (0.6F + 0.15F * cell.hashed + 0.3F * grit), 0.04F * plate + 0.1F * grit};
}

Surface sponge(float x, float y) {
  const Cell large = cell_at(1.1F * x, 1.1F * y);
  const Cell small = cell_at(3.7F * y, 3.7F * x);
  const float solid =
      ramp(0.1F, 0.6F, large.nearest + 0.3F * large.hashed) * (0.5F + 0.5F * ramp(0, 0.6F, small.nearest));
  return {solid, 0.1F * solid};
}

Surface ripples(float x, float y) {
  const float crest = std::abs(std::sin(3 * y + 6 * noise(0.45F * x, 0.45F * y)));
  const float grain = noise(18 * x, 18 * y);
  return {0.85F - 0.55F * crest + 0.2F * grain, -0.2F * crest + 0.008F * grain};
}

Surface granite(float x, float y) {
  const Cell cell = cell_at(4 * x + noise(5 * x, 5 * y), 4 * y + noise(5 * y, 5 * x));
  return {ramp(0.25F, 0.7F, 0.55F * cell.hashed + 0.55F * clouds(x, y)), 0};
}

Surface scales(float x, float y) {
  // Discs stand in staggered rows, and each row covers the one below.
  float row = std::floor(2 * y);
  const auto from_centre = [&] { return std::hypot(fraction(x / 1.2F + row / 2) * 1.2F - 0.6F, y - row / 2); };
  for (row -= 1; from_centre() > 0.62F;) row += 1;
  const float radius = from_centre() / 0.62F;
  const float inside = 1 - ramp(0.85F, 1, radius);
  const float tone = 0.15F + 0.55F * radius + 0.35F * hashed(x / 1.2F + row / 2, row);
  return {inside * tone, 0.08F * inside * radius};
}

struct Material {
  const char* name;
  Surface (*at)(float x, float y);
  std::array<float, 3> dark;
  std::array<float, 3> light;
};

constexpr auto materials = std::to_array<Material>({
    {"bricks", bricks, {150, 62, 42}, {214, 200, 180}},
    {"wood", wood, {84, 46, 22}, {222, 170, 110}},
    {"marble", marble, {40, 56, 66}, {236, 236, 230}},
    {"weave", weave, {18, 28, 62}, {126, 160, 214}},
    {"pebbles", pebbles, {26, 28, 28}, {204, 204, 194}},
    {"cracks", cracks, {40, 26, 18}, {212, 172, 128}},
    {"sponge", sponge, {92, 56, 10}, {248, 210, 92}},
    {"scales", scales, {8, 44, 44}, {104, 204, 168}},
    {"ripples", ripples, {160, 116, 72}, {240, 212, 166}},
    {"granite", granite, {44, 38, 44}, {222, 190, 184}},
});

}  // namespace

std::vector<std::string> texture_names() {
  std::vector<std::string> names;
  names.reserve(materials.size());
  for (const Material& material : materials) names.emplace_back(material.name);
  return names;
}

Image generate_texture(int kind, uint64_t seed, int64_t size) {
  require(kind >= 0 && kind < std::ssize(materials) && size > 0, "generate_texture: no kind ", kind, " of size ", size);
  const Material& material = materials[kind];
  Random random({seed, static_cast<uint64_t>(kind)});
  const auto between = [&](double low, double high) { return static_cast<float>(random.uniform(low, high)); };
  const float left = between(100, 400);
  const float top = between(100, 400);
  const float step = 7 * std::exp(between(-0.6, 0.5)) / size;
  const float angle = between(-0.5, 0.5);
  const float sun = between(0, pi / 2);
  const float exposure = between(0.8, 1.1);
  const float falloff = between(-0.3, 0.3) / size;
  const std::array<float, 3> tint = {between(0.88, 1.1), between(0.94, 1.04), between(0.85, 1.12)};

  // One more row and column than the image has, for the slopes.
  std::vector<Surface> surface;
  const float cosine = step * std::cos(angle);
  const float sine = step * std::sin(angle);
  for (int64_t y = 0; y <= size; ++y) {
    for (int64_t x = 0; x <= size; ++x) {
      surface.push_back(material.at(left + cosine * x - sine * y, top + sine * x + cosine * y));
    }
  }

  Image image = Image::black(size, size);
  const float sun_x = 0.6F * std::cos(sun) / step;
  const float sun_y = 0.6F * std::sin(sun) / step;
  for (int64_t y = 0; y < size; ++y) {
    for (int64_t x = 0; x < size; ++x) {
      const Surface* here = &surface[y * (size + 1) + x];
      const float slope = (here[1].height - here->height) * sun_x + (here[size + 1].height - here->height) * sun_y;
      const float light = (exposure + falloff * (x + y - size) / 2) * (1 + std::clamp(slope, -0.55F, 0.35F));
      for (int c = 0; c < 3; ++c) {
        const float colour = material.dark[c] + (material.light[c] - material.dark[c]) * here->tone;
        image.pixel(x, y)[c] = static_cast<uint8_t>(std::clamp(colour * light * tint[c], 0.F, 255.F));
      }
    }
  }
  return image;
}

void write_textures(const std::filesystem::path& folder, const TextureSet& set) {
  require(set.classes <= std::ssize(materials), "write_textures: there are only ", materials.size(), " kinds");
  for (int kind = 0; kind < set.classes; ++kind) create_folder(folder / materials[kind].name);
  parallel_for(int64_t{set.classes} * set.images_per_class, [&](int64_t i) {
    const int kind = static_cast<int>(i % set.classes);
    const uint64_t number = i / set.classes;
    const char* name = materials[kind].name;
    write_file(folder / name / text(name, '_', std::setfill('0'), std::setw(3), number, ".jpg"),
               encode_jpeg(generate_texture(kind, Random({set.seed, number}).bits(), set.size)), {.durable = false});
  });
}

}  // namespace dren
