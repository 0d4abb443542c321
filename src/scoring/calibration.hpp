#pragma once

#include "scoring/statistics.hpp"
#include "scoring/tail.hpp"

namespace ergon {

/// From residuals to an anomaly score: each statistic's surprise among normal rows, and then that
/// of the highest. A model may have several views of a row, and each has every statistic.
class Calibration final : public torch::nn::Module {
 public:
  using Views = std::vector<Residuals>;

  /// The statistics that a new model gets. With no coordinates, that is the energy alone.
  static std::vector<std::string> statistics_for(std::int64_t coordinates, bool is_in_time = false);

  explicit Calibration(std::vector<std::string> statistics = {"energy"}, std::size_t views = 1);

  /// To normal rows. `joint` is for the highest of several surprises.
  void fit(const Views& views, const Tensor& averages = {}, const TailShape& each = {},
           const TailShape& joint = {});

  /// `[N, memories · D]`: what is averaged over time. The others take those averages.
  [[nodiscard]] Tensor evidence(const Views& views) const;
  [[nodiscard]] static Tensor averaged(const Tensor& averages, const Tensor& evidence) {
    return averages.lerp(evidence, kAverageRate);
  }
  /// `[N, S]`, one view's after another's.
  [[nodiscard]] Tensor statistics(const Views& views, const Tensor& averages = {}) const;
  /// `[N, S, D]`, as `Statistic::shares`.
  [[nodiscard]] Tensor shares(const Views& views, const Tensor& averages) const;
  [[nodiscard]] Tensor anomaly(const Tensor& statistics) const {
    return joint_surprises(tails_, statistics);
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::size_t views() const { return entries_.size() / names_.size(); }
  [[nodiscard]] std::int64_t memories() const { return memories_; }
  /// Whether it reads more of the residuals than their energy.
  [[nodiscard]] bool reads_values() const { return names_.size() > 1; }
  [[nodiscard]] const Tensor& tails() const { return tails_; }

 private:
  struct Entry {
    std::shared_ptr<Statistic> statistic;
    std::size_t view = 0;
    std::optional<std::int64_t> memory;
  };

  [[nodiscard]] Tensor own(const Entry& entry, const Tensor& averages) const {
    return entry.memory ? averages.unflatten(1, {memories_, -1}).select(1, *entry.memory)
                        : Tensor();
  }

  std::vector<std::string> names_;
  std::vector<Entry> entries_;
  std::int64_t memories_ = 0;
  Tensor tails_ = register_buffer("tails", at::empty({0}));
};

}  // namespace ergon
