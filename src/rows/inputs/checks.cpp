#include "rows/inputs/checks.hpp"
#include "core/text/names.hpp"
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
// the error. The other inputs must then take away most of what it leaves, as a total's other parts
// do. An honest input leaves noise.
constexpr double kMostlyExplained = 0.1;
constexpr double kNearlyExact = 0.05;
constexpr double kMostlyTaken = 0.4;
constexpr double kDoubled = 0.7;    // In nats: about ln 2.
constexpr double kExactSum = 1e-4;  // Several do so together, if a linear model leaves this little.
constexpr double kClearDependence = 0.2;  // Nats.
constexpr double kTolerance = 0.05;       // Of a probability, or a share of a loss.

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
  Checker(Predictor& model, const MemberFolds& rows, const Trial& trial)
      : model_(&model),
        rows_(&rows),
        trial_(&trial),
        inputs_(model.inputs()),
        found_(&model.summary.predictions.emplace()) {}

  void run(const Deadline& deadline) {
    found_->validated_on = trial_->rows;
    losses_ = score(trial_->model, found_->model);
    linear_ = score(trial_->linear, found_->linear);
    constant_ = score(trial_->constant, found_->constant);
    find_what_each_leaves();
    hide_each_input(deadline);
    auto& checks = model_->summary.checks;
    for (std::int64_t t = 0; t < model_->targets.numel(); ++t)
      checks.insert(checks.end(),
                    {leak(t), against_constant(t), against_linear(t), calibration(t)});
    if (model_->targets.numel() > 1) checks.push_back(check_joint_shape(*model_, *rows_));
    std::ranges::stable_partition(checks,
                                  [](const FitCheck& check) { return !check.warning.empty(); });
  }

 private:
  Tensor score(const Forecast& forecast, std::vector<TargetScores>& result) const {
    PredictionScores scores(*model_, /*has_curves=*/true);
    scores.add(trial_->x, forecast);
    result = scores.result();
    return scores.losses(trial_->x, forecast);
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
    const auto x = rows_->x.index_select(0, rows_->firsts.slice(0, 0, kSortedRows));
    left_ = at::ones({inputs_.numel(), model_->targets.numel()}, at::kDouble);
    for (std::int64_t i = 0; i < left_.size(0); ++i) {
      for (std::int64_t t = 0; t < left_.size(1); ++t)
        left_[i][t] = left_by(x.select(1, inputs_[i].item<std::int64_t>()),
                              x.select(1, model_->targets[t].item<std::int64_t>()), is_category(t));
    }
  }

  /// Under the base. A correction would only slow this down.
  [[nodiscard]] Tensor energy_of(const Tensor& rows, const Tensor& log_shares) const {
    return in_blocks(rows.size(0), 256, [&](const auto& cut) {
      const auto [points, offsets] =
          model_->target_map->encode(cut(rows).index_select(1, model_->targets), {});
      return std::vector{
          -model_->base_given(cut(rows), cut(log_shares)).base.log_density(points.unsqueeze(1))};
    })[0];
  }

  /// What each target's own likelihood loses with the inputs of `others`.
  void find_dependence(const Tensor& x, const Tensor& others, const Tensor& log_shares) {
    for (const auto j : values_of<std::int64_t>(model_->targets)) {
      const auto energy_with = [&](const Tensor& inputs) {
        return energy_of(
            inputs.index_fill(1, model_->targets, NAN).select_scatter(x.select(1, j), 1, j),
            log_shares);
      };
      dependence_.push_back(
          scalar((energy_with(others) - energy_with(x)).clamp(-kWorstRow, kWorstRow).mean()));
    }
  }

  void hide_each_input(const Deadline& deadline) {
    const auto tried = left_.amin(1).argsort(/*stable=*/true, 0).slice(0, 0, kMostHidden);
    const auto count = rows_->validation.numel();
    const auto some = at::arange(0, count, 1 + count * tried.numel() / kHiddenRows);
    const auto log_shares = rows_->log_shares().index_select(0, some);
    const auto x = rows_->validation_rows().index_select(0, some);
    const auto whole = energy_of(x, log_shares);
    const auto forecast = model_->rough_forecast(x, log_shares);
    auto generator = seeded_generator(0);
    const auto others = x.index_select(0, at::randperm(x.size(0), generator, at::kLong));
    find_dependence(x, others, log_shares);
    effects_ = at::zeros({inputs_.numel()}, at::kDouble);
    for (const auto i : values_of<std::int64_t>(tried)) {
      if (!found_->inputs.empty() && deadline.has_passed()) break;
      const auto j = inputs_.narrow(0, i, 1);
      effects_[i] = (energy_of(x.index_fill(1, j, NAN), log_shares) - whole)
                        .clamp(-kWorstRow, kWorstRow)
                        .mean();
      // Two rows differ by √2 times what one differs from the usual.
      const auto moves = model_->moves(
          model_->rough_forecast(
              model_->with_other(x, j.item<std::int64_t>(), others.index_select(1, j)), log_shares),
          forecast);
      found_->inputs.push_back({.column = model_->columns[j.item<std::int64_t>()],
                                .loss = scalar(effects_[i]),
                                .moves = to_vector((moves.square().mean(0) / 2).sqrt())});
    }
    rank_inputs();
  }

  /// By their largest share of what all move a target.
  void rank_inputs() {
    auto totals = at::full({model_->targets.numel()}, 1e-300, at::kDouble);
    for (const auto& input : found_->inputs) totals += at::tensor(input.moves);
    std::ranges::stable_sort(found_->inputs, std::greater(), [&](const InputEffect& input) {
      return scalar((at::tensor(input.moves) / totals).max());
    });
  }

  [[nodiscard]] FitCheck leak(std::int64_t t) const {
    const auto left = left_.select(1, t);
    auto is_leak = left < (is_category(t) ? kCopiedCategory : kCopiedNumber);
    const auto share_left = [&](const Tensor& losses) {
      return trial_->folds.mean_of(losses.select(1, t)).value /
             trial_->folds.mean_of(constant_.select(1, t)).value;
    };
    if (!is_category(t) && inputs_.numel() > 1) {
      if (const double own = share_left(losses_); own < kNearlyExact)
        is_leak |= (left < kMostlyExplained) & (kMostlyTaken * left > own) & (effects_ > kDoubled) &
                   (effects_ == effects_.max());
      if (share_left(linear_) < kExactSum) is_leak |= effects_ > kDoubled;
    }
    FitCheck check{.name = "leak",
                   .value = std::clamp(1 - scalar(left.min()), 0.0, 1.0),
                   .columns = model_->names_at(inputs_.masked_select(is_leak))};
    if (!check.columns.empty())
      check.warning = fmt::format(
          "The input{} {} all but give{} {} away. If that is worked out from the target, or is not "
          "known when you predict, leave it out with `ignore`. If it says whose row this is, make "
          "it the `group`.",
          check.columns.size() > 1 ? "s" : "", list_names(check.columns),
          check.columns.size() > 1 ? "" : "s", name_of(t));
    return check;
  }

  /// Its value is the share of the other's loss that the model saves.
  [[nodiscard]] std::pair<FitCheck, double> against(const char* name, const Tensor& other,
                                                    std::int64_t t) const {
    const auto [saved, error] = trial_->folds.mean_of((other - losses_).select(1, t));
    const double whole = trial_->folds.mean_of(other.select(1, t)).value + 1e-300;
    return {{.name = name, .value = saved / whole, .columns = {found_->model[t].column}},
            error / whole};
  }

  [[nodiscard]] FitCheck against_constant(std::int64_t t) const {
    auto [check, error] = against("constant", constant_, t);
    if (check.value > std::clamp(2 * error, 0.01, 0.5)) return check;
    if (!is_category(t) && check.value > -kTolerance && dependence_[t] > kClearDependence) {
      model_->summary.notices.emplace_back(
          "only_spread_predicted",
          fmt::format("The mean of {} is no better than a constant: it is its spread or shape that "
                      "follows the inputs. Use its intervals, its samples or `estimate = mode`.",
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
                                                  std::max(1.0, trial_->worth * scores.rows)))
      check.warning = fmt::format(
          "The model is too sure of {}: what it gives {:.0f}% came true in {:.0f}% of the "
          "validation rows. {}",
          name_of(t), 100 * stated, 100 * observed,
          trial_->is_later
              ? "Things changed in one stretch of them, and may again, so train it anew often."
              : "Train on more rows, or for fewer `steps`.");
    return check;
  }

  Predictor* model_;
  const MemberFolds* rows_;
  const Trial* trial_;
  Tensor inputs_;
  Predictions* found_;
  Tensor losses_;  // These three are `[the trial's rows, T]`.
  Tensor linear_;
  Tensor constant_;
  Tensor left_;  // `[inputs, T]`
  std::vector<double> dependence_;
  Tensor effects_;  // `[inputs]`
};

}  // namespace

void check_predictor(Predictor& model, const MemberFolds& rows, const Trial& trial,
                     const Deadline& deadline) {
  Checker(model, rows, trial).run(deadline);
}

}  // namespace ergon
