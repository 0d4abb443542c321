#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "table/schema.hpp"

namespace ergon {

/// Indices of rows, each set in random order.
struct Split {
  Tensor training;
  Tensor validation;
};

/// Holds out about a tenth of the rows, and up to a fifth of a small table. With `keep_together`,
/// equal rows fall on one side, where a model gains nothing by memorising them.
Split split_rows(const Tensor& x, bool keep_together, Generator& generator);

/// Rows as a potential sees them.
struct LatentRows {
  Tensor z;           ///< float32, with missing cells filled by a draw.
  Tensor incomplete;  ///< The indices of the rows that have a missing cell.
  Tensor y;           ///< Those rows before whitening, with NaN for each missing cell.

  [[nodiscard]] LatentRows slice(std::int64_t first, std::int64_t end) const;
  [[nodiscard]] Tensor complete_z() const;
};

/// Rows whose likelihood is watched during training.
struct MonitoredRows {
  LatentRows rows;
  double energy_offset =
      0;  ///< The mean, which turns a latent energy into one in the data's units.
};

struct PreparedData {
  std::shared_ptr<Schema> schema;
  LatentRows training;
  MonitoredRows some_training;
  MonitoredRows validation;
  Tensor held_out;  ///< The validation rows as they were given.
  std::vector<std::string> notices;
};

/// Checks the rows, holds some out at random, and fits the preprocessing to the others.
PreparedData prepare_data(const Tensor& rows, const std::vector<std::string>& columns,
                          std::string_view preprocess, Generator& generator);

std::vector<std::string> preprocess_names();

}  // namespace ergon
