#include <cstdio>

// libjpeg's headers need that one first.
#include <jpeglib.h>
// And this one last.
#include <jerror.h>

#include "core/errors.hpp"
#include "io/images/pictures.hpp"

namespace ergon::io {
namespace {

constexpr int kMostScans = 500;
constexpr int kQuality = 95;

/// libjpeg's handler must not return, and the library allows it to throw.
[[noreturn]] void throw_jpeg_error(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  codec->err->format_message(codec, cause.data());
  throw damaged_picture(*static_cast<const std::string*>(codec->client_data), cause.data());
}

/// libjpeg makes up the pixels that it cannot decode, and only warns. Other warnings are of headers
/// and padding.
void sort_warning(j_common_ptr codec, int level) {
  constexpr std::array kHarmless{JWRN_EXTRANEOUS_DATA, JWRN_NOT_SEQUENTIAL, JWRN_JFIF_MAJOR,
                                 JWRN_ADOBE_XFORM};
  if (level >= 0 || std::ranges::count(kHarmless, codec->err->msg_code) > 0) return;
  // In a lone scan, missing pixels get a warning of their own, so this may be only the end marker.
  auto* reader = reinterpret_cast<j_decompress_ptr>(codec);
  if (codec->err->msg_code == JWRN_JPEG_EOF && reader->output_width > 0 &&
      reader->arith_code == 0 && jpeg_has_multiple_scans(reader) == 0)
    return;
  throw_jpeg_error(codec);
}

template <class Codec>
struct Jpeg : Codec {
  explicit Jpeg(std::string name) : Codec(), file(std::move(name)) {
    this->err = jpeg_std_error(&errors);
    this->client_data = &file;
    errors.error_exit = throw_jpeg_error;
  }
  Jpeg(const Jpeg&) = delete;
  Jpeg& operator=(const Jpeg&) = delete;
  ~Jpeg() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<Codec*>(this))); }

  std::string file;
  jpeg_error_mgr errors{};
};

}  // namespace

Tensor decode_jpeg(std::string_view bytes, const std::string& file) {
  Jpeg<jpeg_decompress_struct> jpeg(file);
  jpeg.errors.emit_message = sort_warning;
  jpeg_create_decompress(&jpeg);
  jpeg_progress_mgr scans{};
  scans.progress_monitor = [](j_common_ptr codec) {
    if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > kMostScans)
      throw damaged_picture(*static_cast<const std::string*>(codec->client_data),
                            "it has too many scans");
  };
  jpeg.progress = &scans;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&jpeg, TRUE);
  require_picture_size(jpeg.image_width, jpeg.image_height, file);
  if (jpeg.out_color_space == JCS_CMYK) throw bad_input("{} is CMYK. Save it as RGB.", file);
  if (jpeg.num_components != 1 && jpeg.num_components != 3)
    throw damaged_picture(file, "it is neither grey nor colour");
  int orientation = 1;
  for (const auto* marker = jpeg.marker_list; marker != nullptr && orientation == 1;
       marker = marker->next)
    orientation =
        exif_orientation({reinterpret_cast<const char*>(marker->data), marker->data_length});

  jpeg_start_decompress(&jpeg);
  const auto pixels =
      at::empty({jpeg.output_height, jpeg.output_width, jpeg.output_components}, at::kByte);
  while (jpeg.output_scanline < jpeg.output_height) {
    auto* row =
        pixels.data_ptr<std::uint8_t>() + jpeg.output_scanline * pixels.size(1) * pixels.size(2);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_decompress(&jpeg);
  return upright(pixels, orientation);
}

std::string encode_jpeg(const Tensor& pixels) {
  if (std::max(pixels.size(0), pixels.size(1)) > JPEG_MAX_DIMENSION)
    throw bad_input("the image cannot be a JPEG, whose sides are at most {} pixels. Write PNG.",
                    JPEG_MAX_DIMENSION);
  Jpeg<jpeg_compress_struct> jpeg("the picture");
  jpeg_create_compress(&jpeg);
  unsigned char* data = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &data, &size);
  jpeg.image_width = pixels.size(1);
  jpeg.image_height = pixels.size(0);
  jpeg.input_components = static_cast<int>(pixels.size(2));
  jpeg.in_color_space = pixels.size(2) == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, kQuality, TRUE);
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor =
      1;  // Colour keeps its detail.
  jpeg_start_compress(&jpeg, TRUE);
  while (jpeg.next_scanline < jpeg.image_height) {
    auto* row =
        pixels.data_ptr<std::uint8_t>() + jpeg.next_scanline * pixels.size(1) * pixels.size(2);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owner(data, std::free);
  return {data, data + size};
}

}  // namespace ergon::io
