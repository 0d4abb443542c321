#pragma once

#include "io/cells/amounts.hpp"
#include "io/columns.hpp"

namespace ergon::io {

/// Reads a column that a model has as numbers, in whatever form this file has.
class NumberReader {
 public:
  explicit NumberReader(Form trained = {}) : trained_(std::move(trained)), unit_(trained_) {}

  void read(const Cells& cells, std::span<double> values, std::span<const double> missing,
            const RowFailure& fail);

  /// Of this file, or of training if it has had no number.
  [[nodiscard]] Form form() const;
  /// Empty if nothing was assumed.
  [[nodiscard]] const std::string& notice() const { return notice_; }

 private:
  /// Of a cell that is no plain number. Gives what is wrong, if anything.
  std::string read_marked(const Cells& cells, std::int64_t row, std::string_view cell,
                          double& value);
  [[nodiscard]] std::optional<Amount> amount_in(std::string_view cell, NumberStyle style) const;
  void check_bare(const Cells& cells, std::span<const double> values, const RowFailure& fail);
  [[nodiscard]] bool reads_shares() const {
    return trained_.is_within_one && unit_.is_per_cent() && Unit(trained_).is_none();
  }

  Form trained_;
  Unit unit_;  // Of training, or else the first in this file.
  AmountSurvey survey_;
  bool has_bare_ = false;  // Whether a number other than 0 has had no unit.
  std::string notice_;
};

/// A weight that is missing or negative fails.
void read_weights(const Cells& cells, std::span<double> weights, const RowFailure& fail);

}  // namespace ergon::io
