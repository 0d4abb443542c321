#include "scoring/statistics.hpp"

namespace ergon {
namespace {

/// `[N, 1]`: the share of a row's squares that counts. One wild row must not linger in an average,
/// so it counts as twice what is three deviations high for a chi-square.
Tensor capped_share(const Residuals& rows) {
  const auto count = static_cast<double>(rows.values.size(1));
  const double cap = 2 * (count + 3 * std::sqrt(2 * count));
  return (cap / (rows.values.square().sum(1, /*keepdim=*/true) + 1e-9)).clamp_max(1);
}

struct Energy final : Statistic {
  [[nodiscard]] Tensor value(const Residuals& rows, const Tensor& /*averages*/) const override {
    return rows.energy;
  }
};

/// A lasting change in the residuals' mean.
struct Shift final : Statistic {
  [[nodiscard]] Tensor value(const Residuals& /*rows*/, const Tensor& averages) const override {
    return (averages / scales).square().sum(1);
  }
  [[nodiscard]] Tensor shares(const Residuals& rows, const Tensor& averages) const override {
    return rows.excess_squares(averages / scales, scales);
  }
  [[nodiscard]] Tensor evidence(const Residuals& rows) const override {
    return rows.values * capped_share(rows).sqrt();
  }
  void fit(const Residuals& /*rows*/, const Tensor& averages) override {
    // The least is what independent residuals would give.
    scales.set_data(averages.square().mean(0).clamp_min(kAverageRate / (2 - kAverageRate)).sqrt());
  }

  /// How far each average strays in a healthy log.
  Tensor scales = register_buffer("scales", at::empty({0}));
};

/// A lasting rise in their variance.
struct Variance final : Statistic {
  [[nodiscard]] Tensor value(const Residuals& /*rows*/, const Tensor& averages) const override {
    return averages.sum(1);
  }
  [[nodiscard]] Tensor shares(const Residuals& /*rows*/, const Tensor& averages) const override {
    return averages;
  }
  [[nodiscard]] Tensor evidence(const Residuals& rows) const override {
    return rows.values.square() * capped_share(rows) - (1 - rows.is_missing);
  }
};

}  // namespace

std::vector<StatisticKind> statistic_kinds() {
  return {
      {.name = "energy", .make = make_as<Statistic, Energy>},
      {.name = "shift", .make = make_as<Statistic, Shift>, .has_memory = true},
      {.name = "variance", .make = make_as<Statistic, Variance>, .has_memory = true},
  };
}

Residuals Residuals::select(const Tensor& rows) const {
  auto some = *this;
  for (auto* part : {&some.energy, &some.values, &some.is_missing, &some.deviations}) {
    if (part->defined()) *part = part->index_select(0, rows);
  }
  return some;
}

std::pair<Tensor, Tensor> Residuals::given_the_others(const Tensor& standard,
                                                      const Tensor& scales) const {
  const auto precisions = scales.square().reciprocal().matmul(whitening.square().t());
  return {(standard / scales).matmul(whitening.t()) / precisions, precisions};
}

Tensor Residuals::excess_squares(const Tensor& standard, const Tensor& scales) const {
  const auto [distances, precisions] = given_the_others(standard, scales);
  return distances.square() * precisions - 1;
}

}  // namespace ergon
