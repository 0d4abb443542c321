#include "rows/history/model.hpp"

#include <numbers>

#include "core/blocks.hpp"
#include "rows/conditional_file.hpp"
#include "rows/history/scorer.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

Error not_for_logs(const StoredModel& model, std::string_view what) {
  return bad_input(
      "{} judges each row of a log by the rows before it, and cannot {}. For that, train a model "
      "without `time`.",
      model.source, what);
}

}  // namespace

std::string Pace::spell(double step) const {
  if (!is_in_seconds) return fmt::format("{:.6g}", step);
  for (const auto& [unit, seconds] :
       {std::pair("days", 86400), std::pair("hours", 3600), std::pair("minutes", 60)}) {
    if (step >= 2 * seconds) return fmt::format("{:.4g} {}", step / seconds, unit);
  }
  return fmt::format("{:.4g} s", step);
}

double Views::cap(std::int64_t numbers) {
  const auto count = static_cast<double>(numbers);
  return 2 * (count + 3 * std::sqrt(2 * count));
}

Tensor Views::evidence() const {
  const auto shares =
      (cap(residuals.size(2)) / (residuals.square().sum(2, /*keepdim=*/true) + 1e-9)).clamp_max(1);
  return at::stack({residuals * shares.sqrt(),
                    residuals.square() * shares - (1 - linear.is_missing).unsqueeze(1)},
                   2)
      .flatten(1);
}

LogModel::LogModel() { has_clock = scores_unseen_levels = true; }

void LogModel::freeze() {
  LogContext::each_tensor(past, [&](const char* name, Tensor& tensor) {
    tensor = register_buffer(name, tensor.contiguous());
  });
  register_buffer("shift_scales", shift_scales);
  register_buffer("tails", tails);
  register_buffer("held_out_energies", held_out_energies);
  if (network) register_module("network", network);
  references = at::empty({0, std::ssize(columns)}, at::kDouble);
  eval();
}

Views LogModel::views(Innovations linear) const {
  const auto u = linear.whitened;
  const auto half_log_tau = std::log(2 * std::numbers::pi) / 2;
  const auto energy = (u.square() / 2 + half_log_tau).sum(1);
  // A missing cell counts as an ordinary one.
  const auto extra = linear.switch_costs.sum(1) + linear.is_missing.sum(1) / 2;
  Views seen{.linear = std::move(linear),
             .energy = energy,
             .deviations = at::ones_like(u).unsqueeze(1),
             .residuals = u.unsqueeze(1),
             .jolts = (energy + extra).unsqueeze(1)};
  if (network) {
    // The network has learnt only from whole rows with a whole past, of the kind that it has seen.
    const auto own = in_blocks(u.size(0), 64, [&](const auto& cut) {
      const auto given = network->given(cut(seen.linear.contexts));
      const auto [mean, deviation] = given.base.mean_and_deviation();
      return std::vector{network->log_density(given, cut(u).unsqueeze(1)).squeeze(1), mean,
                         deviation};
    });
    const auto& [log_density, mean, deviation] = std::tie(own[0], own[1], own[2]);
    const auto is_plain = seen.linear.is_plain & network->covers(seen.linear.contexts);
    const auto deviations = at::where(is_plain.unsqueeze(1), deviation, 1.0);
    seen.energy = at::where(is_plain, -log_density, energy);
    seen.deviations = at::stack({at::ones_like(u), deviations}, 1);
    seen.residuals = at::stack({u, (u - mean * is_plain.unsqueeze(1)) / deviations}, 1);
    seen.jolts = at::stack({energy + extra, seen.energy - deviations.log().sum(1) + extra}, 1);
  }
  seen.energy = seen.energy + seen.linear.offsets;
  return seen;
}

Tensor LogModel::statistics(const Tensor& jolts, const Tensor& averages) const {
  const auto parts = averages.unflatten(1, {-1, 2, past.numbers()});
  return at::stack({jolts, (parts.select(2, 0) / shift_scales).square().sum(2),
                    parts.select(2, 1).sum(2)},
                   2)
      .flatten(1);
}

Scores LogModel::scores(const Views& seen, const Tensor& averages) const {
  // Energies of other cells, or given less of the past, cannot be compared with the reference.
  const auto by_jolt = at::pow(10.0, -surprises(tails[0], seen.jolts.select(1, 0)));
  return {.energy = seen.energy,
          .p_value = at::where(
              seen.linear.is_plain, share_as_high(held_out_energies, seen.energy),
              by_jolt.clamp_min(1.0 / static_cast<double>(held_out_energies.numel() + 1))),
          .anomaly = joint_surprises(tails, statistics(seen.jolts, averages))};
}

Tensor LogModel::as_columns(const Tensor& numbers, const Tensor& categories) const {
  const auto places = at::cat({past.columns.numbers, past.columns.categories});
  const auto sources = at::full({std::ssize(columns)}, places.numel(), at::kLong)
                           .index_copy_(0, places, at::arange(places.numel()));
  return at::constant_pad_nd(at::cat({numbers, categories}, -1), {0, 1}, NAN)
      .index_select(-1, sources);
}

std::pair<Tensor, Tensor> LogModel::given_the_others(const Tensor& residuals,
                                                     const Tensor& deviations) const {
  const auto& whitening = past.regression.whitening;
  const auto precisions = deviations.square().reciprocal().matmul(whitening.square().t());
  return {(residuals / deviations).matmul(whitening.t()) / precisions, precisions};
}

LogModel::Culprits LogModel::culprits(const Views& seen, const Tensor& averages,
                                      const Tensor& rows) const {
  const auto own = [&](const Tensor& values) { return values.index_select(0, rows); };
  const auto squares = [&](const Tensor& residuals, const Tensor& deviations) {
    const auto [distances, precisions] = given_the_others(residuals, deviations);
    return distances.square() * precisions - 1;
  };
  const auto parts = own(averages).unflatten(1, {-1, 2, past.numbers()});
  const auto of_numbers =
      at::stack({squares(own(seen.residuals), own(seen.deviations)) / 2,
                 squares(parts.select(2, 0) / shift_scales, shift_scales), parts.select(2, 1)},
                2);
  // A level counts towards jolts alone.
  const auto costs = own(seen.linear.switch_costs).unsqueeze(1);
  const auto of_levels =
      at::stack({costs, 0 * costs, 0 * costs}, 2).repeat({1, shift_scales.size(0), 1, 1});
  // `[rows, statistics, columns]`: how much hiding each cell would take off each statistic.
  const auto shares = as_columns(of_numbers, of_levels).flatten(1, 2);

  const auto values = statistics(own(seen.jolts), own(averages));
  const auto all = at::arange(rows.size(0));
  const auto leading = shares.index({all, each_surprise(tails, values).argmax(1)});
  const auto places = leading.nan_to_num(-INFINITY).argmax(1);
  return {.columns = places, .rest = values - shares.transpose(1, 2).index({all, places}).relu()};
}

Tensor LogModel::start() const {
  return at::cat({past.start(), at::zeros_like(shift_scales).flatten().repeat({1, 2})}, 1);
}

Scores LogModel::judge(const Tensor& x, const Tensor& /*energies*/) const {
  if (x.size(0) == 0) return {.energy = x.sum(1), .p_value = x.sum(1), .anomaly = x.sum(1)};
  return scorer()->score(x, {});
}

std::unique_ptr<Scorer> LogModel::scorer() const { return std::make_unique<LogScorer>(*this); }

Tensor LogModel::marginal_score(const Tensor& /*x*/) const {
  throw not_for_logs(*this, "give the density's slope");
}

Tensor LogModel::sample(std::int64_t /*count*/, Generator& /*generator*/) const {
  throw not_for_logs(*this, "draw rows");
}

Imputation LogModel::impute(const Tensor& /*x*/, double /*level*/) const {
  throw not_for_logs(*this, "fill in cells");
}

nlohmann::json LogModel::own_description() const {
  return {{"kind", "log"},
          {"architecture",
           {{"potential", network ? "neural" : "gaussian"},
            {"inputs", past.numbers()},
            {"hidden", network ? network->shape().hidden : std::vector<std::int64_t>()}}},
          {"network", network ? describe_network(*network) : nlohmann::json()},
          {"time", columns[0]},
          {"series", series},
          {"dates", dates},
          {"usual_step", pace.usual_step},
          {"late_step", pace.late_step},
          {"longest_step", pace.longest_step}};
}

std::shared_ptr<LogModel> LogModel::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  auto model = std::make_shared<LogModel>();
  model->columns = description.at("columns");
  model->levels = checked_levels(description.at("categories"), model->columns);
  model->series = description.at("series");
  model->dates = description.at("dates");
  model->pace = {.usual_step = description.at("usual_step"),
                 .late_step = description.at("late_step"),
                 .longest_step = description.at("longest_step"),
                 .is_in_seconds = std::ranges::count(model->dates, model->columns.at(0)) > 0};
  TORCH_CHECK(model->pace.usual_step > 0 && model->pace.late_step > model->pace.usual_step);
  LogContext::each_tensor(model->past,
                          [&](const char* name, Tensor& tensor) { tensor = stored.tensor(name); });
  const auto numbers = model->past.numbers();
  require_within<std::int64_t>("the number of numbers", numbers, 1, kMostNumbers);
  model->shift_scales = stored.tensor("shift_scales");
  model->tails = stored.tensor("tails");
  model->held_out_energies = stored.tensor("held_out_energies");
  if (const auto& network = description.at("network"); !network.is_null())
    model->network = restore_network(network, stored);
  model->freeze();
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  TORCH_CHECK(model->tails.size(0) == kStatistics * (model->network ? 2 : 1) + 1);
  std::ignore = model->judge(at::zeros({2, std::ssize(model->columns)}, at::kDouble));
  return model;
}

}  // namespace ergon
