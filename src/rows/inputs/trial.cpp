#include "rows/inputs/trial.hpp"

#include "rows/prediction_scores.hpp"

namespace ergon {
namespace {

Forecast joined(const Forecast& first, const Forecast& second) {
  return {.estimates = at::cat({first.estimates, second.estimates}),
          .quantiles = at::cat({first.quantiles, second.quantiles}),
          .probabilities = at::cat({first.probabilities, second.probabilities})};
}

Tensor curve_shares(const Predictor& model) {
  return PredictionScores(model, /*has_curves=*/true).shares();
}

}  // namespace

Trial Trial::in_folds(const Predictor& model, const MemberFolds& rows) {
  const auto x = rows.validation_rows();
  const auto middle = rows.starts[MemberFolds::kMembers / 2].item<std::int64_t>();
  const auto end = rows.starts[-1].item<std::int64_t>();
  const auto is_early = rows.validation < middle;
  // Each half of the validation rows is predicted from all other rows.
  const auto linear = [&](const Tensor& learnt, const Tensor& is_judged) {
    return linear_forecast(model, learnt, x.index({is_judged}), /*uses_inputs=*/true);
  };
  return {.x = x,
          .model = model.forecast_by(x, curve_shares(model), Estimator::mean, rows.log_shares()),
          .linear = joined(
              linear(rows.x.slice(0, middle), is_early),
              linear(at::cat({rows.x.slice(0, 0, middle), rows.x.slice(0, end)}), ~is_early)),
          // The networks start from the mean of all rows, and must not gain by that alone.
          .constant = linear_forecast(model, rows.x, x, /*uses_inputs=*/false),
          .folds = {.worth = rows.is_grouped ? 1 : rows.worth, .is_in_time = rows.is_grouped},
          .worth = rows.worth};
}

Trial Trial::on(const HeldOut& held) {
  const auto& [model, learnt, judged, own] = held;
  return {.x = judged,
          .model = model->forecast(judged, curve_shares(*model), Estimator::mean),
          .linear = linear_forecast(*model, learnt, judged, /*uses_inputs=*/true),
          .constant = linear_forecast(*model, learnt, judged, /*uses_inputs=*/false)};
}

void Trial::add(const Trial& more) {
  if (!x.defined()) {
    *this = more;
    return;
  }
  x = at::cat({x, more.x});
  model = joined(model, more.model);
  linear = joined(linear, more.linear);
  constant = joined(constant, more.constant);
}

}  // namespace ergon
