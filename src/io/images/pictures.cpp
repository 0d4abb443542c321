#include "io/images/pictures.hpp"

#include <libexif/exif-data.h>

#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon::io {
namespace {

using namespace std::string_view_literals;
using Decoder = Tensor (*)(std::string_view, const std::string&);

Decoder decoder_for(std::string_view start) {
  if (start.starts_with("\x89PNG")) return decode_png;
  if (start.starts_with("\xFF\xD8\xFF")) return decode_jpeg;
  for (const auto mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(mark)) return decode_tiff;
  }
  return nullptr;
}

}  // namespace

bool is_picture(std::string_view start) { return decoder_for(start) != nullptr; }

Tensor decode_picture(std::string_view bytes, const std::string& file) {
  const auto decode = decoder_for(bytes);
  if (decode == nullptr) throw bad_input("{} is not PNG, JPEG or TIFF.", file);
  return decode(bytes, file);
}

void require_picture_size(std::int64_t width, std::int64_t height, const std::string& file) {
  if (width < 1 || height < 1) throw damaged_picture(file, "it has no picture");
  if (width > kMostPixels / height)
    throw bad_input("{} declares {} by {} pixels, and the limit is {} in all.", file, width, height,
                    kMostPixels);
}

Error damaged_picture(const std::string& file, std::string_view cause) {
  return bad_input("{} is damaged or of an unusual kind ({}). Save it again, or remove it.", file,
                   cause);
}

int exif_orientation(std::string_view block) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  const auto* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

Tensor upright(const Tensor& pixels, int orientation) {
  if (orientation < 2 || orientation > 8) return pixels;
  // From 5 on, the stored rows are the shown columns.
  const std::array<std::vector<std::int64_t>, 4> flips{{{}, {1}, {0, 1}, {0}}};
  const auto bytes = pixels.contiguous().view(at::kByte);  // LibTorch cannot flip uint16.
  return (orientation > 4 ? bytes.transpose(0, 1) : bytes)
      .flip(flips.at((orientation - 1) % 4))
      .contiguous()
      .view(pixels.scalar_type());
}

}  // namespace ergon::io
