#include "table/marginals.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "table/model.hpp"

namespace ergon {
namespace {

// Draws for each row. A p-value only ranks a row, and each new pattern of missing cells needs all
// of the held-out rows again, so it makes do with few.
constexpr std::int64_t kEnergyDraws = 256;
constexpr std::int64_t kImputationDraws = 1024;
constexpr std::int64_t kScoreDraws = 64;
constexpr std::int64_t kRankingDraws = 8;

constexpr std::int64_t kBlockValues = 1 << 19;

constexpr std::int64_t kPilotDraws = 1 << 14;
constexpr double kFurthestGiven = 5;  // Nats past the strangest held-out row.
constexpr double kFewestEffectiveDraws = 10;

/// Applies `work` to blocks of rows that are small enough to hold with `draws` completions each.
template <class Work>
Tensor in_blocks(const Tensor& x, std::int64_t draws, const Work& work) {
  auto blocks = x.split(std::max<std::int64_t>(1, kBlockValues / (draws * x.size(1))));
  for (auto& block : blocks) block = work(block);
  return at::cat(blocks);
}

/// `values` and `weights` are `[N, S]`. Gives `[N, levels]`.
Tensor weighted_quantiles(const Tensor& values, const Tensor& weights, const Tensor& levels) {
  const auto [sorted, order] = values.sort(1);
  const auto cumulative = weights.gather(1, order).cumsum(1);
  const auto ranks = at::searchsorted(cumulative, levels.repeat({values.size(0), 1}));
  return sorted.gather(1, ranks.clamp_max(values.size(1) - 1));
}

}  // namespace

Marginals::Marginals(const TableModel& model)
    : model_(&model),
      target_(make_target(*model.potential)),
      completer_(*model.proposal, model.schema->whitening(), at::kDouble),
      calibrations_([this](const Tensor& hidden) {
        return estimate_energy(model_->held_out_rows.masked_fill(hidden, NAN), kRankingDraws);
      }) {}

Tensor Marginals::estimate_energy(const Tensor& x, std::int64_t draws) const {
  const auto& schema = *model_->schema;
  const auto noise = DrawNoise::shared(draws, schema.latent_columns());
  return schema.observed_energy_offset(x) - in_blocks(x, draws, [&](const Tensor& block) {
           return completer_.propose(schema.x_to_y(block), noise)
               .log_weights(*target_)
               .logsumexp(1);
         });
}

Tensor Marginals::energy(const Tensor& x) const {
  // With nothing observed, the marginal is Z itself.
  return at::where(x.isnan().all(1), -model_->summary.log_z.value,
                   estimate_energy(x, kEnergyDraws));
}

Tensor Marginals::score(const Tensor& x) const {
  const auto& schema = *model_->schema;
  const auto noise = DrawNoise::shared(kScoreDraws, schema.latent_columns());
  // The marginal's score is the conditional mean of the joint's.
  const auto scores = in_blocks(x, kScoreDraws, [&](const Tensor& block) {
    const auto completions = completer_.propose(schema.x_to_y(block), noise);
    const auto drawn = schema.y_to_x(completions.y.flatten(0, 1)).unflatten(0, {-1, kScoreDraws});
    const auto rows = at::where(block.isnan().unsqueeze(1), drawn, block.unsqueeze(1));
    const auto gradients = model_->target().evaluate(rows.flatten(0, 1)).gradient.view_as(rows);
    return -(completions.log_weights(*target_).softmax(1).unsqueeze(2) * gradients).sum(1);
  });
  return at::where(x.isnan(), x, scores);
}

Tensor Marginals::p_value(const Tensor& x) const {
  return calibrations_.p_values(x, estimate_energy(x, kRankingDraws));
}

Imputation Marginals::impute(const Tensor& x, double level) const {
  const auto& schema = *model_->schema;
  const auto noise = DrawNoise::shared(kImputationDraws, schema.latent_columns());
  const auto levels = at::tensor({(1 - level) / 2, (1 + level) / 2});
  const auto summaries = in_blocks(x, kImputationDraws, [&](const Tensor& block) {
    const auto completions = completer_.propose(schema.x_to_y(block), noise);
    const auto weights = completions.log_weights(*target_).softmax(1);
    // Only missing cells need summaries, so each becomes a row of its own.
    const auto cells = block.isnan().nonzero_numpy();
    const auto drawn =
        schema.y_to_x(completions.y.flatten(0, 1)).unflatten(0, {-1, kImputationDraws});
    const auto values = drawn.transpose(1, 2).index({cells[0], cells[1]});
    const auto shares = weights.index_select(0, cells[0]);
    // Summing deviations from one draw leaves a constant column exactly as it is.
    const auto first = values.slice(1, 0, 1);
    const auto summary = at::cat({first + (shares * (values - first)).sum(1, /*keepdim=*/true),
                                  weighted_quantiles(values, shares, levels)},
                                 1);
    return block.unsqueeze(2).repeat({1, 1, 3}).index_put_({cells[0], cells[1]}, summary);
  });
  return {.mean = summaries.select(2, 0),
          .low = summaries.select(2, 1),
          .high = summaries.select(2, 2)};
}

Tensor Marginals::complete(const Tensor& x, Generator& generator) const {
  const auto& schema = *model_->schema;
  const auto rows = incomplete_rows(x);
  const auto drawn = in_blocks(x.index_select(0, rows), kRankingDraws, [&](const Tensor& block) {
    return at::where(block.isnan(),
                     schema.decode(completer_.draw(*target_, schema.x_to_y(block), generator)),
                     block);
  });
  return x.index_copy(0, rows, drawn);
}

Tensor Marginals::sample(const Tensor& x, std::int64_t count, Generator& generator) const {
  const auto& schema = *model_->schema;
  const auto y = schema.x_to_y(x);
  const auto pilot =
      completer_.propose(y, DrawNoise::independent(1, kPilotDraws, y.size(1), generator));
  const auto weights = pilot.log_weights(*target_).softmax(1).flatten();
  const double effective = 1 / scalar(weights.square().sum());
  const double excess =
      scalar(estimate_energy(x, kRankingDraws) - calibrations_.sorted_energies(x[0].isnan()).max());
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
  return in_blocks(x.expand({count, -1}), candidates_each, [&](const Tensor& block) {
    auto z = pilot.z.index_select(
        0, weights.multinomial(block.size(0), /*replacement=*/true, generator));
    for (int round = 0; round < 6; ++round)
      z = completer_.refresh(*target_, y.expand_as(z), z, candidates_each, generator);
    return at::where(block.isnan(), schema.decode(z), block);
  });
}

}  // namespace ergon
