#include "rows/table/assessment.hpp"

#include <cmath>

#include "columns/given_totals.hpp"
#include "core/blocks.hpp"
#include "inference/chain_run.hpp"
#include "inference/log_z.hpp"
#include "rows/correction_bar.hpp"
#include "scoring/stand_ins.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDiagnosticChains = 32;
constexpr std::int64_t kPoolSize = 1024;
constexpr std::int64_t kPoolTransitions = 20;
constexpr std::int64_t kComparedRows = 1000;
constexpr std::int64_t kScoredIncompleteRows = 2000;
constexpr double kSecondsAPoint = 4e-5;   // Ample for scoring a row under the model and its bases.
constexpr double kCommonNovelty = 0.005;  // Half of the default rate of alarms.
constexpr std::int64_t kWeighedDraws = 1 << 15;
/// With that error, a quarter of those draws are effective.
constexpr CorrectionBar kBarOverNetworks{.errors = 2, .largest_log_z_error = 0.01};
constexpr double kEasyJumps = 0.4;
constexpr double kManyCopies = 0.02;
constexpr double kNotableSuspects = 0.003;
constexpr std::int64_t kMarginalDraws = 256;  // Under a base that has no exact conditional.

Tensor log_densities_under(const Density& density, const TableModel& model, const Tensor& x) {
  const auto& schema = *model.schema;
  const auto of_complete = [&](const Tensor& rows) {
    return -AutogradTarget([&](const Tensor& block) {
              return schema.energy(block, [&](const Tensor& z) { return density.energy(z); });
            }).energy(rows);
  };
  const auto of_incomplete = [&](const Tensor& rows) {
    const auto [y, offsets] = schema.x_to_y(rows);
    const auto own = density.conditional(schema.whitening());
    if (own && !density.includes_mixture()) return own->log_marginals(y) - offsets;
    const Completer completer(own ? density : *model.proposal, schema.whitening(), at::kDouble);
    const auto noise = DrawNoise::shared(kMarginalDraws, y.size(1));
    return in_blocks(y, kMarginalDraws,
                     [&](const Tensor& some) {
                       const auto drawn = completer.propose(some, noise);
                       return (own ? drawn.log_shares
                                   : drawn.log_offsets() -
                                         density.energy(drawn.z).view({-1, kMarginalDraws}))
                           .logsumexp(1);
                     }) -
           offsets;
  };

  return by_completeness(x, of_complete, of_incomplete);
}

/// The energy counts a new value in a column of few values as a gross fault. New rows have one
/// about as often as these have a value that occurs once (Good and Turing).
double share_with_new_values(const Schema& schema, const Tensor& rows) {
  const auto parts = schema.parts_of(rows).t().contiguous();
  auto has_single = at::zeros({rows.size(0)}, at::kBool);
  for (std::int64_t i = 0; const auto& transform : schema.transforms()) {
    const auto values = parts[i++];
    if (transform.type != Transform::Type::ordered || transform.is<Remainder>()) continue;
    const auto [distinct, places, counts] = at::_unique2(values, true, true, true);
    has_single |= counts.take(places) == 1;
  }
  return scalar(has_single.sum()) > 1 ? scalar(has_single.mean(at::kDouble)) : 0;
}

}  // namespace

void examine_chains(TableModel& model, Sampler& sampler, std::int64_t thinning,
                    const Tensor& chains, const PreparedData& data, const Deadline& deadline,
                    Generator& generator) {
  const auto target = make_target(*model.potential);
  const auto source = model.jump_source();
  const auto& rows = data.training.z;
  model.summary.chains =
      run_chains(sampler, *target, random_rows(rows, kDiagnosticChains, generator), generator,
                 {.thinning = thinning, .deadline = deadline})
          .chains;

  // An overfitted potential hides mass at the training rows, and a diverged one where its chains
  // went. Starting from both lets log Z's check find either. The states that start at rows may stay
  // there, and so are not kept.
  const auto wide = deadline.affords(6 * kWideRow, 2 * kWideRow);
  const auto half = kPoolSize / (rows.size(1) > wide ? 8 : 2);
  ChainState pool{.position = at::cat({source->draw(half, generator), chains.slice(0, 0, half),
                                       random_rows(rows, half, generator)})};
  model.drawing.step_size = std::min(sampler.tuning().step_size, 1.0);
  // Where most jumps are accepted, a Langevin step would only add the cost of the base's gradient.
  const bool only_jumps =
      source != model.proposal && model.summary.chains.jump_acceptance > kEasyJumps;
  if (only_jumps) model.drawing.steps = 0;
  const auto drawing = model.make_sampler_for_draws();
  StepInfo info;
  const auto settle = [&](std::int64_t transitions) {
    for (std::int64_t i = 0; i < transitions && (i < 2 || !deadline.has_passed()); ++i)
      info = warm_up(*drawing, *target, pool, 1, generator);
  };
  settle(only_jumps ? 2 : kPoolTransitions);
  model.drawing = SamplingPlan::tuned(
      only_jumps ? model.drawing.step_size : drawing->tuning().step_size, info.jump_acceptance);
  if (only_jumps) model.drawing.steps = 0;
  settle(model.drawing.transitions);
  model.pool.set_data(pool.position.slice(0, 0, -half).clone());
  model.summary.log_z =
      estimate_log_z(*target, *source, pool.position.slice(0, half), generator, deadline);
  check_against_tempering(model.summary.log_z, model.summary.chains);
}

bool correction_pays(const TableModel& model, const Density& base, const PreparedData& data,
                     Generator& generator) {
  const auto target = make_target(*model.potential);
  const auto log_z = importance_sampling(*target, base, kWeighedDraws, generator);
  const auto gains = -target->energy_over(base, data.validation.rows.z) - log_z.value;
  return kBarOverNetworks.is_met(data.folds.mean_of(gains), log_z.error);
}

void rest_on_base(TableModel& model, const Density& base, Generator& generator) {
  if (!base.includes_mixture()) with_tensors_of(base, model.proposal, at::kCPU);
  model.drawing = {.transitions = 1, .jumps = 2, .steps = 0};
  model.pool.set_data(base.draw(kPoolSize / 8, generator));
  model.summary.chains = {};
  model.summary.log_z = {.method = "construction", .trusted = true, .doubt = {}};
}

Tensor calibrate(TableModel& model, const Density& baseline, const PreparedData& data,
                 const Deadline& deadline, Generator& generator) {
  model.freeze();
  const auto& marginals = model.marginals();
  const auto held_out = data.held_out.slice(
      0, 0,
      deadline.affords(data.held_out.size(0), kComparedRows,
                       kSecondsAPoint * static_cast<double>(model.schema->points().size(0))));
  const auto completed = marginals.complete(held_out, generator);
  const auto energies = model.marginal_energy(completed);
  model.calibration =
      std::make_shared<Calibration>(Calibration::statistics_for(model.schema->layout().continuous));
  model.calibrate_on(completed, energies);

  // Each marginal takes hundreds of energies, so only so many incomplete rows are scored.
  const auto scored = (held_out.isnan().any(1).cumsum(0) <=
                       deadline.affords(kScoredIncompleteRows, kScoredIncompleteRows / 20))
                          .sum()
                          .item<std::int64_t>();
  const auto x = held_out.slice(0, 0, scored);
  const auto incomplete = incomplete_rows(x);
  auto& summary = model.summary;
  const auto log_densities =
      -energies.slice(0, 0, scored)
           .index_copy(0, incomplete, model.marginal_energy(x.index_select(0, incomplete))) -
      summary.log_z.value;
  // The model counts a total whose terms are not all there, and a base does not.
  const auto is_comparable = ~has_open_total(*model.schema, x);
  const auto mean_of = [&](const Tensor& values) {
    if (!values.isfinite().all().item<bool>())
      throw run_failed(
          "the trained model's likelihood is not finite. Check the table for wild values, and any "
          "potential of your own.");
    const auto [mean, error] = data.folds.mean_of(values);
    return Estimate{.value = mean, .error = std::hypot(error, summary.log_z.error)};
  };
  const auto gain_over = [&](const Density& density) {
    const auto gains = log_densities - log_densities_under(density, model, x);
    return mean_of(scalar(is_comparable.sum()) > 1 ? gains.masked_select(is_comparable) : gains);
  };
  summary.validation_log_likelihood = mean_of(log_densities);
  summary.gain = gain_over(baseline);
  if (const auto [gain, error] = gain_over(*model.proposal); gain < -0.05 - 3 * error) {
    summary.notices.emplace_back(
        "mixture_is_better",
        fmt::format("A plain Gaussian mixture fits {:.2f} nats a row better than this model. "
                    "`potential = neural` over `base = mixture` starts from that.",
                    -gain));
  }
  return completed.slice(0, 0, kComparedRows);
}

void add_references(TableModel& model, const Tensor& z, Generator& generator) {
  const auto& schema = *model.schema;
  const auto widened = widened_draws(
      z.slice(0, 0, kComparedRows), at::arange(z.size(1)) < schema.layout().continuous,
      [&](const Tensor& some) { return model.marginal_energy(schema.decode(some)); },
      model.held_out_energies, generator);
  model.references = schema.decode(widened, schema.draw_uniforms(widened.size(0), generator));
}

void add_neighbours(TableModel& model, const PreparedData& data, const CompletedRows& completed,
                    const Deadline& deadline) {
  NeighbourSettings settings{.levels = model.levels,
                             .is_measured = at::ones({std::ssize(model.columns)}, at::kBool),
                             .is_smooth = at::ones({std::ssize(model.columns)}, at::kBool),
                             .dates = model.places_of_dates(),
                             .has_copies = data.duplicates.share > kManyCopies,
                             .deadline = deadline};
  for (std::int64_t i = 0; const auto& transform : model.schema->transforms()) {
    // A later date is no fault, and a rare level or heap is none among the training rows.
    const bool is_date = model.schema->restates_a_date(i++) ||
                         std::ranges::count(model.dates, model.columns[transform.column]) > 0;
    if (is_date) settings.is_measured[transform.column] = false;
    if (is_date || !transform.levels.empty()) settings.is_smooth[transform.column] = false;
  }
  const auto rows = at::cat({completed.training, completed.held_out});
  if (const double share = share_with_new_values(*model.schema, rows); share > kCommonNovelty)
    settings.energy_knee = std::max(0.5, -std::log10(share));
  const auto fitted = fit_neighbours(rows, settings);
  model.adopt(fitted.neighbours);
  if (fitted.suspect_share >= kNotableSuspects)
    model.summary.notices.emplace_back(
        "suspects_hidden",
        fmt::format("{:.1f}% of the rows lie far from all others. The anomaly score takes them for "
                    "faults, so rows like them will raise alarms.",
                    100 * fitted.suspect_share));
}

}  // namespace ergon
