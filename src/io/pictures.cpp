#include "io/pictures.hpp"

#include <png.h>
#include <turbojpeg.h>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon::io {
namespace {

constexpr int kMostJpegScans = 500;

void require_size(std::int64_t width, std::int64_t height, const std::string& file) {
  if (width * height > kMostPixels)
    throw bad_input("{} declares {} by {} pixels, and the limit is {} in all.", file, width, height,
                    kMostPixels);
}

Error damaged(const std::string& file, std::string_view cause) {
  return bad_input("{} is damaged or of an unusual kind ({}). Save it again, or remove it.", file,
                   cause);
}

/// libpng's handler must not return, and the library allows it to throw.
[[noreturn]] void throw_png_error(png_structp png, const char* cause) {
  throw damaged(*static_cast<std::string*>(png_get_error_ptr(png)), cause);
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

auto open_jpeg(int direction) {
  std::unique_ptr<void, decltype(&tj3Destroy)> codec(tj3Init(direction), tj3Destroy);
  if (!codec) throw std::bad_alloc();
  return codec;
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
  require_size(width, height, file);
  png_set_expand(png.codec);
  png_set_strip_alpha(png.codec);
  png_set_swap(png.codec);
  png_set_interlace_handling(png.codec);
  png_read_update_info(png.codec, png.info);
  auto pixels = at::empty({height, width, png_get_channels(png.codec, png.info)},
                          png_get_bit_depth(png.codec, png.info) == 16 ? at::kUInt16 : at::kByte);
  png_read_image(png.codec, rows_of(pixels).data());
  png_read_end(png.codec, nullptr);
  return pixels;
}

Tensor decode_jpeg(std::string_view bytes, const std::string& file) {
  const auto codec = open_jpeg(TJINIT_DECOMPRESS);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  tj3Set(codec.get(), TJPARAM_STOPONWARNING, 1);
  tj3Set(codec.get(), TJPARAM_SCANLIMIT, kMostJpegScans);
  if (tj3DecompressHeader(codec.get(), data, bytes.size()) != 0)
    throw damaged(file, tj3GetErrorStr(codec.get()));
  const std::int64_t width = tj3Get(codec.get(), TJPARAM_JPEGWIDTH);
  const std::int64_t height = tj3Get(codec.get(), TJPARAM_JPEGHEIGHT);
  if (width < 1 || height < 1) throw damaged(file, "it has no picture");
  require_size(width, height, file);
  if (tj3Get(codec.get(), TJPARAM_COLORSPACE) >= TJCS_CMYK)
    throw bad_input("{} is CMYK. Save it as RGB.", file);
  const bool is_grey = tj3Get(codec.get(), TJPARAM_COLORSPACE) == TJCS_GRAY;
  auto pixels = at::empty({height, width, is_grey ? 1 : 3}, at::kByte);
  if (tj3Decompress8(codec.get(), data, bytes.size(), pixels.data_ptr<std::uint8_t>(), 0,
                     is_grey ? TJPF_GRAY : TJPF_RGB) != 0)
    throw damaged(file, tj3GetErrorStr(codec.get()));
  return pixels;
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

std::string encode_jpeg(const Tensor& pixels) {
  const auto codec = open_jpeg(TJINIT_COMPRESS);
  const bool is_grey = pixels.size(2) == 1;
  tj3Set(codec.get(), TJPARAM_QUALITY, 95);
  tj3Set(codec.get(), TJPARAM_SUBSAMP, is_grey ? TJSAMP_GRAY : TJSAMP_444);
  unsigned char* data = nullptr;
  std::size_t size = 0;
  const int status = tj3Compress8(
      codec.get(), pixels.const_data_ptr<std::uint8_t>(), static_cast<int>(pixels.size(1)), 0,
      static_cast<int>(pixels.size(0)), is_grey ? TJPF_GRAY : TJPF_RGB, &data, &size);
  const std::unique_ptr<unsigned char, decltype(&tj3Free)> owner(data, tj3Free);
  if (status != 0)
    throw bad_input("the image cannot be a JPEG ({}). Write PNG.", tj3GetErrorStr(codec.get()));
  return {data, data + size};
}

}  // namespace ergon::io
