#pragma once

#include "rows/history/model.hpp"
#include "rows/table/model.hpp"
#include "rows/table/prepared_data.hpp"

namespace ergon {

// Continuing from a finished model.

/// The model of `TrainOptions::init`, if there is one, and what to train it on.
struct WarmStart {
  /// Puts the columns in the model's order, and takes its settings where `given` has none. Throws
  /// if the model is of another kind, or has other columns.
  WarmStart(Tensor given_rows, TrainOptions given);

  Tensor rows;
  TrainOptions options;
  // Both are null if the new rows need other transforms or levels than it has.
  std::shared_ptr<TableModel> table;
  std::shared_ptr<LogModel> log;
  Notices notices;
  std::string checksum;  ///< Of the file, for a checkpoint.

  [[nodiscard]] MixtureParameters old_mixture() const;
  /// `mixture` is fitted to the new rows, and takes in any old one where that helps.
  [[nodiscard]] MixtureParameters blended(const MixtureParameters& mixture,
                                          const PreparedData& data) const;
  /// Whether a table's training starts from the old weights, and not from this new base.
  bool continues(const PreparedData& data, const Density& base, Notices& told) const;

  /// Gives `potential` the model's tensors, in float32. A log's model may have dropped its
  /// correction.
  void copy_weights_to(torch::nn::Module& potential) const;

 private:
  void adopt_columns(const RowModel& old);
  void adopt_architecture();
  void start_afresh(std::string_view cause);
};

}  // namespace ergon
