#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/deadline.hpp"
#include "columns/codec_choice.hpp"
#include "rows/duplicates.hpp"
#include "columns/schema.hpp"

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
  Duplicates duplicates;
  std::vector<std::pair<std::int64_t, std::int64_t>>
      never_together;  ///< Columns that no row has both of.
  std::vector<std::string> notices;
};

struct Preparation {
  std::vector<ColumnSpec> columns = {};  ///< Plain numbers if empty.
  std::string preprocess = "auto";
  bool allows_levels = true;
  Tensor weights = {};
  std::shared_ptr<Schema> schema = nullptr;  ///< One to keep, in place of fitting one.
  bool as_version1 = false;                  ///< For a checkpoint of that format.
  Deadline deadline = {};                    ///< Once it has passed, what can be skipped is.
};

/// The rows that have something in them, each as often as its weight says, less any wild cells.
Tensor usable_rows(const Tensor& rows, const Preparation& how, std::vector<std::string>& notices);
/// Throws if they are too few for a model.
void require_rows(const Tensor& x, std::string_view kind);

/// Checks the rows, holds some out at random, and fits the schema to the others.
PreparedData prepare_data(const Tensor& rows, Preparation how, Generator& generator);

std::vector<std::string> preprocess_names();

}  // namespace ergon
