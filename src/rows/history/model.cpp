#include "rows/history/model.hpp"

#include <numbers>

#include "core/blocks.hpp"
#include "rows/conditional_file.hpp"
#include "rows/history/scorer.hpp"
#include "training/checks.hpp"

namespace ergon {

std::string SamplingInterval::spell(double step) const {
  if (!is_in_seconds) return fmt::format("{:.6g}", step);
  for (const auto& [unit, seconds] :
       {std::pair("days", 86400), std::pair("hours", 3600), std::pair("minutes", 60)}) {
    if (step >= 2 * seconds) return fmt::format("{:.4g} {}", step / seconds, unit);
  }
  return fmt::format("{:.4g} s", step);
}

Innovations LogModel::innovations(const Tensor& memories, const Tensor& x) const {
  auto linear = past.innovations(memories, x);
  linear.contexts = context->forward(x, linear.contexts);
  if (!has_own_energy) return linear;
  const Memory memory(memories, past.numbers());
  const auto before =
      past.columns.decode(memory.last + past.filter.offsets(memory, NAN * past.columns.encode(x)));
  linear.contexts = at::cat(
      {linear.contexts, OwnEnergy::cells(past.columns.decode(linear.prediction), before, before)},
      1);
  return linear;
}

std::string LogModel::script() const { return script_with(*this, network.get()); }

Views LogModel::views(Innovations linear) const {
  const auto u = linear.whitened;
  const auto half_log_tau = std::log(2 * std::numbers::pi) / 2;
  auto energy = (u.square() / 2 + half_log_tau).sum(1);
  // A missing cell counts as an ordinary one.
  const auto extra = linear.switch_costs.sum(1) + linear.is_missing.sum(1) / 2;
  Calibration::Views residuals{{.energy = energy + extra,
                                .values = u,
                                .is_missing = linear.is_missing,
                                .deviations = at::ones_like(u),
                                .whitening = past.regression.whitening}};
  if (network) {
    // The network has learnt only from whole rows with a whole past, of the kind that it has seen.
    const auto own = in_blocks(u.size(0), 64, [&](const auto& cut) {
      const auto given = network->given(cut(linear.contexts));
      const auto [mean, deviation] = given.base.mean_and_deviation();
      return std::vector{network->log_density(given, cut(u).unsqueeze(1)).squeeze(1), mean,
                         deviation};
    });
    const auto& [log_density, mean, deviation] = std::tie(own[0], own[1], own[2]);
    const auto is_plain = linear.is_plain & network->covers(linear.contexts);
    energy = at::where(is_plain, -log_density, energy);
    auto second = residuals[0];
    second.deviations = at::where(is_plain.unsqueeze(1), deviation, 1.0);
    second.values = (u - mean * is_plain.unsqueeze(1)) / second.deviations;
    second.energy = energy - second.deviations.log().sum(1) + extra;
    residuals.push_back(second);
  }
  energy = energy + linear.offsets;
  return {.linear = std::move(linear), .energy = energy, .residuals = residuals};
}

Scores LogModel::scores(const Views& seen, const Tensor& averages) const {
  // Energies of other cells, or given less of the past, cannot be compared with the reference.
  const auto by_residual =
      at::pow(10.0, -surprises(calibration->tails()[0], seen.residuals[0].energy));
  return {.energy = seen.energy,
          .p_value = at::where(
              seen.linear.is_plain, share_as_high(held_out_energies, seen.energy),
              by_residual.clamp_min(1.0 / static_cast<double>(held_out_energies.numel() + 1))),
          .anomaly = calibration->anomaly(calibration->statistics(seen.residuals, averages))};
}

Tensor LogModel::as_columns(const Tensor& numbers, const Tensor& categories) const {
  const auto places = at::cat({past.columns.numbers, past.columns.categories});
  const auto sources = at::full({std::ssize(columns)}, places.numel(), at::kLong)
                           .index_copy_(0, places, at::arange(places.numel()));
  return at::constant_pad_nd(at::cat({numbers, categories}, -1), {0, 1}, NAN)
      .index_select(-1, sources);
}

LogModel::Culprits LogModel::culprits(const Views& seen, const Tensor& averages,
                                      const Tensor& rows) const {
  auto views = seen.residuals;
  for (auto& view : views) view = view.select(rows);
  const auto own_averages = averages.index_select(0, rows);
  const auto values = calibration->statistics(views, own_averages);
  // A level counts towards each view's energy alone.
  const auto is_energy = at::arange(values.size(1)) % std::ssize(calibration->names()) == 0;
  const auto of_levels =
      seen.linear.switch_costs.index_select(0, rows).unsqueeze(1) * is_energy.unsqueeze(1);
  // `[rows, statistics, columns]`: how much hiding each cell would take off each statistic.
  const auto shares = as_columns(calibration->shares(views, own_averages), of_levels);
  const auto all = at::arange(rows.size(0));
  const auto leading = shares.index({all, each_surprise(calibration->tails(), values).argmax(1)});
  const auto places = leading.nan_to_num(-INFINITY).argmax(1);
  return {.columns = places, .rest = values - shares.transpose(1, 2).index({all, places}).relu()};
}

Tensor LogModel::start() const {
  return at::constant_pad_nd(past.start(), {0, calibration->memories() * past.numbers()});
}

Scores LogModel::judge(const Tensor& x, const Tensor& /*energies*/) const {
  if (x.size(0) == 0) return {.energy = x.sum(1), .p_value = x.sum(1), .anomaly = x.sum(1)};
  return scorer()->score(x, {});
}

std::unique_ptr<Scorer> LogModel::scorer() const { return std::make_unique<LogScorer>(*this); }

NamedTensors LogModel::own_tensors() const {
  auto all = past.tensors();
  for (const auto& [name, tensor] : network ? tensors_of(*network) : NamedTensors())
    all["network." + name] = tensor;
  return all;
}

nlohmann::json LogModel::own_description() const {
  return {{"kind", "log"},
          {"architecture",
           {{"potential", network ? potential_name(*network, "neural") : "gaussian"},
            {"inputs", past.numbers()},
            {"hidden", network ? network->shape().hidden : std::vector<std::int64_t>()}}},
          {"network", network ? describe_network(*network) : nlohmann::json()},
          {"time", columns[0]},
          {"series", series},
          {"dates", dates},
          {"usual_step", interval.usual_step},
          {"late_step", interval.late_step},
          {"longest_step", interval.longest_step}};
}

std::shared_ptr<LogModel> LogModel::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  auto model = std::make_shared<LogModel>();
  model->restore(stored, {0});
  model->series = description.at("series");
  model->interval = {.usual_step = description.at("usual_step"),
                     .late_step = description.at("late_step"),
                     .longest_step = description.at("longest_step"),
                     .is_in_seconds = std::ranges::count(model->dates, model->columns.at(0)) > 0};
  TORCH_CHECK(model->interval.usual_step > 0 &&
              model->interval.late_step > model->interval.usual_step);
  LogContext::each_tensor(model->past,
                          [&](const char* name, Tensor& tensor) { tensor = stored.tensor(name); });
  const auto numbers = model->past.numbers();
  require_within<std::int64_t>("the number of numbers", numbers, 1, kMostNumbers);
  if (const auto& network = description.at("network"); !network.is_null())
    model->network = restore_network(network, stored);
  model->has_own_energy = model->network && model->network->own() != nullptr;
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  TORCH_CHECK(model->calibration->views() == (model->network ? 2 : 1));
  std::ignore = model->judge(at::zeros({2, std::ssize(model->columns)}, at::kDouble));
  return model;
}

}  // namespace ergon
