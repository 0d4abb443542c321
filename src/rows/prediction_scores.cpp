#include "rows/prediction_scores.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBins = 10;
constexpr double kLeastProbability = 1e-15;  // A level that training did not see gets this.

/// The weight, the squared error, the error, being inside the interval, and then being under each
/// quantile and being at or under it.
Tensor number_terms(const Tensor& truth, const Tensor& estimates, const Tensor& quantiles) {
  const auto y = truth.unsqueeze(1);
  const auto errors = (estimates.unsqueeze(1) - y).abs();
  const auto ends = quantiles.size(1) > 0 ? quantiles : NAN * y;
  // A quantile is on its step, but the two may be rounded apart.
  const auto slack = 1e-9 * y.abs();
  const auto is_under = y < ends - slack;
  const auto is_at_most = y <= ends + slack;
  return at::cat({at::ones_like(y), errors.square(), errors,
                  ~is_under.slice(1, 0, 1) & is_at_most.slice(1, -1), is_under, is_at_most},
                 1);
}

/// The weight, the log loss, and for each bin of confidence its weight, confidence and right
/// answers.
Tensor category_terms(const Tensor& truth, const Tensor& losses, const Tensor& probabilities) {
  const auto [confidence, best] = probabilities.max(1, /*keepdim=*/true);
  const auto bins = (confidence * kBins).floor().clamp_max(kBins - 1) == at::arange(kBins);
  return at::cat({at::ones_like(confidence), losses.unsqueeze(1), bins, bins * confidence,
                  bins & (best == truth.unsqueeze(1))},
                 1);
}

}  // namespace

PredictionScores::PredictionScores(const RowModel& model, bool has_curves)
    : model_(&model), shares_(interval_shares(kLevel)), sums_(model.targets.numel()) {
  if (has_curves)
    shares_ = at::cat(
        {shares_.slice(0, 0, 1), at::linspace(0.2, 0.8, 5, at::kDouble), shares_.slice(0, 1)});
}

Tensor PredictionScores::losses(const Tensor& x, const Forecast& forecast) const {
  const auto truths = x.index_select(1, model_->targets);
  auto all = (forecast.estimates - truths).square();
  for (std::int64_t t = 0, first = 0; const auto& levels : model_->levels_at(model_->targets)) {
    const auto truth = truths.narrow(1, t, 1);
    if (const auto count = std::ssize(levels); count > 0) {
      const auto own = at::constant_pad_nd(forecast.probabilities.narrow(1, first, count), {0, 1});
      all.narrow(1, t, 1).copy_(
          0 * truth -
          own.gather(1, truth.nan_to_num(0).to(at::kLong)).clamp_min(kLeastProbability).log());
      first += count;
    }
    ++t;
  }
  return all;
}

void PredictionScores::add(const Tensor& x, const Forecast& forecast, const Tensor& weights) {
  const auto all = losses(x, forecast);
  for (std::int64_t t = 0, first = 0; const auto j : values_of<std::int64_t>(model_->targets)) {
    const auto truth = x.select(1, j);
    const auto count = std::ssize(model_->levels[j]);
    auto terms = count > 0 ? category_terms(truth, all.select(1, t),
                                            forecast.probabilities.narrow(1, first, count))
                           : number_terms(truth, forecast.estimates.select(1, t),
                                          forecast.quantiles.select(1, t));
    if (weights.defined()) terms = terms * weights.unsqueeze(1);
    const auto sums = terms.masked_fill(truth.isnan().unsqueeze(1), 0).sum(0);
    sums_[t] = sums_[t].defined() ? sums_[t] + sums : sums;
    first += count;
    ++t;
  }
}

TargetScores PredictionScores::number_scores(const Tensor& sums) const {
  const auto means = to_vector(sums / sums[0]);
  TargetScores scores{.column = {}, .rmse = std::sqrt(means[1]), .mae = means[2]};
  const auto stated = to_vector(shares_);
  if (means.size() != 4 + 2 * stated.size()) return scores;
  scores.coverage = means[3];
  // A quantile on a heap is right for any share from just under the heap to just over it.
  for (std::size_t q = 0; stated.size() > 2 && q < stated.size(); ++q)
    scores.calibration.push_back(
        {stated[q], std::clamp(stated[q], means[4 + q], means[4 + stated.size() + q])});
  return scores;
}

TargetScores PredictionScores::category_scores(const Tensor& sums) {
  const auto bins = (sums.slice(0, 2) / sums[0]).view({3, kBins});
  TargetScores scores{.column = {},
                      .accuracy = scalar(bins[2].sum()),
                      .log_loss = scalar(sums[1] / sums[0]),
                      .confidence = scalar(bins[1].sum()),
                      .calibration_error = scalar((bins[1] - bins[2]).abs().sum())};
  for (const auto& bin : bins.unbind(1)) {
    // A bin of a few rows is only noise.
    if (scalar(bin[0] * sums[0]) >= 5)
      scores.calibration.push_back({scalar(bin[1] / bin[0]), scalar(bin[2] / bin[0])});
  }
  return scores;
}

std::vector<TargetScores> PredictionScores::result() const {
  std::vector<TargetScores> all;
  for (const auto j : values_of<std::int64_t>(model_->targets)) {
    const auto& sums = sums_[all.size()];
    const double rows = sums.defined() ? scalar(sums[0]) : 0;
    auto& scores = all.emplace_back();
    if (rows > 0) scores = model_->levels[j].empty() ? number_scores(sums) : category_scores(sums);
    scores.column = model_->columns[j];
    scores.rows = rows;
  }
  return all;
}

std::string scores_line(const TargetScores& scores) {
  std::vector<std::string> items;
  const auto add = [&](const std::optional<double>& value, fmt::format_string<double> form,
                       double factor = 1) {
    if (value) items.push_back(fmt::format(form, factor * *value));
  };
  add(scores.rmse, "RMSE {:.4g}");
  add(scores.mae, "MAE {:.4g}");
  add(scores.coverage, "90% intervals cover {:.1f}%", 100);
  add(scores.accuracy, "accuracy {:.1f}%", 100);
  add(scores.log_loss, "log loss {:.3f}");
  add(scores.calibration_error, "calibration error {:.1f}%", 100);
  return items.empty() ? "no row has a value" : fmt::to_string(fmt::join(items, ", "));
}

}  // namespace ergon
