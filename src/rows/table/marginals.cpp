#include "rows/table/marginals.hpp"

#include <algorithm>

#include "columns/given_totals.hpp"
#include "core/blocks.hpp"
#include "core/errors.hpp"
#include "rows/table/imputation.hpp"
#include "rows/table/model.hpp"

namespace ergon {
namespace {

// Draws for each row. A p-value only ranks a row, and each new pattern of missing cells needs
// held-out rows again, so it makes do with few.
constexpr std::int64_t kEnergyDraws = 256;
constexpr std::int64_t kImputationDraws = 1024;
constexpr std::int64_t kScoreDraws = 64;
constexpr std::int64_t kCandidatesEach = 64;
constexpr std::int64_t kRankingDraws = 8;
constexpr std::int64_t kFewestDrawsForTotal = 64;  // Many leave the last term no valid value.

constexpr std::int64_t kFirstDraws = 32;
constexpr double kLargestError = 0.08;  // Nats, after those.

constexpr std::int64_t kBlockValues = 1 << 18;

constexpr std::int64_t kPilotDraws = 1 << 14;
constexpr double kFurthestGiven = 5;  // Nats past the strangest held-out row.
constexpr double kEffectiveCandidates = 12;
constexpr double kFewestEffectiveDraws = 10;

}  // namespace

std::int64_t Marginals::block_rows(std::int64_t draws) const {
  const auto width = std::max(std::ssize(model_->schema->transforms()),
                              2 * model_->schema->tables().at("level_values").numel());
  return std::max<std::int64_t>(1, kBlockValues / (draws * width));
}

Marginals::Marginals(const TableModel& model)
    : model_(&model),
      target_(make_target(*model.potential)),
      is_wide_(model.schema->layout().continuous > kNarrowRow),
      completer_(is_wide_ && model.jump_source() == model.proposal ? model.quick_proposal()
                                                                   : *model.proposal,
                 model.schema->whitening(), at::kDouble) {
  if (model.jump_source() != model.proposal)
    weighted_.emplace(*model.jump_source(), model.schema->whitening(), at::kDouble);
}

Marginals::Drawn Marginals::draw(const Tensor& x, const DrawNoise& noise, bool are_known,
                                 std::uint64_t seed) const {
  const auto& schema = *model_->schema;
  const auto draws = noise.uniforms.size(1);
  const auto [y, offsets] = schema.observed(x);
  auto generator = seeded_generator(seed);
  const auto uniforms = schema.draw_uniforms(draws, generator);
  const auto decoded = [&](const Completions& some) {
    return schema
        .y_to_x(some.y.flatten(0, 1),
                uniforms.defined() ? uniforms.repeat({some.y.size(0), 1}) : uniforms)
        .unflatten(0, {-1, draws});
  };
  const auto completions = closest().propose(y, noise);
  const auto rows = decoded(completions);
  auto log_weights = completions.log_weights(*target_) - offsets.unsqueeze(1);
  auto whole = schema.filled(x.unsqueeze(1), rows);
  if (const auto open = has_open_total(schema, x).nonzero().flatten(); open.numel() > 0) {
    // A total is met from exact draws.
    const auto exact = weighted_ ? decoded(completer_.propose(y, noise)) : rows;
    const auto met = meet_totals(schema, *target_, completer_.conditional(),
                                 x.index_select(0, open), exact.index_select(0, open));
    whole.index_copy_(0, open, met.rows);
    log_weights.index_copy_(0, open, met.log_weights);
  }
  if (const auto& rules = schema.rules(); !rules.empty()) {
    const auto given = x.repeat_interleave(draws, 0);
    const auto mended = rules.mended(whole.flatten(0, 1), given.isnan());
    log_weights -= rules.penalty(mended, given, are_known).view_as(log_weights);
    whole = rules.kept(mended, given.isnan()).view_as(whole);
  }
  return {.rows = whole,
          .weights = log_weights.softmax(1),
          .z = completions.z,
          .energies = -log_weights.logsumexp(1)};
}

Tensor Marginals::estimate_energy(const Tensor& x, std::int64_t draws) const {
  const auto& schema = *model_->schema;
  const auto is_open = has_open_total(schema, x);
  const auto estimates = at::empty({x.size(0), 2}, at::kDouble);
  for (const bool open : {false, true}) {
    const auto rows = (is_open == open).nonzero().flatten();
    if (rows.numel() == 0) continue;
    const auto count = open ? std::max(draws, kFewestDrawsForTotal) : draws;
    const auto noise = DrawNoise::shared(count, schema.layout().width());
    const auto weigh = [&](const Tensor& block) -> std::pair<Tensor, Tensor> {
      if (open) {
        const auto drawn = draw(block, noise);
        return {drawn.energies, drawn.weights};
      }
      const auto [y, offsets] = schema.observed(block);
      const auto log_weights = closest().propose(y, noise).log_weights(*target_);
      return {offsets + schema.rules().penalty(block) - log_weights.logsumexp(1),
              log_weights.softmax(1)};
    };
    estimates.index_copy_(
        0, rows, in_blocks(x.index_select(0, rows), block_rows(count), [&](const Tensor& block) {
          const auto [energies, weights] = weigh(block);
          return at::stack(
              {energies, (weights - 1.0 / static_cast<double>(count)).square().sum(1).sqrt()}, 1);
        }));
  }
  return estimates;
}

Tensor Marginals::energy(const Tensor& x) const {
  const auto first = estimate_energy(x, is_wide_ ? kFirstDraws : kEnergyDraws);
  auto energies = first.select(1, 0);
  if (is_wide_) {
    const auto unsure = (first.select(1, 1) > kLargestError).nonzero().flatten();
    energies.index_copy_(0, unsure,
                         estimate_energy(x.index_select(0, unsure), kEnergyDraws).select(1, 0));
  }
  // With nothing observed, the marginal is Z itself.
  return at::where(x.isnan().all(1), -model_->summary.log_z.value, energies);
}

Tensor Marginals::score(const Tensor& x) const {
  const auto noise = DrawNoise::shared(kScoreDraws, model_->schema->layout().width());
  // The marginal's score is the conditional mean of the joint's.
  const auto scores = in_blocks(x, block_rows(kScoreDraws), [&](const Tensor& block) {
    const auto drawn = draw(block, noise);
    const auto gradients =
        model_->target().evaluate(drawn.rows.flatten(0, 1)).gradient.view_as(drawn.rows);
    return -(drawn.weights.unsqueeze(2) * gradients).sum(1);
  });
  return at::where(x.isnan(), x, scores);
}

Tensor Marginals::ranking_energy(const Tensor& x) const {
  return estimate_energy(x, kRankingDraws).select(1, 0).contiguous();
}

Imputation Marginals::impute(const Tensor& x, double level) const {
  const auto noise = DrawNoise::shared(kImputationDraws, model_->schema->layout().width());
  const auto summaries = in_blocks(x, block_rows(kImputationDraws), [&](const Tensor& block) {
    if (block.size(0) == 0) return block.unsqueeze(2).repeat({1, 1, 4});
    const auto drawn = draw(block, noise, /*are_known=*/true);
    return summarise_draws(block, drawn.rows, drawn.weights, *model_->schema, level);
  });
  return {.mean = summaries.select(2, 0),
          .low = summaries.select(2, 1),
          .high = summaries.select(2, 2),
          .probability = summaries.select(2, 3)};
}

Tensor Marginals::complete(const Tensor& x, Generator& generator) const {
  const auto& schema = *model_->schema;
  const auto rows = incomplete_rows(x);
  if (rows.numel() == 0) return x;
  // A total is drawn too, so that it agrees with its drawn terms.
  const auto is_total = at::zeros({x.size(1)}, at::kBool);
  for (const auto& transform : schema.transforms())
    is_total[transform.column] = transform.is<Remainder>();
  const auto holed = x.index_select(0, rows);
  const BlockGenerators generators(rows.numel(), generator);
  const auto drawn = in_blocks(rows.numel(), block_rows(kRankingDraws), [&](const auto& cut) {
    const auto block = cut(holed);
    auto own = generators.of(cut);
    const auto z = completer_.draw(*target_, schema.x_to_y(block).y, own);
    return std::vector{schema.rules().kept(
        at::where(block.isnan() | is_total, schema.decode(z, schema.draw_uniforms(z.size(0), own)),
                  block),
        block.isnan())};
  })[0];
  return x.index_copy(0, rows, drawn);
}

Tensor Marginals::choose(const Tensor& x, std::int64_t count, std::int64_t each, bool are_known,
                         Generator& generator) const {
  const BlockGenerators generators(x.size(0), generator);
  return in_blocks(x.size(0), block_rows(each * count), [&](const auto& cut) {
    const auto block = cut(x);
    auto own = generators.of(cut);
    const auto noise =
        DrawNoise::independent(block.size(0), each * count, model_->schema->layout().width(), own);
    const auto drawn = draw(block, noise, are_known, child_seed(own));
    // The candidates race with their weights as speeds. They are dealt in turn, since the first
    // half may come from another proposal than the second.
    const auto speeds = drawn.weights.view({-1, each, count});
    const auto winners = count * (speeds / at::empty_like(speeds).exponential_(1, own)).argmax(1) +
                         at::arange(count);
    return std::vector{drawn.rows.take_along_dim(winners.unsqueeze(2), 1)};
  })[0];
}

Tensor Marginals::completions(const Tensor& x, std::int64_t count, Generator& generator) const {
  auto all = x.unsqueeze(1).repeat({1, count, 1});
  const auto rows = incomplete_rows(x);
  if (rows.numel() == 0 || count == 0) return all;
  const auto each = std::max(kCandidatesEach, kEnergyDraws / count / 2 * 2);
  return all.index_copy_(
      0, rows, choose(x.index_select(0, rows), count, each, /*are_known=*/true, generator));
}

Tensor Marginals::sample(const Tensor& x, std::int64_t count, Generator& generator) const {
  const auto& schema = *model_->schema;
  if (const auto* rule = schema.rules().first_broken(x))
    throw bad_input("the given values break a rule of the data: {}. Change one, or leave it out.",
                    rule->text(model_->columns));
  const auto y = schema.observed(x).y;
  const auto pilot = draw(x, DrawNoise::independent(1, kPilotDraws, y.size(1), generator));
  const auto weights = pilot.weights.flatten();
  const double effective = 1 / scalar(weights.square().sum());
  const double excess = scalar(
      ranking_energy(x) - ranking_energy(model_->references.masked_fill(x[0].isnan(), NAN)).max());
  const bool is_reliable = effective >= kFewestEffectiveDraws && excess < kFurthestGiven;
  if (!is_reliable) {
    throw bad_input(
        "the given values are too far from the data to draw from reliably. Give fewer, or more "
        "ordinary ones.");
  }

  // Chains start at resampled pilot draws, and meet enough candidates that nearly all of them
  // leave.
  const auto candidates_each =
      std::clamp<std::int64_t>(std::lround(2 * kPilotDraws / effective), 4, 256);
  if (count == 0) return x.slice(0, 0, 0);
  // Chains would lose a given total or a rule, and need exact draws. Without them, each row has
  // enough candidates to be worth several effective ones.
  if (weighted_ || !schema.rules().empty() || has_open_total(schema, x).item<bool>()) {
    const auto each = 2 * std::llround(kEffectiveCandidates * kPilotDraws / effective / 2);
    const auto together = std::clamp<std::int64_t>(kPilotDraws / 4 / each, 1, count);
    const auto drawn = choose(x.expand({(count + together - 1) / together, -1}), together, each,
                              /*are_known=*/false, generator);
    return schema.rules().with_gaps(drawn.flatten(0, 1).slice(0, 0, count), x.isnan());
  }
  const BlockGenerators generators(count, generator);
  return in_blocks(count, block_rows(candidates_each), [&](const auto& cut) {
    const auto block = cut(x.expand({count, -1}));
    auto own = generators.of(cut);
    auto z = pilot.z.index_select(0, weights.multinomial(block.size(0), /*replacement=*/true, own));
    for (int round = 0; round < 6; ++round)
      z = completer_.refresh(*target_, y.expand_as(z), z, candidates_each, own);
    return std::vector{
        schema.filled(block, schema.decode(z, schema.draw_uniforms(z.size(0), own)))};
  })[0];
}

}  // namespace ergon
