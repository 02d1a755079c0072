// libtiff decompresses strips and tiles. Their samples are unpacked here, since its own conversion to RGBA cuts them
// to 8 bits and drops bands without a word.

#include <dren/data/codecs/decoders.h>
#include <dren/data/io/bytes.h>
#include <dren/data/strings.h>

#if DREN_LIBTIFF
#include <tiffio.h>
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>

namespace dren {

#if DREN_LIBTIFF

namespace {

/// What libtiff last found wrong with the file that this thread is reading.
thread_local std::array<char, 200> last_error;

void on_error(const char* /*module*/, const char* format, va_list arguments) {
  std::vsnprintf(last_error.data(), last_error.size(), format, arguments);
}

/// When JPEG or fax data runs out or has a bad code, libtiff makes up the rest and only warns. Its other warnings are
/// harmless.
void on_warning(const char* /*module*/, const char* format, va_list arguments) {
  decltype(last_error) warning;
  std::vsnprintf(warning.data(), warning.size(), format, arguments);
  const std::string words = lower_case(warning.data());
  for (const char* sign : {"premature", "bad huffman code", "bad arithmetic code", "instead of rst"}) {
    if (words.find(sign) != std::string::npos) last_error = warning;
  }
}

void check(bool succeeded) { require(succeeded, "a damaged or cut-off TIFF file (", last_error.data(), ")"); }

#if TIFFLIB_VERSION >= 20221213
template <TIFFErrorHandler handler>
int handle(TIFF* /*file*/, void* /*user*/, const char* module, const char* format, va_list arguments) {
  handler(module, format, arguments);
  return 1;
}

/// The handlers belong to this file alone, since a program that links dren may have its own use for libtiff.
TIFF* open_with_handlers(auto... client) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), handle<on_error>, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), handle<on_warning>, nullptr);
  return TIFFClientOpenExt(client..., options.get());
}
#else
/// Before 4.5, as in Ubuntu 22.04, libtiff has one pair of handlers for the whole process.
TIFF* open_with_handlers(auto... client) {
  [[maybe_unused]] static const std::pair earlier(TIFFSetErrorHandler(on_error), TIFFSetWarningHandler(on_warning));
  return TIFFClientOpen(client...);
}
#endif

/// A TIFF file in memory, open at its first page.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    last_error = {};
    const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; };
    const auto close = [](thandle_t) { return 0; };
    const auto size = [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); };
    handle_.reset(open_with_handlers("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr));
    check(handle_ != nullptr);
  }

  operator TIFF*() const { return handle_.get(); }

  /// A strip or tile as it is stored, or as much of it as the file has.
  std::string_view stored_block(uint32_t index) const {
    const uint64_t offset = std::min<uint64_t>(TIFFGetStrileOffset(*this, index), bytes_.size());
    return bytes_.substr(offset, TIFFGetStrileByteCount(*this, index));
  }

  template <class Value = uint16_t>
  Value tag(uint32_t name, Value otherwise = 0) const {
    TIFFGetFieldDefaulted(*this, name, &otherwise);
    return otherwise;
  }

 private:
  static tmsize_t read(thandle_t self, void* out, tmsize_t count) {
    TiffFile& file = *static_cast<TiffFile*>(self);
    if (file.position_ >= file.bytes_.size()) return 0;
    const size_t copied = file.bytes_.copy(static_cast<char*>(out), count, file.position_);
    file.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t self, toff_t offset, int from) {
    TiffFile& file = *static_cast<TiffFile*>(self);
    return file.position_ = offset + (from == SEEK_CUR ? file.position_ : from == SEEK_END ? file.bytes_.size() : 0);
  }

  std::string_view bytes_;
  toff_t position_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

struct Page {
  toff_t offset;
  int64_t width;
  int64_t height;
};

/// Previews, overviews and masks do not count. Not every writer marks them, so neither does a much smaller page.
std::vector<Page> list_pages(const TiffFile& file) {
  std::vector<Page> pages;
  const auto area = [](const Page& page) { return static_cast<double>(page.width) * static_cast<double>(page.height); };
  double largest = 0;
  while (true) {
    if ((file.tag<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {
      pages.push_back({TIFFCurrentDirOffset(file), file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
                       file.tag<uint32_t>(TIFFTAG_IMAGELENGTH)});
      largest = std::max(largest, area(pages.back()));
    }
    if (TIFFLastDirectory(file) != 0) break;
    check(TIFFReadDirectory(file) != 0);
  }
  require(!pages.empty(), "only its preview is plain TIFF, as in a camera's raw file; export it as TIFF or PNG");
  std::erase_if(pages, [&](const Page& page) { return 3 * area(page) < largest; });
  return pages;
}

void go_to(const TiffFile& file, const Page& page) {
  if (page.offset != TIFFCurrentDirOffset(file)) check(TIFFSetSubDirectory(file, page.offset) != 0);
}

/// ImageJ writes a large stack as one page, and counts its images only in the description.
bool is_imagej_stack(const TiffFile& file) {
  const char* description = "";
  TIFFGetField(file, TIFFTAG_IMAGEDESCRIPTION, &description);
  const char* stack = std::strstr(description, "\nimages=");
  return std::strstr(description, "ImageJ=") == description && stack && std::strtol(stack + 8, nullptr, 10) > 1;
}

/// GDAL's tag, as text. A libtiff that does not know it passes a length first.
std::optional<float> no_data_value(const TiffFile& file) {
  constexpr uint32_t tag = 42113;
  const TIFFField* field = TIFFFindField(file, tag, TIFF_ASCII);
  if (field == nullptr) return std::nullopt;
  uint32_t length = 0;
  const char* value = nullptr;
  const bool counted = TIFFFieldPassCount(field) != 0;
  const int found = counted ? TIFFGetField(file, tag, &length, &value) : TIFFGetField(file, tag, &value);
  if (found == 0 || value == nullptr) return std::nullopt;
  const std::optional<double> number = parse_number({value, counted ? strnlen(value, length) : std::strlen(value)});
  return number ? std::optional(static_cast<float>(*number)) : std::nullopt;
}

/// What the tags say of which bands are colours and which is alpha.
void name_bands(const TiffFile& file, int photometric, Raster& raster) {
  raster.colour = photometric == PHOTOMETRIC_SEPARATED ? Raster::Colour::cmyk
                  : photometric == PHOTOMETRIC_RGB     ? Raster::Colour::rgb
                                                       : Raster::Colour::grey;
  uint16_t named = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetField(file, TIFFTAG_EXTRASAMPLES, &named, &kinds);
  if (named > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA) raster.alpha = Raster::Alpha::premultiplied;
  if (named > 0 && kinds[0] == EXTRASAMPLE_UNASSALPHA) raster.alpha = Raster::Alpha::straight;
  // GDAL and tifffile often call three bands grey.
  if (raster.channels == 3 && raster.alpha == Raster::Alpha::none && photometric == PHOTOMETRIC_MINISBLACK) {
    raster.colour = Raster::Colour::rgb;
  }
}

/// Decodes a block's JPEG again, with the tables that all blocks share, as strictly as a JPEG file is.
void check_jpeg_block([[maybe_unused]] const TiffFile& file, [[maybe_unused]] std::string_view block) {
#if DREN_LIBJPEG
  uint32_t size = 0;
  const char* tables = nullptr;
  TIFFGetField(file, TIFFTAG_JPEGTABLES, &size, &tables);
  // The tables lose their end marker, and the block its start marker.
  decode_with_libjpeg(size > 2 ? text(std::string_view(tables, size - 2), block.substr(2)) : std::string(block), 8);
#endif
}

/// Damage that libtiff decodes without a word, since it stops as soon as a block has given enough pixels.
void check_blocks(const TiffFile& file) {
  if (file.tag(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) return;  // Each stored byte is reversed.
  const int compression = file.tag(TIFFTAG_COMPRESSION);
  const bool plain_jpeg =
      compression == COMPRESSION_JPEG && file.tag(TIFFTAG_BITSPERSAMPLE) == 8 && file.tag(TIFFTAG_SAMPLESPERPIXEL) != 2;
  const bool tiled = TIFFIsTiled(file) != 0;
  // Some writers pad a last strip to more rows than the image has.
  const int64_t most_bytes = 4 * (tiled ? TIFFTileSize(file) : TIFFStripSize(file)) + (1 << 20);
  const uint32_t blocks = tiled ? TIFFNumberOfTiles(file) : TIFFNumberOfStrips(file);
  for (uint32_t index = 0; index < blocks; ++index) {
    const std::string_view block = file.stored_block(index);
    if (compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE) {
      require(is_sound_zlib(block, most_bytes),
              "a damaged or cut-off TIFF file (its compressed data fails its checksum)");
    } else if (compression == COMPRESSION_LZW) {
      require(!block.ends_with(std::string_view("\0\0\0\0", 4)),
              "a damaged or cut-off TIFF file (its compressed data ends in zeros)");
    } else if (plain_jpeg && block.find(jpeg_run_of_ones) != std::string_view::npos) {
      check_jpeg_block(file, block);
    }
  }
}

/// A row's sample as an integer. libtiff has put whole words into this machine's order; other widths are packed.
uint64_t bits_at(const uint8_t* row, int64_t index, int bits) {
  switch (bits) {
    case 8: return row[index];
    case 16: return element_at<uint16_t>(row, index);
    case 32: return element_at<uint32_t>(row, index);
    case 64: return element_at<uint64_t>(row, index);
    default: break;
  }
  uint64_t value = 0;
  for (int64_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
    value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
  }
  return value;
}

/// Gathers strips or tiles, of all bands or of one, into pixel order. `convert` makes a sample from its bits.
template <class Convert>
auto read_samples(const TiffFile& file, const Raster& raster, int bits, const Convert& convert) {
  const bool tiled = TIFFIsTiled(file) != 0;
  const int64_t block_width = tiled ? file.tag<uint32_t>(TIFFTAG_TILEWIDTH) : raster.width;
  const int64_t block_height = file.tag<uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const int planes = file.tag(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? raster.channels : 1;
  const int bands = raster.channels / planes;
  const int64_t block_bytes = tiled ? TIFFTileSize(file) : TIFFStripSize(file);
  check(block_width > 0 && block_height > 0 && block_bytes > 0);
  require(block_bytes <= 40 * raster.width * raster.height + (64 << 20), "its tiles are far larger than the image");
  const int64_t stride = (block_width * bands * bits + 7) / 8;

  std::vector<uint8_t> block(block_bytes);
  std::vector<decltype(convert(0))> samples(raster.width * raster.height * raster.channels);
  const auto read = tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  uint32_t index = 0;
  for (int plane = 0; plane < planes; ++plane) {
    for (int64_t top = 0; top < raster.height; top += block_height) {
      for (int64_t left = 0; left < raster.width; left += block_width) {
        const int64_t rows = std::min(block_height, raster.height - top);
        const int64_t count = std::min(block_width, raster.width - left) * bands;
        check(read(file, index++, block.data(), block_bytes) / stride >= rows);
        for (int64_t y = 0; y < rows; ++y) {
          auto* out = &samples[((top + y) * raster.width + left) * raster.channels + plane];
          for (int64_t i = 0; i < count; ++i) out[i * planes] = convert(bits_at(&block[y * stride], i, bits));
        }
      }
    }
  }
  return samples;
}

void read_bands(const TiffFile& file, int photometric, int bits, Raster& raster) {
  name_bands(file, photometric, raster);
  const int format = file.tag(TIFFTAG_SAMPLEFORMAT);
  const bool is_float = format == SAMPLEFORMAT_IEEEFP;
  const bool is_signed = format == SAMPLEFORMAT_INT;
  const bool inverted = photometric == PHOTOMETRIC_MINISWHITE;
  require(format <= SAMPLEFORMAT_VOID, "a TIFF of complex numbers, which dren cannot read");
  require(bits == 16 || bits == 32 || bits == 64 || (bits >= 1 && bits < 16 && !is_float), "a TIFF of ", bits,
          "-bit samples, which dren cannot read");
  require(!inverted || (raster.channels == 1 && bits <= 16 && !is_float && !is_signed),
          "a TIFF whose zero is white, with alpha or signed samples, which dren cannot read");

  const int most = (1 << std::min(bits, 16)) - 1;
  const int flip = inverted ? most : 0;
  if (is_float || is_signed || bits > 16) {
    raster.samples = read_samples(file, raster, bits, [&](uint64_t value) {
      if (is_float) return static_cast<float>(as_float(value, bits));
      return is_signed ? static_cast<float>(with_sign(value, bits)) : static_cast<float>(value);
    });
    raster.type_range = {-(most + 1) / 2.F, (most - 1) / 2.F};
    if (is_float || bits > 16) raster.type_range = std::nullopt;  // Real data never fills 32 bits.
  } else if (bits > 8) {
    raster.samples = read_samples(file, raster, bits, [&](uint64_t value) -> uint16_t { return value ^ flip; });
    raster.type_range = {0, static_cast<float>(most)};
  } else {
    std::array<uint8_t, 256> levels{};
    for (int value = 0; value <= most; ++value) levels[value] = (value ^ flip) * 255 / most;
    raster.samples = read_samples(file, raster, bits, [&](uint64_t value) { return levels[value]; });
  }
}

void read_palette(const TiffFile& file, int bits, Raster& raster) {
  require(raster.channels == 1 && bits <= 16, "a TIFF with a palette and further bands, which dren cannot read");
  const uint16_t* red = nullptr;
  const uint16_t* green = nullptr;
  const uint16_t* blue = nullptr;
  check(TIFFGetField(file, TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  // The entries should have 16 bits, but some writers give them 8.
  const auto small = [&](const uint16_t* map) { return *std::max_element(map, map + (1 << bits)) < 256; };
  const int shift = small(red) && small(green) && small(blue) ? 0 : 8;
  std::vector<uint8_t> rgb;
  rgb.reserve(raster.width * raster.height * 3);
  for (const uint16_t entry : read_samples(file, raster, bits, [](uint64_t value) -> uint16_t { return value; })) {
    for (const uint16_t* map : {red, green, blue}) rgb.push_back(map[entry] >> shift);
  }
  raster.channels = 3;
  raster.samples = std::move(rgb);
}

/// For YCbCr, whose subsampling and conversion libtiff knows.
void read_through_rgba(const TiffFile& file, Raster& raster) {
  std::vector<uint32_t> pixels(raster.width * raster.height);
  // Asking for the file's own orientation keeps libtiff from flipping the rows.
  check(TIFFReadRGBAImageOriented(file, raster.width, raster.height, pixels.data(), raster.orientation, 1) != 0);
  std::vector<uint8_t> rgb;
  rgb.reserve(pixels.size() * 3);
  for (const uint32_t pixel : pixels) {
    for (const int shift : {0, 8, 16}) rgb.push_back(pixel >> shift);
  }
  raster.samples = std::move(rgb);
}

Raster read_page(const TiffFile& file, const Page& page) {
  go_to(file, page);
  if (file.tag<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) throw several_images("slices");
  Raster raster{page.width, page.height, file.tag(TIFFTAG_SAMPLESPERPIXEL)};
  raster.orientation = file.tag(TIFFTAG_ORIENTATION);
  raster.no_data = no_data_value(file);
  const int bits = file.tag(TIFFTAG_BITSPERSAMPLE);
  const int photometric = file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  require(TIFFIsCODECConfigured(file.tag(TIFFTAG_COMPRESSION)) != 0, "a TIFF of compression ",
          file.tag(TIFFTAG_COMPRESSION), ", which this libtiff cannot read");

  last_error = {};  // A flaw in a tag that was passed over does no harm, but one in the pixels does.
  if (photometric == PHOTOMETRIC_PALETTE) {
    read_palette(file, bits, raster);
  } else if (photometric <= PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_SEPARATED) {
    read_bands(file, photometric, bits, raster);
  } else {
    require(photometric != PHOTOMETRIC_CIELAB, "a TIFF in Lab colours, which dren cannot read; save it as RGB");
    require(photometric == PHOTOMETRIC_YCBCR && raster.channels == 3, "a TIFF of ", raster.channels,
            " bands in colour model ", photometric, ", which dren cannot read");
    read_through_rgba(file, raster);
  }
  check(last_error[0] == 0);
  check_blocks(file);
  return raster;
}

/// Three grey pages as red, green and blue.
Raster read_as_colours(const TiffFile& file, std::span<const Page> pages) {
  Raster colours;
  for (int c = 0; c < 3; ++c) {
    require(pages[c].width == pages[0].width && pages[c].height == pages[0].height,
            "the pages that --bands asks for differ in size");
    const Raster page = read_page(file, pages[c]);
    require(page.channels == 1, "its pages have ", page.channels, " bands each, so --bands can choose only one page");
    if (c == 0) colours = select_bands(page, std::array{1, 1, 1});
    require(page.type_range == colours.type_range && page.samples.index() == colours.samples.index(),
            "the pages that --bands asks for differ in their type of sample");
    const auto fill = [&]<class Samples>(const Samples& grey) {
      auto& rgb = std::get<Samples>(colours.samples);
      for (size_t i = 0; i < grey.size(); ++i) rgb[3 * i + c] = grey[i];
    };
    std::visit(fill, page.samples);
  }
  return colours;
}

}  // namespace

Raster decode_tiff(std::string_view bytes, Reservation& reservation, std::span<const int> bands) {
  const TiffFile file(bytes);
  const std::vector<Page> pages = list_pages(file);
  const bool stack = pages.size() > 1;
  require(!stack || !bands.empty(), "it holds ", pages.size(), " pages; choose one or three with --bands");
  std::vector<Page> chosen;
  for (const int page : stack ? bands : std::span<const int>()) {
    require(page >= 1 && page <= std::ssize(pages), "--bands asks for page ", page, ", and it has ", pages.size());
    chosen.push_back(pages[page - 1]);
  }
  const Page first = stack ? chosen[0] : pages[0];
  go_to(file, first);
  if (!stack && is_imagej_stack(file)) throw several_images("pages");
  const int64_t channels = file.tag(TIFFTAG_SAMPLESPERPIXEL) + std::ssize(bands);
  reservation.make(first.width, first.height, 6 + channels * (file.tag(TIFFTAG_BITSPERSAMPLE) > 8 ? 8 : 2));

  if (chosen.size() == 3) return read_as_colours(file, chosen);
  Raster raster = read_page(file, first);
  if (!stack && !bands.empty()) return select_bands(std::move(raster), bands);
  require_no_band_is_lost(raster);
  return raster;
}

#else

Raster decode_tiff(std::string_view /*bytes*/, Reservation& /*reservation*/, std::span<const int> /*bands*/) {
  throw missing_library("TIFF", "libtiff");
}

#endif

}  // namespace dren
