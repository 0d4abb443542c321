#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "scoring/paging.hpp"

namespace ergon::report {

/// One event in one series of a log, or a run of alarms in a table.
struct Episode {
  std::string series;
  std::string start;  ///< As the file spells the time, or the row's number.
  std::string end;
  std::int64_t first = 0;  ///< Among its series' rows.
  std::int64_t rows = 0;
  double peak = 0;
  // The weights of its signs.
  std::map<std::int64_t, double> votes = {};  ///< For each column.
  std::array<double, kTroubleNames.size()> troubles = {};
  double latest = 0;        ///< Their sum in the last row that had any.
  std::int64_t rises = 0;   ///< How often that has grown.
  bool is_resumed = false;  ///< Whether an earlier run left it open.

  /// The columns that had a fair part in it, the one most at fault first.
  [[nodiscard]] std::vector<std::int64_t> culprits() const;
  [[nodiscard]] std::string_view kind() const;
};

/// Gathers the signs in some rows into episodes.
class EpisodeBook {
 public:
  struct Rows {
    std::span<const std::int64_t> series;  ///< Empty if there is one.
    std::span<const double> anomalies;
    std::function<std::string(std::int64_t row)> time;
    std::function<std::string(std::int64_t row)> series_name;
  };

  /// Gives those that close.
  std::vector<Episode> add(const Paging& paging, const Rows& rows);
  /// Closes a series' episodes, and counts its rows anew.
  std::vector<Episode> forget(std::int64_t series);
  [[nodiscard]] std::vector<Episode> open() const;

  [[nodiscard]] nlohmann::json save() const;
  void restore(const nlohmann::json& saved);

 private:
  std::map<std::pair<std::int64_t, std::int64_t>, Episode> open_;  // By series and number.
  std::vector<std::int64_t> rows_;                                 // Of each series so far.
};

}  // namespace ergon::report
