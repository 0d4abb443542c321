// What a predictor exports.

#include "rows/methods.hpp"
#include "rows/inputs/model.hpp"

namespace ergon {
namespace {

/// In a target's range. The density then hardly bends within a step, and its middle gives the mean.
constexpr double kManySteps = 5000;

bool is_finely_rounded(const TargetMap& targets) {
  return std::ranges::all_of(targets.description().transforms, [](const Transform& transform) {
    return kManySteps * transform.rounding.step <= transform.seen.length();
  });
}

Tensor energy_at_middle(const Predictor& model, const ConditionalEnergy::Given& given,
                        const Tensor& cells) {
  const auto [point, offsets] = model.target_map->encode(cells, {});
  return offsets - model.network->log_density(given, point.unsqueeze(1)).squeeze(1);
}

}  // namespace

void Predictor::trace(traced::Tracer& tracer) const {
  using traced::Role;
  describe_columns(tracer.program, *this,
                   "NaN is a missing cell. A prediction does not read the targets' own cells.");
  const traced::Input row{.example = references.slice(0, 0, 1)};
  const auto add_estimate = [&](const char* name, Estimator estimator, const char* comment) {
    tracer.add({.name = name, .comment = comment, .result = "estimates", .ignores_targets = true},
               row, [&](const Tensor& x) { return block_forecast(x, {}, estimator).estimates; });
  };
  add_estimate("predict", Estimator::usual,
               "Writes what `mean` does, or what `mode` does where the mean could hardly occur.");
  add_estimate("mean", Estimator::mean,
               "Writes each target's mean, or its likeliest level's index.");
  add_estimate("mode", Estimator::mode, "Writes the targets that are likeliest together.");
  tracer.add({.name = "quantiles",
              .comment = "Writes `count` values for each target in turn, which have these shares "
                         "of the probability at\n/// or below them. They are NaN for a category.",
              .ignores_targets = true},
             {row, {.role = Role::share, .name = "shares", .example = traced::uniforms(1).example}},
             [&](const auto& in) {
               const auto is_share = (in[1] > 0) & (in[1] < 1);
               return block_forecast(in[0], in[1][0], Estimator::mean)
                   .quantiles.squeeze(2)
                   .masked_fill(~is_share, NAN);
             });
  tracer.add(
      {.name = "probabilities",
       .comment = "Writes the probability of each level of each categorical target, in order.",
       .ignores_targets = true},
      row, [&](const Tensor& x) { return block_forecast(x, {}, Estimator::mean).probabilities; });
  tracer.add({.name = "outside",
              .comment = "1 if the inputs are unlike those of training, and else 0.",
              .is_truth = true,
              .ignores_targets = true},
             row, [&](const Tensor& x) { return input_map().outside_column(x) >= 0; });
  tracer.add({.name = "outside_column",
              .comment = "The place of the column that is most unlike those of training, or -1.",
              .ignores_targets = true},
             row, [&](const Tensor& x) { return input_map().outside_column(x).type_as(x); });
  trace_scores(tracer, *this, row.example,
               [&](const Tensor& x) { return scores(x, block_energies(x)); });
  if (tracer.route() == traced::Route::onnx) return;

  tracer.add(
      {.name = "log_prob_of",
       .comment = "Writes the log-density of each of `count` candidates, which each have a "
                  "value for each target.",
       .ignores_targets = true},
      {row,
       {.role = Role::item, .name = "candidates", .example = row.example.index_select(1, targets)}},
      [&](const auto& in) {
        const auto energy = is_finely_rounded(*target_map)
                                ? energy_at_middle(*this, given(in[0]), in[1])
                                : energies_given(given(in[0]), in[1]).select(1, 0);
        return (-energy).masked_fill(in[1].isnan().all(1), 0);
      });
  tracer.add(
      {.name = "sample_targets",
       .comment = "Draws the targets from `uniform_count` independent uniforms, from 0 up to 1.",
       .result = "targets",
       .ignores_targets = true},
      {row, traced::uniforms(network->uniforms_for_draw())},
      [&](const auto& in) { return target_map->decode(network->draw(given(in[0]), in[1])); });
}

}  // namespace ergon
