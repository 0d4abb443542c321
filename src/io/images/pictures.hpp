#pragma once

#include "core/tensor.hpp"
#include "ergon/error.hpp"

// PNG, JPEG and TIFF bytes. Pixels are `[H, W, C]`, with 1 or 3 channels, in the file's own type,
// and turned the way that its rotation tag says to show them. Gamma, colour profiles and
// transparency are not applied. `file` stands for the bytes in errors.
namespace ergon::io {

bool is_picture(std::string_view start);

/// A TIFF of several pages gives `[N, H, W, C]`.
Tensor decode_picture(std::string_view bytes, const std::string& file);

std::string encode_png(const Tensor& pixels);
std::string encode_jpeg(const Tensor& pixels);
/// From `[N, H, W, C]` of uint8, uint16 or float32.
std::string encode_tiff(const Tensor& pages);

// What the formats' own files share.

Tensor decode_png(std::string_view bytes, const std::string& file);
Tensor decode_jpeg(std::string_view bytes, const std::string& file);
Tensor decode_tiff(std::string_view bytes, const std::string& file);

void require_picture_size(std::int64_t width, std::int64_t height, const std::string& file);
Error damaged_picture(const std::string& file, std::string_view cause);

/// The orientation tag in a block that starts "Exif\0\0", or else 1.
int exif_orientation(std::string_view block);
Tensor upright(const Tensor& pixels, int orientation);

}  // namespace ergon::io
