#include "rows/history/network.hpp"

#include <numbers>

#include "core/options.hpp"
#include "core/text/names.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRowsForNetwork = 600;
constexpr std::int64_t kFewestValidating = 10;
constexpr std::int64_t kMostValidating = 5000;
constexpr std::array<std::int64_t, 2> kHidden{64, 64};
constexpr std::int64_t kComponents = 4;
constexpr std::int64_t kOwnStrata = 64;  // A user's energy may be far from the base.
constexpr std::int64_t kBatch = 128;
constexpr std::int64_t kWatchedTraining = 512;
constexpr std::int64_t kWatchedValidation = 2048;
constexpr double kLearningRate = 6e-3;
// In nats a row. The network is not cross-fitted, so a small gain is not worth its false alarms.
constexpr double kGainForNumber = 0.05;
constexpr double kAmpleGain = 0.4;

Batches batches_of(const LogResiduals& log, at::Device device) {
  const RowsInContext all{.z = log.innovations.whitened,
                          .contexts = log.innovations.contexts,
                          .offsets = log.innovations.offsets};
  const auto training = all.select(log.folds.training).on(device);
  const auto steps = log.steps.index_select(0, log.folds.training).to(at::kFloat).to(device);
  const auto whitening = log.whitening.to(at::kFloat).to(device);
  return {.draw =
              [=](std::int64_t batch, Generator& generator) {
                const auto chosen = at::randint(steps.size(0), {batch}, generator,
                                                steps.options().dtype(at::kLong));
                const auto own = steps.index_select(0, chosen);
                auto rows = training.select(chosen);
                rows.z +=
                    (own * (at::rand(own.sizes(), generator, own.options()) - 0.5)).mm(whitening);
                return rows;
              },
          .training = training.thinned(kWatchedTraining),
          .validation = all.select(log.folds.validation).thinned(kWatchedValidation).on(device)};
}

bool gains_enough(const ConditionalEnergy& network, const RowsInContext& rows, const Folds& folds) {
  const auto gains =
      log_densities(network, rows) + (rows.z.square() + std::log(2 * std::numbers::pi)).sum(1) / 2;
  const auto [gain, error] = folds.mean_of(gains);
  // The later half is the truer test, since no training row comes after it.
  const double later = scalar(gains.slice(0, gains.numel() / 2).mean());
  const double least = std::min(kAmpleGain, kGainForNumber * static_cast<double>(rows.z.size(1)));
  return std::min(gain, later) > least && gain > 2 * error;
}

}  // namespace

nlohmann::json log_network_settings(const TrainOptions& options) {
  return {{"batch", options.batch.value_or(kBatch)},
          {"learning_rate", options.learning_rate.value_or(kLearningRate)}};
}

std::shared_ptr<ConditionalEnergy> train_log_network(RowFit& fit, const ConditionalMethod& method,
                                                     const LogResiduals& log, Summary& summary) {
  const auto& options = fit.options();
  auto& run = fit.run;
  const LogZ exact{.method = "construction", .trusted = true, .doubt = {}};
  summary.log_z = exact;
  if (options.potential == "gaussian" || (options.steps == 0 && !log.continues && !log.own))
    return nullptr;
  const auto do_without = [&](std::string_view cause) {
    if (log.own) throw bad_input("{}. Add rows.", lower_case(cause));
    summary.best_step = 0;
    summary.log_z = exact;
    summary.notices.emplace_back(
        "no_network", fmt::format("{}, so the model is its linear context alone.", cause));
    return nullptr;
  };
  const auto& residuals = log.innovations.whitened;
  const auto& contexts = log.innovations.contexts;
  const auto count = log.folds.training.numel() + log.folds.validation.numel();
  const auto wanted = options.steps || log.continues || log.own
                          ? 0
                          : std::max(kFewestRowsForNetwork, kRowsForNumber * residuals.size(1));
  if (count < wanted ||
      std::min(log.folds.training.numel(), log.folds.validation.numel()) < kFewestValidating)
    return do_without("There are too few whole rows to train the network on");

  const auto hidden =
      options.hidden.empty() ? std::vector(kHidden.begin(), kHidden.end()) : options.hidden;
  const auto own_cells = log.own ? 2 * residuals.size(1) + 1 : 0;
  auto network = std::make_shared<ConditionalEnergy>(
      ConditionalEnergy::Shape{
          .outputs = residuals.size(1),
          .contexts = contexts.size(1) - own_cells,
          .hidden = hidden,
          .correction_hidden = log.own ? std::vector<std::int64_t>() : hidden,
          .components = std::clamp<std::int64_t>(method.base.components, 1, kComponents),
          .strata = log.own ? kOwnStrata : ConditionalEnergy::Shape().strata,
          .own_cells = own_cells,
          .own_is_alone = log.own && !options.over_base},
      run.generator);
  if (method.base.components == 0 && !log.own) {
    const auto rows =
        RowsInContext{.z = residuals, .contexts = contexts}.select(log.folds.training).on(at::kCPU);
    network->shape_residuals(method.base, rows.z, rows.contexts, run.generator);
  }
  if (log.continues) fit.start.copy_weights_to(*network);
  network->to(run.device);
  // With a user's energy, the options are for that.
  const auto chosen = log.own ? TrainOptions() : options;
  const auto batches = batches_of(log, run.device);
  ConditionalObjective objective(
      *network, method,
      {.draw = std::bind_front(batches.draw, run.ranks.each(chosen.batch.value_or(kBatch))),
       .training = batches.training,
       .validation = batches.validation});
  const auto most_steps =
      chosen.time_limit ? kMostSteps : std::clamp<std::int64_t>(count / 2, 3000, 10000);
  train_base(run, objective, *network,
             {.learning_rate = chosen.learning_rate.value_or(kLearningRate),
              .weight_decay = 0.1 * std::min(1.0, 5000 / static_cast<double>(count)),
              .schedule = chosen.steps ? Schedule(*chosen.steps, /*patience=*/0)
                                       : Schedule(most_steps, 300)},
             summary);
  if (log.own)
    train_own(run, options, method,
              {.potential = log.own, .axes = log.whitening.inverse() * log.scales}, batches,
              *network, summary);
  freeze_network(*network);
  network->seen(contexts.index_select(0, at::cat({log.folds.training, log.folds.validation})));

  const auto rows = RowsInContext{.z = residuals, .contexts = contexts}.select(
      log.folds.validation.slice(0, -kMostValidating));
  settle_correction(*network, rows, log.folds, summary, run.generator);
  if (!log.own && !gains_enough(*network, rows, log.folds))
    return do_without("The network gains too little on the validation rows");
  return network;
}

}  // namespace ergon
