#include "core/text/names.hpp"
#include "rows/inputs/fit.hpp"
#include "rows/prediction_scores.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kSortedRows = 10000;
constexpr std::int64_t kMostHidden = 64;     // Inputs whose effect is measured.
constexpr std::int64_t kHiddenRows = 12000;  // Over all of them.
constexpr double kWorstRow = 10;             // Nats. One wild row must not rank the inputs.
// An input gives a target away if it alone leaves so little unexplained;
constexpr double kCopiedNumber = 0.002;
constexpr double kCopiedCategory = 0.02;
// or if it alone leaves this much, the model this much, and it matters most: hiding it doubles
// the error.
constexpr double kMostlyExplained = 0.1;
constexpr double kNearlyExact = 0.05;
constexpr double kDoubled = 0.7;    // In nats: about ln 2.
constexpr double kExactSum = 1e-4;  // Several do so together, if a linear model leaves this little.
constexpr double kTolerance = 0.05;  // Of a probability, or a share of a loss.

/// The share of the target's variety that is left between rows whose input is nearly the same.
double left_by(const Tensor& input, const Tensor& target, bool is_category) {
  const auto is_known = ~input.isnan() & ~target.isnan();
  const auto y = target.masked_select(is_known);
  if (2 * y.numel() < target.numel()) return 1;
  const auto apart = [&](const Tensor& steps) {
    return scalar(is_category ? (steps != 0).mean(at::kDouble) : steps.square().mean());
  };
  const auto order = input.masked_select(is_known).argsort(/*stable=*/true, 0);
  // Sorting must cross from each level to the next once.
  const double crossings = is_category ? (scalar(at::one_hot(y.to(at::kLong)).amax(0).sum()) - 1) /
                                             static_cast<double>(y.numel() - 1)
                                       : 0;
  const double variety = apart(y.diff()) - crossings;
  return variety > 0 ? (apart(y.take(order).diff()) - crossings) / variety : 1;
}

class Checker {
 public:
  Checker(Predictor& model, const MemberFolds& rows)
      : model_(&model),
        rows_(&rows),
        x_(rows.validation_rows()),
        log_shares_(rows.log_shares()),
        inputs_(model.inputs()),
        found_(&model.summary.predictions.emplace()) {}

  void run(const Deadline& deadline) {
    const PredictionScores scores(*model_, /*has_curves=*/true);
    losses_ = score(model_->forecast_by(x_, scores.shares(), log_shares_), found_->model);
    linear_ = score(linear_forecast(*model_, *rows_, /*uses_inputs=*/true), found_->linear);
    constant_ = score(linear_forecast(*model_, *rows_, /*uses_inputs=*/false), found_->constant);
    find_what_each_leaves();
    hide_each_input(deadline);
    auto& checks = model_->summary.checks;
    for (std::int64_t t = 0; t < model_->targets.numel(); ++t)
      checks.insert(checks.end(),
                    {leak(t), against_constant(t), against_linear(t), calibration(t)});
    std::ranges::stable_partition(checks,
                                  [](const FitCheck& check) { return !check.warning.empty(); });
  }

 private:
  Tensor score(const Forecast& forecast, std::vector<TargetScores>& result) const {
    PredictionScores scores(*model_, /*has_curves=*/true);
    scores.add(x_, forecast);
    result = scores.result();
    return scores.losses(x_, forecast);
  }

  [[nodiscard]] std::string name_of(std::int64_t t) const {
    return in_quotes(found_->model[t].column);
  }
  [[nodiscard]] bool is_category(std::int64_t t) const {
    return model_->target_map->places()[t].is_category;
  }

  [[nodiscard]] std::string_view remedy(std::string_view usual) const {
    return model_->summary.stop_reason == StopReason::time_limit ? "Give it a longer `time_limit`."
                                                                 : usual;
  }

  void find_what_each_leaves() {
    // Copies would agree whatever the input.
    const auto firsts = rows_->firsts.slice(0, 0, kSortedRows);
    const auto x = rows_->x.index({firsts.masked_select(firsts < rows_->x.size(0))});
    left_ = at::ones({inputs_.numel(), model_->targets.numel()}, at::kDouble);
    for (std::int64_t i = 0; i < left_.size(0); ++i) {
      for (std::int64_t t = 0; t < left_.size(1); ++t)
        left_[i][t] = left_by(x.select(1, inputs_[i].item<std::int64_t>()),
                              x.select(1, model_->targets[t].item<std::int64_t>()), is_category(t));
    }
  }

  void hide_each_input(const Deadline& deadline) {
    const auto tried = left_.amin(1).argsort(/*stable=*/true, 0).slice(0, 0, kMostHidden);
    const auto some = at::arange(0, x_.size(0), 1 + x_.size(0) * tried.numel() / kHiddenRows);
    const auto energy_of = [&](const Tensor& x) {
      return model_->energies(x, log_shares_.index_select(0, some)).select(1, 0);
    };
    const auto x = x_.index_select(0, some);
    const auto whole = energy_of(x);
    effects_ = at::zeros({inputs_.numel()}, at::kDouble);
    for (const auto i : values_of<std::int64_t>(tried)) {
      if (!found_->inputs.empty() && deadline.has_passed()) break;
      effects_[i] =
          (energy_of(x.index_fill(1, inputs_[i], NAN)) - whole).clamp(-kWorstRow, kWorstRow).mean();
      found_->inputs.push_back({.column = model_->columns[inputs_[i].item<std::int64_t>()],
                                .loss = scalar(effects_[i])});
    }
    std::ranges::stable_sort(found_->inputs, std::greater(), &InputEffect::loss);
  }

  [[nodiscard]] FitCheck leak(std::int64_t t) const {
    const auto left = left_.select(1, t);
    auto is_leak = left < (is_category(t) ? kCopiedCategory : kCopiedNumber);
    const auto leaves_under = [&](const Tensor& losses, double share) {
      return !is_category(t) && inputs_.numel() > 1 &&
             rows_->mean_of(losses.select(1, t)).value <
                 share * rows_->mean_of(constant_.select(1, t)).value;
    };
    if (leaves_under(losses_, kNearlyExact))
      is_leak |= (left < kMostlyExplained) & (effects_ > kDoubled) & (effects_ == effects_.max());
    if (leaves_under(linear_, kExactSum)) is_leak |= effects_ > kDoubled;
    FitCheck check{.name = "leak",
                   .value = std::clamp(1 - scalar(left.min()), 0.0, 1.0),
                   .columns = model_->names_at(inputs_.masked_select(is_leak))};
    if (!check.columns.empty())
      check.warning = fmt::format(
          "The input{} {} all but give{} {} away. If that is worked out from the target, or is not "
          "known when you predict, leave it out with `ignore`.",
          check.columns.size() > 1 ? "s" : "", list_names(check.columns),
          check.columns.size() > 1 ? "" : "s", name_of(t));
    return check;
  }

  /// Its value is the share of the other's loss that the model saves.
  [[nodiscard]] std::pair<FitCheck, double> against(const char* name, const Tensor& other,
                                                    std::int64_t t) const {
    const auto [saved, error] = rows_->mean_of((other - losses_).select(1, t));
    const double whole = rows_->mean_of(other.select(1, t)).value + 1e-300;
    return {{.name = name, .value = saved / whole, .columns = {found_->model[t].column}},
            error / whole};
  }

  [[nodiscard]] FitCheck against_constant(std::int64_t t) const {
    auto [check, error] = against("constant", constant_, t);
    if (check.value > std::clamp(2 * error, 0.01, 0.5)) return check;
    if (model_->targets.numel() == 1 && !is_category(t) &&
        scalar(effects_.max()) > 2 * kTolerance) {
      model_->summary.notices.emplace_back(
          "only_spread_predicted", fmt::format("The estimate of {} is no better than a constant: "
                                               "it is its spread or shape that follows "
                                               "the inputs. Use its intervals or samples.",
                                               name_of(t)));
      return check;
    }
    check.warning = fmt::format(
        "The model predicts {} no better than a constant does, as far as these "
        "rows show. {}",
        name_of(t), remedy("It needs more telling inputs, or more rows."));
    return check;
  }

  [[nodiscard]] FitCheck against_linear(std::int64_t t) const {
    auto [check, error] = against("linear", linear_, t);
    if (check.value < -2 * (kTolerance + error))
      check.warning = fmt::format("A linear model predicts {} better. {}", name_of(t),
                                  remedy("Use one, or train on more rows."));
    return check;
  }

  [[nodiscard]] FitCheck calibration(std::int64_t t) const {
    const auto& scores = found_->model[t];
    const double stated = scores.confidence.value_or(PredictionScores::kLevel);
    const double observed = scores.accuracy.value_or(scores.coverage.value_or(stated));
    FitCheck check{.name = is_category(t) ? "confidence" : "coverage",
                   .value = observed - stated,
                   .columns = {scores.column}};
    if (-check.value > kTolerance + 2 * std::sqrt(stated * (1 - stated) /
                                                  std::max(1.0, rows_->worth * scores.rows)))
      check.warning = fmt::format(
          "The model is too sure of {}: what it gives {:.0f}% came true in {:.0f}% of the "
          "validation "
          "rows. Train on more rows, or for fewer `steps`.",
          name_of(t), 100 * stated, 100 * observed);
    return check;
  }

  Predictor* model_;
  const MemberFolds* rows_;
  Tensor x_;
  Tensor log_shares_;
  Tensor inputs_;
  Predictions* found_;
  Tensor losses_;  // These three are `[validation rows, T]`.
  Tensor linear_;
  Tensor constant_;
  Tensor left_;     // `[inputs, T]`
  Tensor effects_;  // `[inputs]`
};

}  // namespace

void check_predictor(Predictor& model, const MemberFolds& rows, const Deadline& deadline) {
  Checker(model, rows).run(deadline);
}

}  // namespace ergon
