#include <png.h>

#include "io/images/pictures.hpp"

namespace ergon::io {
namespace {

/// libpng's handler must not return, and the library allows it to throw.
[[noreturn]] void throw_png_error(png_structp png, const char* cause) {
  throw damaged_picture(*static_cast<std::string*>(png_get_error_ptr(png)), cause);
}

struct Png {
  Png(std::string name, bool reads)
      : file(std::move(name)),
        is_reader(reads),
        codec((reads ? png_create_read_struct : png_create_write_struct)(
            PNG_LIBPNG_VER_STRING, &file, throw_png_error, [](png_structp, const char*) {})),
        info(png_create_info_struct(codec)) {
    if (info == nullptr) throw std::bad_alloc();
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() {
    is_reader ? png_destroy_read_struct(&codec, &info, nullptr)
              : png_destroy_write_struct(&codec, &info);
  }

  std::string file;
  bool is_reader;
  png_structp codec;
  png_infop info;
};

std::vector<png_bytep> rows_of(const Tensor& pixels) {
  std::vector<png_bytep> rows(pixels.size(0));
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i] = static_cast<png_bytep>(pixels.data_ptr()) + i * pixels.nbytes() / rows.size();
  return rows;
}

}  // namespace

Tensor decode_png(std::string_view bytes, const std::string& file) {
  const Png png(file, /*reads=*/true);
  png_set_user_limits(png.codec, INT32_MAX, INT32_MAX);
  png_set_read_fn(png.codec, &bytes, [](png_structp codec, png_bytep out, std::size_t size) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(codec));
    if (rest.size() < size) png_error(codec, "it is cut short");
    std::memcpy(out, rest.data(), size);
    rest.remove_prefix(size);
  });
  png_read_info(png.codec, png.info);
  const std::int64_t width = png_get_image_width(png.codec, png.info);
  const std::int64_t height = png_get_image_height(png.codec, png.info);
  require_picture_size(width, height, file);
  png_set_expand(png.codec);
  png_set_strip_alpha(png.codec);
  png_set_swap(png.codec);
  png_set_interlace_handling(png.codec);
  png_read_update_info(png.codec, png.info);
  auto pixels = at::empty({height, width, png_get_channels(png.codec, png.info)},
                          png_get_bit_depth(png.codec, png.info) == 16 ? at::kUInt16 : at::kByte);
  png_read_image(png.codec, rows_of(pixels).data());
  png_read_end(png.codec, png.info);
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png.codec, png.info, &size, &exif) == 0) return pixels;
  return upright(pixels, exif_orientation(std::string("Exif\0\0", 6).append(exif, exif + size)));
}

std::string encode_png(const Tensor& pixels) {
  const Png png("the picture", /*reads=*/false);
  std::string bytes;
  png_set_user_limits(png.codec, INT32_MAX, INT32_MAX);
  png_set_write_fn(
      png.codec, &bytes,
      [](png_structp codec, png_bytep data, std::size_t size) {
        static_cast<std::string*>(png_get_io_ptr(codec))->append(data, data + size);
      },
      [](png_structp) {});
  png_set_IHDR(png.codec, png.info, pixels.size(1), pixels.size(0),
               pixels.scalar_type() == at::kByte ? 8 : 16,
               pixels.size(2) == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  auto rows = rows_of(pixels);
  png_set_rows(png.codec, png.info, rows.data());
  png_write_png(png.codec, png.info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
  return bytes;
}

}  // namespace ergon::io
