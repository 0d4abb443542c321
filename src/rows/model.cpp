#include "rows/model.hpp"

#include "core/text/names.hpp"

namespace ergon {
namespace {

constexpr double kFewGaps = 0.2;  // As a share of a row.

/// A model that has its own score, at x = centre + z · widths.
class Standardised final : public Target {
 public:
  Standardised(const RowModel& model, AutogradTarget::Function decode, Tensor widths)
      : model_(&model), decode_(std::move(decode)), widths_(std::move(widths)) {}

  [[nodiscard]] Tensor energy(const Tensor& z) const override {
    return model_->marginal_energy(point(z)) + 0 * z.sum(1);
  }

  [[nodiscard]] Evaluation evaluate(const Tensor& z) const override {
    return {.energy = energy(z), .gradient = -model_->marginal_score(point(z)) * widths_};
  }

 private:
  /// The model would take NaN for a missing cell.
  [[nodiscard]] Tensor point(const Tensor& z) const {
    return decode_(z.nan_to_num(0, 0, 0)).contiguous();
  }

  const RowModel* model_;
  AutogradTarget::Function decode_;
  Tensor widths_;
};

}  // namespace

Tensor RowModel::ranks(const Tensor& x, const Tensor& energies) const {
  const auto energies_at = [&](const Tensor& places) {
    return energies.defined() ? energies.index_select(0, places)
                              : marginal_energy(x.index_select(0, places));
  };
  const auto of_complete = [&](const Tensor& /*rows*/) {
    std::call_once(has_tail_, [&] { tail_ = fit_tail(held_out_energies); });
    const auto own = energies_at(complete_rows(x));
    return at::stack({share_as_high(held_out_energies, own), surprises(tail_, own)}, 1);
  };
  return by_completeness(x, of_complete, [&](const Tensor& rows) {
    // A row is estimated as its references are, so that equal ones tie. Only where most of a wide
    // row is there does that error hardly count, and its own energy serves.
    const auto is_full =
        (rows.isnan().mean(1, /*keepdim=*/false, at::kDouble) < kFewGaps) & estimates_references();
    auto estimates = at::empty({rows.size(0)}, at::kDouble);
    if (is_full.any().item<bool>())
      estimates.masked_scatter_(is_full, energies_at(incomplete_rows(x).masked_select(is_full)));
    if (!is_full.all().item<bool>())
      estimates.masked_scatter_(~is_full, ranking_energy(rows.index({~is_full})));
    // The slack lets equal rows tie, whatever the rounding in their batches.
    const auto own = to_vector(estimates - 1e-5);
    auto ranked = at::empty({rows.size(0), 2}, at::kDouble);
    for (std::size_t row = 0; const auto& block : rows.split(PatternReferences::kBlockRows)) {
      for (const auto& ranking : patterns_.summaries(block)) {
        std::ranges::copy(rank_among(ranking, own[row]), &values_of(ranked)[2 * row]);
        ++row;
      }
    }
    return ranked;
  });
}

Scores RowModel::judge(const Tensor& x, const Tensor& energies) const {
  const auto ranked = ranks(x, energies);
  return {.energy = energies,
          .p_value = ranked.select(1, 0),
          .anomaly = neighbours ? neighbours->anomaly(neighbours->marginal_surprise(x),
                                                      ranked.select(1, 1))
                                : ranked.select(1, 1)};
}

Tensor RowModel::inputs() const {
  return at::ones({std::ssize(columns)}, at::kBool)
      .index_fill_(0, targets, false)
      .nonzero()
      .flatten();
}

std::vector<std::string> RowModel::names_at(const Tensor& places) const {
  std::vector<std::string> names;
  for (const auto j : values_of<std::int64_t>(places)) names.push_back(columns.at(j));
  return names;
}

Levels RowModel::levels_at(const Tensor& places) const {
  Levels some;
  for (const auto j : values_of<std::int64_t>(places)) some.push_back(levels.at(j));
  return some;
}

std::vector<std::size_t> RowModel::places_of_dates() const {
  return require_columns(columns, dates, source);
}

Forecast RowModel::forecast(const Tensor& /*x*/, const Tensor& /*shares*/) const {
  if (is_crf()) throw bad_input("{} is a CRF. For its labels, use tag.", source);
  throw bad_input("{} has no target to predict. Train a model with `target`{}.", source,
                  has_clock ? "" : ", or fill in cells with impute");
}

Samples RowModel::sample_by(std::string_view /*sampler*/, std::int64_t /*count*/,
                            const ProgressCallback& /*progress*/, Generator& /*generator*/) const {
  throw bad_input(
      "`sampler` is for a density that train made of a table. This model draws in its own way.");
}

Tensor RowModel::best(const Tensor& /*x*/) const {
  throw bad_input("best: only a CRF has labels. Use impute.");
}

Tensor RowModel::completions(const Tensor& x, std::int64_t count, Generator& generator) const {
  auto rows = x.unsqueeze(1).repeat({1, count, 1});
  for (const auto holed = incomplete_rows(x); const auto row : values_of<std::int64_t>(holed))
    rows[row].copy_(sample_given(x.narrow(0, row, 1), count, generator));
  return rows;
}

Evaluation RowModel::evaluate_roughly(const Tensor& x) const {
  return {.energy = marginal_energy(x), .gradient = -marginal_score(x)};
}

LatentSpace RowModel::latent_space(const Tensor& draws) const {
  const auto centre = draws.mean(0);
  const auto widths = draws.std(at::IntArrayRef{0});
  const auto decode = [=](const Tensor& z) { return centre + z * widths; };
  const auto target = std::make_shared<Standardised>(*this, decode, widths);
  return {.target = target,
          .quick_target = target,
          .layout = {.continuous = draws.size(1)},
          .encode = [=](const Tensor& x) { return (x - centre) / widths; },
          .decode = decode,
          .energy_offset = [](const Tensor& x) { return at::zeros({x.size(0)}, x.options()); }};
}

nlohmann::json RowModel::describe() const {
  auto description = StoredModel::describe();
  description.update({{"columns", columns},
                      {"categories", levels},
                      {"log_z", summary.log_z.value},
                      {"log_z_error", summary.log_z.error}});
  return description;
}

Tensor checked_shares(const std::vector<double>& shares) {
  for (const double share : shares) {
    if (std::isnan(share) || share <= 0 || share >= 1)
      throw bad_input("each of the `quantiles` must be between 0 and 1, but one is {}.", share);
  }
  return at::tensor(shares);
}

Tensor interval_shares(double level) {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw bad_input("the level is {}, but it must be between 0 and 1.", level);
  return at::tensor({(1 - level) / 2, (1 + level) / 2});
}

}  // namespace ergon
