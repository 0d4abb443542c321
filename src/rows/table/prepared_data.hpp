#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "columns/schema.hpp"
#include "columns/transform_choice.hpp"
#include "core/deadline.hpp"
#include "rows/usable_rows.hpp"
#include "training/checkpoint.hpp"
#include "training/folds.hpp"

namespace ergon {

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
  /// Those, and then for a small table the same again at other places within their steps, so that
  /// the network cannot learn one draw of that noise.
  LatentRows augmented;
  MonitoredRows some_training;
  MonitoredRows validation;
  Tensor held_out;   ///< The validation rows as they were given.
  Tensor some_rows;  ///< Likewise, a sample of the training rows.
  Folds folds;
  Duplicates duplicates;
  std::vector<std::pair<std::int64_t, std::int64_t>>
      never_together;  ///< Columns that no row has both of.
};

struct Preparation {
  std::vector<ColumnSpec> columns = {};  ///< Plain numbers if empty.
  std::string preprocess = "auto";
  bool allows_levels = true;
  Tensor weights = {};
  std::shared_ptr<Schema> schema = nullptr;  ///< One to keep, in place of fitting one.
  Deadline deadline = {};                    ///< Once it has passed, what can be skipped is.
  Checkpoint* checkpoint = nullptr;  ///< Keeps what is fitted, or has it from an earlier run.

  [[nodiscard]] Encoding encoding() const {
    if (!allows_levels) return Encoding::numbers;
    return checkpoint != nullptr && checkpoint->began_at() <= 2 ? Encoding::pooled : Encoding::full;
  }
  [[nodiscard]] bool as_version1() const {
    return checkpoint != nullptr && checkpoint->began_at() == 1;
  }
};

/// Checks the rows, holds some out at random, and fits the schema to the others.
PreparedData prepare_data(const Tensor& rows, Preparation how, Generator& generator,
                          Notices& notices);

std::vector<std::string> preprocess_names();

}  // namespace ergon
