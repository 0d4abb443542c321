#include <numbers>

#include "rows/methods.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostSuspects = 12;  // Each costs a marginal density.
constexpr std::int64_t kBlamedRows = 256;
constexpr double kSkewed = 0.25;
constexpr double kFaultWidth = 2;  // In its column's deviations.

class RowScorer final : public Scorer {
 public:
  explicit RowScorer(const RowModel& model)
      : model_(&model), is_number_(at::zeros({std::ssize(model.columns)}, at::kBool)) {
    is_number_.index_fill_(0, continuous_columns(model.levels), true);
    const auto& rows = model.references;
    centres_ = rows.nanmean(0);
    spreads_ = (rows - centres_).square().nanmean(0).sqrt();
    spreads_ = at::where(spreads_ > 1e-12 * centres_.abs(), spreads_, 1e-3 * centres_.abs() + 1e-9);
  }

  Scores score(const Tensor& x, std::span<const std::int64_t> /*series*/) override {
    x_ = x;
    return model_->assess(x);
  }

  [[nodiscard]] Blame blame(const Tensor& rows) const override {
    auto blocks = x_.index_select(0, rows).split(kBlamedRows);
    for (auto& block : blocks) block = culprits(block);
    const auto columns = at::cat(blocks).unsqueeze(1);
    const auto rest = x_.index_select(0, rows).scatter(1, columns, NAN);
    const auto& completing = model_->to<Completing>("blame a cell");
    const auto filled = completing.impute(rest, Blame::kLevel);
    // Under a rule about gaps, hiding a cell would say that it is empty.
    const auto& rules = model_->rules();
    const auto expected = rules.with_gaps(filled.mean, rest.isnan());
    auto others = rest;
    for (const auto& rule : rules.all()) {
      if (rule.kind == Rule::Kind::gap)
        others = at::where(columns == rule.column,
                           rest.scatter(1, columns, expected.gather(1, columns)), others);
    }
    Blame blame{.columns = columns.squeeze(1),
                .expected = filled.mean.gather(1, columns).squeeze(1),
                .low = filled.low.gather(1, columns).squeeze(1),
                .high = filled.high.gather(1, columns).squeeze(1),
                .is_alone = model_->judge(others).anomaly < Blame::kOrdinary};
    // A long tail drags a mean far from every usual value. The narrowest interval is the median.
    const auto place = (blame.expected - blame.low) / (blame.high - blame.low);
    if (const auto skewed = ((place - 0.5).abs() > kSkewed).nonzero().flatten(); skewed.numel() > 0)
      blame.expected.index_copy_(0, skewed,
                                 completing.impute(rest.index_select(0, skewed), 1e-9)
                                     .low.gather(1, columns.index_select(0, skewed))
                                     .squeeze(1));
    const auto is_empty = expected.gather(1, columns).squeeze(1).isnan();
    for (auto* part : {&blame.expected, &blame.low, &blame.high}) part->masked_fill_(is_empty, NAN);
    return blame;
  }

  [[nodiscard]] Tensor departures(const Tensor& rows) const override {
    const auto x = x_.index_select(0, rows);
    auto departures = (x - centres_) / spreads_;
    for (const auto all = (~is_number_).nonzero().flatten();
         const auto j : values_of<std::int64_t>(all)) {
      // A level's rarity, against that of the usual levels.
      const auto usual = model_->references.select(1, j).nan_to_num(0).to(at::kLong);
      const auto costs =
          -((usual.bincount({}, std::ssize(model_->levels[j]) + 1) + 0.5) / usual.numel()).log();
      const auto cells = x.select(1, j);
      departures.select(1, j).copy_(
          0 * cells + (costs.take(cells.nan_to_num(0).to(at::kLong)) - costs.take(usual).mean()) /
                          (costs.take(usual).std() + 0.5));
    }
    return departures;
  }

 private:
  /// Which cells are worth hiding. Each costs a marginal.
  [[nodiscard]] Tensor suspects(const Tensor& x) const {
    if (model_->has_targets()) return model_->targets.expand({x.size(0), -1});
    if (x.size(1) <= kMostSuspects || !model_->neighbours)
      return at::arange(x.size(1)).expand_as(x);
    const auto shares = model_->neighbours->shares_of_cells(x);
    // The neighbours leave out dates and constants, and know few of a category's levels.
    const auto plain = at::where(is_number_, ((x - centres_) / spreads_).square(),
                                 (x >= level_counts(model_->levels).to(at::kDouble)) * 1e9);
    return std::get<1>((shares + plain).nan_to_num(-1).topk(kMostSuspects, 1));
  }

  /// The cell whose replacement, by any value of about its column's size, makes the row likeliest.
  /// The model explains the rest of the row, and a wide Cauchy density the cell.
  [[nodiscard]] Tensor culprits(const Tensor& x) const {
    const auto tried = suspects(x);
    const auto holed = x.unsqueeze(1).repeat({1, tried.size(1), 1});
    holed.scatter_(2, tried.unsqueeze(2), NAN);
    const auto widths = kFaultWidth * spreads_;
    const auto costs =
        at::where(is_number_,
                  (std::numbers::pi * widths).log() +
                      2 * ((x - centres_) / widths).hypot(at::ones_like(x)).log(),
                  0 * x + level_counts(model_->levels).to(at::kDouble).clamp_min(1).log());
    // A cell that another determines, and agrees with, would only come back as it is.
    const auto broken = model_->rules().broken(x);
    for (std::int64_t i = 0; const auto& rule : model_->rules().all()) {
      const auto holds = ~broken.select(1, i++);
      if (rule.kind == Rule::Kind::lookup)
        costs.select(1, rule.column)
            .masked_fill_(holds & at::isin(x.select(1, rule.sum.sources[0]), at::tensor(rule.keys)),
                          INFINITY);
    }
    const auto rest = model_->marginal_energy(holed.flatten(0, 1)).view_as(tried);
    const auto energies = rest.nan_to_num(1e12, 1e12) + costs.gather(1, tried);
    auto columns =
        tried.gather(1, energies.nan_to_num(INFINITY, INFINITY).argmin(1, /*keepdim=*/true))
            .squeeze(1);
    // The energy knows nothing of gaps, and a wide row's suspects may leave a rule's cells out.
    for (std::int64_t i = 0; const auto& rule : model_->rules().all()) {
      const auto is_source =
          at::isin(columns, at::tensor(rule.sum.sources)) & (rule.kind != Rule::Kind::gap);
      columns.masked_fill_(broken.select(1, i++) & ~is_source, rule.column);
    }
    return columns;
  }

  const RowModel* model_;
  Tensor is_number_;
  Tensor centres_;
  Tensor spreads_;
  Tensor x_;
};

}  // namespace

std::unique_ptr<Scorer> RowModel::scorer() const { return std::make_unique<RowScorer>(*this); }

}  // namespace ergon
