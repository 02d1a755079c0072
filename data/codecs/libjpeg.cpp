#include <dren/data/codecs/decoders.h>

#if DREN_LIBJPEG

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <memory>

// jpeglib.h needs <cstdio> first, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
// clang-format off
#include <jerror.h>
// clang-format on

namespace dren {
namespace {

/// libjpeg's state for one file. Its errors come out of run() as exceptions.
template <class State>
class Codec : jpeg_error_mgr {
 public:
  Codec() {
    state.err = jpeg_std_error(this);
    error_exit = fail;
    emit_message = warn;
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }

  /// An error jumps out of `calls`, which must therefore own nothing that has a destructor.
  template <class Calls>
  void run(std::string_view failure, const Calls& calls) {
    if (setjmp(escape_) == 0) return calls();
    std::array<char, JMSG_LENGTH_MAX> message{};
    format_message(reinterpret_cast<j_common_ptr>(&state), message.data());
    throw InputError(text(failure, " (", message.data(), ")"));
  }

  State state{};

 private:
  [[noreturn]] static void fail(j_common_ptr common) { std::longjmp(static_cast<Codec*>(common->err)->escape_, 1); }

  /// After these warnings libjpeg would make up the missing pixels. The others are harmless.
  static void warn(j_common_ptr common, int /*level*/) {
    const int code = common->err->msg_code;
    for (const int damage : {JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
      if (code == damage) fail(common);
    }
#ifdef D_ARITH_CODING_SUPPORTED
    if (code == JWRN_ARITH_BAD_CODE) fail(common);
#endif
  }

  std::jmp_buf escape_{};
};

/// Hands libjpeg a file in pieces, and then an end marker, which the file may lack.
///
/// libjpeg-turbo looks for bad Huffman codes only near the end of a piece; elsewhere it reads them as zeros. So a piece
/// ends soon after each run of ones.
class Source : public jpeg_source_mgr {
 public:
  explicit Source(std::string_view bytes)
      : jpeg_source_mgr{nullptr, 0, ignore, fill, skip, jpeg_resync_to_restart, ignore}, rest_(bytes) {}

 private:
  static void ignore(j_decompress_ptr /*file*/) {}

  static boolean fill(j_decompress_ptr file) {
    constexpr size_t read_ahead = 64;  // Well past what the decoder takes before it needs it.
    Source& source = *static_cast<Source*>(file->src);
    if (source.rest_.empty()) source.rest_ = "\xff\xd9";
    const size_t suspect = source.rest_.find(jpeg_run_of_ones);
    source.next_input_byte = reinterpret_cast<const uint8_t*>(source.rest_.data());
    source.bytes_in_buffer = std::min(std::min(suspect, source.rest_.size()) + read_ahead, source.rest_.size());
    source.rest_.remove_prefix(source.bytes_in_buffer);
    return TRUE;
  }

  static void skip(j_decompress_ptr file, long count) {
    jpeg_source_mgr& source = *file->src;
    while (count > static_cast<long>(source.bytes_in_buffer)) {
      count -= static_cast<long>(source.bytes_in_buffer);
      fill(file);
    }
    source.next_input_byte += count;
    source.bytes_in_buffer -= count;
  }

  std::string_view rest_;
};

}  // namespace

Raster decode_with_libjpeg(std::string_view bytes, int reduction) {
  Codec<jpeg_decompress_struct> codec;
  jpeg_decompress_struct* file = &codec.state;
  Source source(bytes);
  std::vector<uint8_t> samples;
  codec.run("a damaged or cut-off JPEG file", [&] {
    jpeg_create_decompress(file);
    file->src = &source;
    jpeg_read_header(file, TRUE);
    file->out_color_space = file->num_components == 4 ? JCS_CMYK : JCS_RGB;
    file->scale_num = 1;
    file->scale_denom = reduction;
    jpeg_start_decompress(file);
    const size_t stride = size_t{file->output_width} * file->output_components;
    samples.resize(stride * file->output_height);
    while (file->output_scanline < file->output_height) {
      uint8_t* row = &samples[file->output_scanline * stride];
      jpeg_read_scanlines(file, &row, 1);
    }
  });
  Raster raster{file->output_width, file->output_height, file->output_components};
  if (raster.channels == 4) {
    raster.colour = Raster::Colour::cmyk;
    for (uint8_t& ink : samples) ink = 255 - ink;  // Photoshop stores them inverted, and everyone has followed.
  }
  raster.samples = std::move(samples);
  return raster;
}

std::string encode_jpeg(const Image& image, int quality) {
  Codec<jpeg_compress_struct> codec;
  jpeg_compress_struct* file = &codec.state;
  uint8_t* bytes = nullptr;
  unsigned long size = 0;
  const std::unique_ptr<uint8_t*, void (*)(uint8_t**)> owner(&bytes, [](uint8_t** memory) { std::free(*memory); });
  codec.run("encode_jpeg: the image cannot be written", [&] {
    jpeg_create_compress(file);
    jpeg_mem_dest(file, &bytes, &size);
    file->image_width = image.width;
    file->image_height = image.height;
    file->input_components = 3;
    file->in_color_space = JCS_RGB;
    jpeg_set_defaults(file);
    jpeg_set_quality(file, quality, TRUE);
    if (quality > 90) file->comp_info[0].h_samp_factor = file->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(file, TRUE);
    for (int64_t y = 0; y < image.height; ++y) {
      auto* row = const_cast<uint8_t*>(image.pixel(0, y));
      jpeg_write_scanlines(file, &row, 1);
    }
    jpeg_finish_compress(file);
  });
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace dren

#endif
