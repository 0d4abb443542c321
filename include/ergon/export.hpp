#pragma once

#include <string>
#include <string_view>

#include "ergon/image.hpp"
#include "ergon/model.hpp"

// Each of these throws if a potential of your own uses an operator that only TorchScript has.
namespace ergon {

/// The text of a C++17 header that computes the model's methods with the standard library alone.
/// `name_space` may be nested, as in "plant::pump".
[[nodiscard]] std::string to_header(const Model& model,
                                    std::string_view name_space = "ergon_model");

/// A header that is also C99, where the names are `plant_pump_anomaly` and the like.
[[nodiscard]] std::string to_c_header(const Model& model,
                                      std::string_view name_space = "ergon_model");

/// The same for the energy and the score of images of one size.
[[nodiscard]] std::string to_c_header(const ImagePrior& prior, std::int64_t height,
                                      std::int64_t width,
                                      std::string_view name_space = "ergon_model");

/// The bytes of an ONNX file. These two need `ergon::io`.
[[nodiscard]] std::string to_onnx(const Model& model);
[[nodiscard]] std::string to_onnx(const ImagePrior& prior, std::int64_t height, std::int64_t width);

}  // namespace ergon
