#pragma once

#include "io/images/arrays.hpp"

namespace ergon::io {

/// Twelve bits in a file of sixteen reach this far.
inline constexpr double kDarkImage = 1.0 / 16;
inline constexpr std::string_view kDarkNotice =
    "The brightest value is at most 1/16 of white. If the data has fewer bits than its file, scale "
    "it to run from 0 to 1.";

/// `[C, H, W]`, from `[H, W]`, or from three axes whose first or last is 1 or 3 long. Undefined for
/// any other shape.
Tensor as_image(const Tensor& values);

/// Where an array's channels are. A picture's are last.
bool has_channels_last(const Tensor& values);

/// Clipped and rounded to `[H, W, C]` of uint8 or uint16.
Tensor to_pixels(const Tensor& image, at::ScalarType type = at::kByte);

/// `[N, C, H, W]` as one image, about square, with white lines between them.
Tensor tile(const Tensor& images);

/// Writes `[N, C, H, W]` as the pages of a TIFF, of uint8, uint16 or, for any other `type`,
/// unclipped float32.
void write_tiff(const std::filesystem::path& path, const Tensor& images, at::ScalarType type);

/// `[N, C, H, W]` as a `.npy` or TIFF stack of floats, or else tiled into one picture.
void write_images(const std::filesystem::path& path, const Tensor& images);

/// Throws unless the name is a PNG's, a JPEG's or a TIFF's, or ends in `.npy`.
void require_image_name(const std::filesystem::path& path);

bool is_picture_name(const std::filesystem::path& path);
bool is_tiff_name(const std::filesystem::path& path);
bool is_npy_name(const std::filesystem::path& path);

}  // namespace ergon::io
