#pragma once

#include "core/deadline.hpp"
#include "ergon/options.hpp"
#include "scoring/metric.hpp"
#include "scoring/patterns.hpp"

namespace ergon {

/// How far a row is from the nearest normal ones. A sharp density is swayed by directions that
/// hardly vary, so this ranks anomalies better. It measures twice: in standardised columns, and in
/// units of how neighbours usually differ, which shows a broken relation between columns.
class Neighbours final : public torch::nn::Module {
 public:
  static constexpr double kSoftening = 1e-6;  ///< Added to a squared distance, to hide rounding.
  static constexpr double kFurthest = 1e100;  ///< In deviations.
  /// The energy finds what breaks a rule, but ranks worse. It must be ten times as sure.
  static constexpr double kEnergyDiscount = 1;

  /// Each feature is a number, the time between two dates, or whether a category has one level.
  struct Features {
    Tensor columns;
    Tensor levels;  ///< −1 for a number.
    Tensor means;
    Tensor scales;
    Tensor origins = {};  ///< The column to subtract, or −1. Undefined if none has one.

    [[nodiscard]] Tensor unscaled(const Tensor& x) const;
    [[nodiscard]] Tensor of(const Tensor& x) const {
      return ((unscaled(x) - means) / scales).clamp(-kFurthest, kFurthest);
    }
  };

  /// What distances are measured from.
  struct Cloud {
    Tensor centres;            ///< Means of rows.
    Tensor scatter;            ///< The covariance of the differences between neighbours.
    std::int64_t nearest = 0;  ///< How many centres a distance is the mean over.

    /// `[N, 2]`
    [[nodiscard]] Tensor distances(const Tensor& features) const;
  };

  Neighbours(const Features& features, const Cloud& cloud, const Tensor& tails,
             const Tensor& energy_knee);

  /// From the `tensors` whose names start with `prefix`. Throws if they do not fit each other.
  static std::shared_ptr<Neighbours> rebuild(const NamedTensors& tensors, const std::string& prefix,
                                             std::int64_t columns);
  /// Whether a buffer follows from the others, and so need not be stored.
  static bool is_derived(std::string_view name) {
    return name.find("local_") != std::string_view::npos;
  }

  /// Of complete rows, for tracing.
  [[nodiscard]] Tensor surprise(const Tensor& x) const;
  /// Of rows that may miss cells.
  [[nodiscard]] Tensor marginal_surprise(const Tensor& x) const;

  /// From the surprises of rows' distances and of their energies. It can be traced.
  [[nodiscard]] Tensor anomaly(const Tensor& by_distance, const Tensor& by_energy) const {
    const auto own = by_energy - kEnergyDiscount;
    return by_distance.maximum(own.minimum(energy_knee_) +
                               (own.maximum(energy_knee_) / energy_knee_).log10());
  }

  /// Shaped like `x`: roughly how much each cell adds to its row's distance.
  [[nodiscard]] Tensor shares_of_cells(const Tensor& x) const;

 private:
  /// `[N, 2]`, over the centres that come after the first `skipped`.
  [[nodiscard]] Tensor distances(const Tensor& features, std::int64_t skipped = 0) const;
  [[nodiscard]] Tensor surprise_of_incomplete(const Tensor& features) const;
  [[nodiscard]] PatternReferences::Recipe usual_distances() const;

  Features features_;
  Cloud cloud_;
  Tensor tails_;
  Tensor energy_knee_;
  Tensor local_metric_;
  Tensor local_centres_;
  Metric plain_;
  Metric local_;
  /// `[2, 2]`: where each distance's upper tail starts and its width, among the centres themselves.
  PatternReferences usual_{usual_distances()};
};

/// `[N, M]`. It can be traced.
Tensor squared_distances(const Tensor& rows, const Tensor& centres);

struct NeighbourSettings {
  Levels levels;
  Tensor is_measured;  ///< For each column: whether it counts at all.
  Tensor is_smooth;    ///< Whether a value far from the others may be a fault.

  /// Columns that count only by the time since another of them.
  std::vector<std::size_t> dates = {};
  bool has_copies = false;  ///< Whether many rows are copies of others.
  /// Past this surprise, the energy's tail is a power law and not an exponential.
  double energy_knee = Neighbours::kFurthest;
  Deadline deadline = {};
};

struct FittedNeighbours {
  std::shared_ptr<Neighbours>
      neighbours;            ///< Null if no number varies, too many do, or few rows differ.
  double suspect_share = 0;  ///< Of the rows, that were left out as faults.
};

/// `x` is complete, and in random order. Each row's distance is measured from other rows alone.
FittedNeighbours fit_neighbours(const Tensor& x, const NeighbourSettings& settings);

}  // namespace ergon
