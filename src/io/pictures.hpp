#pragma once

#include "core/tensor.hpp"

// PNG and JPEG bytes. Pixels are `[H, W, C]`, with 1 or 3 channels, in uint8 or uint16. They are
// the file's own numbers: gamma, colour profiles, rotation tags and transparency are not applied.
namespace ergon::io {

inline bool is_png(std::string_view start) { return start.starts_with("\x89PNG"); }
inline bool is_jpeg(std::string_view start) { return start.starts_with("\xFF\xD8\xFF"); }

/// `file` stands for the bytes in errors.
Tensor decode_png(std::string_view bytes, const std::string& file);
Tensor decode_jpeg(std::string_view bytes, const std::string& file);

std::string encode_png(const Tensor& pixels);
std::string encode_jpeg(const Tensor& pixels);

}  // namespace ergon::io
