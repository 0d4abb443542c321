#pragma once

#include <memory>
#include <span>

#include <nlohmann/json.hpp>
#include "scoring/paging.hpp"

namespace ergon {

struct Scores {
  Tensor energy;
  Tensor p_value;
  Tensor anomaly;
};

/// For each of some rows, the cell that is most at fault.
struct Blame {
  static constexpr double kLevel = 0.99;  ///< The probability that a range holds.
  /// The anomaly under which the rest of a row is ordinary.
  static constexpr double kOrdinary = 1.5;

  Tensor columns;
  Tensor expected;  ///< A value, or the likeliest level.
  Tensor low;       ///< NaN for a level.
  Tensor high;
  Tensor is_alone;  ///< Whether the row is ordinary without that cell.
};

/// Scores a table block by block, and remembers what a model of a log needs from earlier ones.
class Scorer {
 public:
  virtual ~Scorer() = default;

  /// `series` numbers each row's machine or site from 0, or is empty if there is one.
  virtual Scores score(const Tensor& x, std::span<const std::int64_t> series) = 0;

  // These are about the rows of the latest block that `rows` lists.
  [[nodiscard]] virtual Blame blame(const Tensor& rows) const = 0;
  /// How far each cell is from its column's usual values, in deviations. NaN where unknown.
  [[nodiscard]] virtual Tensor departures(const Tensor& rows) const = 0;

  // The rest is for a log.
  /// Before the first block: the rates to find episodes at.
  virtual void page_at(const std::vector<double>& /*rates*/) {}
  /// Of the latest block, at one of those.
  [[nodiscard]] virtual Paging paging(std::size_t /*rate*/) const { return {}; }
  /// For each series, all that it remembers.
  [[nodiscard]] virtual nlohmann::json memory() const { return {}; }
  virtual void recall(const nlohmann::json& /*memory*/) {}
  /// Another series may then have its number.
  virtual void forget(std::int64_t /*series*/) {}

  [[nodiscard]] virtual Notices notices() const { return {}; }
  /// Why the scores so far mean nothing, if they do not.
  [[nodiscard]] virtual std::string fault() const { return {}; }
  /// Whether a log's time has gone back, by more than a clock does in autumn.
  [[nodiscard]] virtual bool has_gone_back() const { return false; }
};

}  // namespace ergon
