#include "rows/history/model.hpp"

#include <numbers>

#include "core/blocks.hpp"
#include "rows/conditional_file.hpp"
#include "rows/history/scorer.hpp"
#include "training/checks.hpp"

namespace ergon {

Innovations LogModel::innovations(const LogRows& rows) const {
  auto linear = past.innovations(rows);
  linear.contexts = context->forward(rows.x, linear.contexts);
  if (!has_own_energy) return linear;
  const Memory memory(rows.memories, past.numbers());
  const auto before =
      past.columns.decode(memory.last + past.filter.offsets(memory, NAN * rows.cells));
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

Tensor LogModel::averages(const Ticks& ticks, const Calibration::Views& views, Scan& scan) const {
  const auto evidence = calibration->evidence(views);
  return scan(
      {.start = [&] { return at::zeros({1, evidence.size(1)}, at::kDouble); },
       .step = [](const Tensor& before,
                  const Tensor& in) { return Calibration::averaged(before, in).repeat({1, 2}); }},
      ticks, evidence);
}

Pass LogModel::weigh(const Ticks& ticks, Scan& scan) const {
  const auto rows = past.follow(ticks, past.totals.gains(ticks, scan), scan);
  const auto seen = views(innovations(rows));
  const auto own_averages = averages(ticks, seen.residuals, scan);
  const auto statistics = calibration->statistics(seen.residuals, own_averages);
  const auto highest = each_surprise(calibration->tails(), statistics).amax(1);
  const auto misfit = surprises(calibration->tails()[-1], highest);
  // Energies of other cells, or given less of the past, cannot be compared with the reference.
  const auto by_residual =
      at::pow(10.0, -surprises(calibration->tails()[0], seen.residuals[0].energy));
  const auto p_value =
      at::where(seen.linear.is_plain, share_as_high(held_out_energies, seen.energy),
                by_residual.clamp_min(1.0 / static_cast<double>(held_out_energies.numel() + 1)));
  const auto& cells = past.columns;
  const auto values = rows.x.index_select(1, cells.numbers);
  const auto expected = cells.decode(rows.season.offsets + seen.linear.prediction);
  return {.rows = rows,
          .views = seen,
          .averages = own_averages,
          .scores = {.energy = seen.energy, .p_value = p_value, .anomaly = misfit},
          .evidence = {.values = rows.x.index_select(1, cells.places()),
                       .deviations = cells.padded(values - cells.decode(past.offsets(rows))),
                       .residuals = cells.padded((values - expected) / seen.linear.widening),
                       .spreads = cells.padded(rows.season.spreads, 1),
                       .surprises = highest.unsqueeze(1),
                       .restarts = ticks.restarts,
                       .anomalies = misfit.unsqueeze(1)}};
}

Pass LogModel::pass(const Ticks& ticks, Scan& scan) const {
  auto found = weigh(ticks, scan);
  found.urgencies = pager.urgencies(ticks, found.evidence, scan);
  // A row that pages raises an alarm too.
  const auto urgency = found.urgencies.held.amax(1);
  found.scores.anomaly = found.scores.anomaly.maximum(urgency * (urgency >= Pager::kLeastUrgency));
  return found;
}

Tensor LogModel::as_columns(const Tensor& numbers, const Tensor& categories) const {
  const auto places = past.columns.places();
  const auto sources = at::full({std::ssize(columns)}, places.numel(), at::kLong)
                           .index_copy_(0, places, at::arange(places.numel()));
  return at::constant_pad_nd(at::cat({numbers, categories}, -1), {0, 1}, NAN)
      .index_select(-1, sources);
}

LogModel::Culprits LogModel::culprits(const Pass& pass, const Tensor& episodes,
                                      const Tensor& rows) const {
  const auto& seen = pass.views;
  auto views = seen.residuals;
  for (auto& view : views) view = view.select(rows);
  const auto own_averages = pass.averages.index_select(0, rows);
  const auto values = calibration->statistics(views, own_averages);
  // A level counts towards each view's energy alone.
  const auto is_energy = at::arange(values.size(1)) % std::ssize(calibration->names()) == 0;
  const auto of_levels =
      seen.linear.switch_costs.index_select(0, rows).unsqueeze(1) * is_energy.unsqueeze(1);
  // `[rows, statistics, columns]`: how much hiding each cell would take off each statistic.
  const auto shares = as_columns(calibration->shares(views, own_averages), of_levels);
  const auto all = at::arange(rows.size(0));
  const auto statistic = each_surprise(calibration->tails(), values).argmax(1);
  const auto place =
      shares.index({all, statistic}).nan_to_num(-INFINITY).argmax(1, /*keepdim=*/true);
  const auto beyond =
      as_columns(seen.linear.beyond.index_select(0, rows), of_levels.select(1, 0) * 0);
  // The statistics are in the order of the first troubles.
  const auto trouble =
      at::where(beyond.gather(1, place).abs() > 0, static_cast<std::int64_t>(Trouble::out_of_range),
                statistic.unsqueeze(1).remainder(std::ssize(calibration->names())));
  const auto with = [&](const Tensor& others, const Tensor& last) {
    return at::cat({others.expand({rows.size(0), -1}), last}, 1);
  };
  const auto places = with(past.columns.places().repeat({Symptoms::kKinds}), place);
  const auto urgencies = pass.urgencies.held.index_select(0, rows);
  const auto highest =
      at::where((pass.scores.anomaly.unsqueeze(1) > pass.evidence.anomalies).index_select(0, rows),
                urgencies.argmax(1, /*keepdim=*/true), urgencies.size(1));
  // An older episode may well have the higher anomaly.
  const auto own = episodes.index_select(0, rows);
  const auto opened = own.narrow(1, Paging::kOpened, 1);
  const auto opening =
      pass.urgencies.each.index_select(0, rows) * (own.slice(1, Paging::kFields) == opened);
  const auto leading = at::where(opened > 0, opening.argmax(1, /*keepdim=*/true), highest);
  return {.columns = places,
          .troubles = with(pager.troubles(), trouble),
          .leading = leading,
          .rest = values -
                  shares.transpose(1, 2).index({all, places.gather(1, leading).squeeze(1)}).relu()};
}

Scores LogModel::judge(const Tensor& x, const Tensor& /*energies*/) const {
  if (x.size(0) == 0) return {.energy = x.sum(1), .p_value = x.sum(1), .anomaly = x.sum(1)};
  return scorer()->score(x, {});
}

std::unique_ptr<Scorer> LogModel::scorer() const { return std::make_unique<LogScorer>(*this); }

NamedTensors LogModel::own_tensors() const {
  auto all = past.tensors();
  Pager::each_tensor(pager, [&](const char* name, const Tensor& tensor) { all[name] = tensor; });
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
  const auto read = [&](const char* name, Tensor& tensor) { tensor = stored.tensor(name); };
  LogContext::each_tensor(model->past, read);
  Pager::each_tensor(model->pager, read);
  model->pager.settle();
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
