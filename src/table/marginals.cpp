#include "table/marginals.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "table/given_totals.hpp"
#include "table/imputation.hpp"
#include "table/model.hpp"

namespace ergon {
namespace {

// Draws for each row. A p-value only ranks a row, and each new pattern of missing cells needs all
// of the held-out rows again, so it makes do with few.
constexpr std::int64_t kEnergyDraws = 256;
constexpr std::int64_t kImputationDraws = 1024;
constexpr std::int64_t kScoreDraws = 64;
constexpr std::int64_t kRankingDraws = 8;
constexpr std::int64_t kFewestDrawsForTotal = 64;  // Many leave the last term no valid value.

constexpr std::int64_t kBlockValues = 1 << 19;

constexpr std::int64_t kPilotDraws = 1 << 14;
constexpr double kFurthestGiven = 5;  // Nats past the strangest held-out row.
constexpr double kFewestEffectiveDraws = 10;

}  // namespace

Tensor Marginals::in_blocks(const Tensor& x, std::int64_t draws,
                            const std::function<Tensor(const Tensor&)>& work) const {
  const auto width = std::max(x.size(1), 2 * model_->schema->tables().at("level_values").numel());
  auto blocks = x.split(std::max<std::int64_t>(1, kBlockValues / (draws * width)));
  for (auto& block : blocks) block = work(block);
  return at::cat(blocks);
}

Marginals::Marginals(const TableModel& model)
    : model_(&model),
      target_(make_target(*model.potential)),
      completer_(*model.proposal, model.schema->whitening(), at::kDouble),
      conditional_(model.proposal->conditional(model.schema->whitening())) {}

Marginals::Drawn Marginals::draw(const Tensor& x, const DrawNoise& noise) const {
  const auto& schema = *model_->schema;
  const auto draws = noise.uniforms.size(1);
  const auto [y, offsets] = schema.x_to_y(x);
  const auto completions = completer_.propose(y, noise);
  auto generator = seeded_generator(0);
  const auto lots = schema.draw_lots(draws, generator);
  const auto rows =
      schema
          .y_to_x(completions.y.flatten(0, 1), lots.defined() ? lots.repeat({x.size(0), 1}) : lots)
          .unflatten(0, {-1, draws});
  auto log_weights = completions.log_weights(*target_) - offsets.unsqueeze(1);
  auto whole = at::where(x.isnan().unsqueeze(1), rows, x.unsqueeze(1));
  if (const auto open = has_open_total(schema, x).nonzero().flatten(); open.numel() > 0) {
    const auto met = meet_totals(schema, *target_, *conditional_, x.index_select(0, open),
                                 rows.index_select(0, open));
    whole.index_copy_(0, open, met.rows);
    log_weights.index_copy_(0, open, met.log_weights);
  }
  return {.rows = whole,
          .weights = log_weights.softmax(1),
          .z = completions.z,
          .energies = -log_weights.logsumexp(1)};
}

Tensor Marginals::estimate_energy(const Tensor& x, std::int64_t draws) const {
  const auto& schema = *model_->schema;
  const auto noise = DrawNoise::shared(draws, schema.layout().width());
  auto energies = in_blocks(x, draws, [&](const Tensor& block) {
    const auto [y, offsets] = schema.x_to_y(block);
    return offsets - completer_.propose(y, noise).log_weights(*target_).logsumexp(1);
  });
  const auto open = has_open_total(schema, x).nonzero().flatten();
  if (open.numel() == 0) return energies;
  const auto more =
      DrawNoise::shared(std::max(draws, kFewestDrawsForTotal), schema.layout().width());
  return energies.index_copy(
      0, open, in_blocks(x.index_select(0, open), more.uniforms.size(1), [&](const Tensor& block) {
        return draw(block, more).energies;
      }));
}

Tensor Marginals::energy(const Tensor& x) const {
  // With nothing observed, the marginal is Z itself.
  return at::where(x.isnan().all(1), -model_->summary.log_z.value,
                   estimate_energy(x, kEnergyDraws));
}

Tensor Marginals::score(const Tensor& x) const {
  const auto noise = DrawNoise::shared(kScoreDraws, model_->schema->layout().width());
  // The marginal's score is the conditional mean of the joint's.
  const auto scores = in_blocks(x, kScoreDraws, [&](const Tensor& block) {
    const auto drawn = draw(block, noise);
    const auto gradients =
        model_->target().evaluate(drawn.rows.flatten(0, 1)).gradient.view_as(drawn.rows);
    return -(drawn.weights.unsqueeze(2) * gradients).sum(1);
  });
  return at::where(x.isnan(), x, scores);
}

Tensor Marginals::ranking_energy(const Tensor& x) const {
  return estimate_energy(x, kRankingDraws);
}

Imputation Marginals::impute(const Tensor& x, double level) const {
  const auto noise = DrawNoise::shared(kImputationDraws, model_->schema->layout().width());
  const auto summaries = in_blocks(x, kImputationDraws, [&](const Tensor& block) {
    if (block.size(0) == 0) return block.unsqueeze(2).repeat({1, 1, 4});
    const auto drawn = draw(block, noise);
    return summarise_draws(block, drawn.rows, drawn.weights, model_->schema->codecs(), level);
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
  for (const auto& codec : schema.codecs()) is_total[codec.column] = codec.is_residual();
  const auto drawn = in_blocks(x.index_select(0, rows), kRankingDraws, [&](const Tensor& block) {
    const auto z = completer_.draw(*target_, schema.x_to_y(block).y, generator);
    return at::where(block.isnan() | is_total,
                     schema.decode(z, schema.draw_lots(z.size(0), generator)), block);
  });
  return x.index_copy(0, rows, drawn);
}

Tensor Marginals::sample(const Tensor& x, std::int64_t count, Generator& generator) const {
  const auto& schema = *model_->schema;
  const auto y = schema.x_to_y(x).y;
  const auto draw_pilot = [&] {
    return draw(x, DrawNoise::independent(1, kPilotDraws, y.size(1), generator));
  };
  const auto pilot = draw_pilot();
  const auto weights = pilot.weights.flatten();
  const double effective = 1 / scalar(weights.square().sum());
  const double excess =
      scalar(ranking_energy(x) -
             ranking_energy(model_->held_out_rows.masked_fill(x[0].isnan(), NAN)).max());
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
  // Chains would lose a given total, so those draws are resampled from fresh pilots.
  if (has_open_total(schema, x).item<bool>()) {
    auto blocks = x.expand({count, -1}).split(std::llround(effective));
    for (auto& block : blocks) {
      const auto fresh = draw_pilot();
      block = fresh.rows[0].index_select(
          0, fresh.weights[0].multinomial(block.size(0), /*replacement=*/true, generator));
    }
    return at::cat(blocks);
  }
  return in_blocks(x.expand({count, -1}), candidates_each, [&](const Tensor& block) {
    auto z = pilot.z.index_select(
        0, weights.multinomial(block.size(0), /*replacement=*/true, generator));
    for (int round = 0; round < 6; ++round)
      z = completer_.refresh(*target_, y.expand_as(z), z, candidates_each, generator);
    return at::where(block.isnan(), schema.decode(z, schema.draw_lots(z.size(0), generator)),
                     block);
  });
}

}  // namespace ergon
