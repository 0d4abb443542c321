#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/preprocess.hpp"

namespace ergon {

/// Rows as a potential sees them.
struct LatentRows {
  Tensor z;  ///< float32
  double log_jacobian =
      0;  ///< The mean, which turns a likelihood of z into one in the data's units.
};

struct PreparedData {
  std::shared_ptr<Preprocess> preprocess;
  LatentRows training;
  LatentRows validation;
  Tensor held_out;  ///< The validation rows in the data's units.
  std::vector<std::string> notices;
};

/// Checks the rows, holds some out at random, and fits the preprocessing to the others.
PreparedData prepare_data(const Tensor& rows, const std::vector<std::string>& columns,
                          std::string_view preprocess, Generator& generator);

std::vector<std::string> preprocess_names();

}  // namespace ergon
