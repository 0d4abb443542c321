#pragma once

#include <string>
#include <string_view>

#include "ergon/train.hpp"

namespace ergon {

/// Fits a graphical model to `[N, D]` rows. A category is its level's index, and NaN is a missing
/// cell.
[[nodiscard]] TrainResult fit(const at::Tensor& rows, const FitOptions& options);

/// The same, with `[N]` weights that say how many times each row counts.
[[nodiscard]] TrainResult fit(const at::Tensor& rows, const at::Tensor& weights,
                              const FitOptions& options);

/// The network that BIF text describes, with its tables as they are. `name` stands for the text in
/// errors.
[[nodiscard]] Model from_bif(std::string_view text, std::string_view name = "the BIF text");

/// Throws unless the model is a network of categorical nodes.
[[nodiscard]] std::string to_bif(const Model& model);

}  // namespace ergon
