#include "table/log_network.hpp"

#include <numbers>

#include "core/options.hpp"
#include "table/context_training.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRowsForNetwork = 600;
constexpr std::int64_t kFewestValidating = 10;
constexpr std::int64_t kMostValidating = 5000;
constexpr std::array<std::int64_t, 2> kHidden{64, 64};
constexpr std::int64_t kBatch = 128;
constexpr double kLearningRate = 6e-3;
// In nats a row. The network is not cross-fitted, so a small gain is not worth its false alarms.
constexpr double kGainForNumber = 0.05;
constexpr double kAmpleGain = 0.4;
constexpr double kLargestLogZError = 0.05;

ConditionalObjective::Data training_data(const LogResiduals& log, at::Device device) {
  const auto place = [&](const Tensor& values) { return values.to(at::kFloat).to(device); };
  const RowsInContext all{.z = place(log.innovations.whitened),
                          .contexts = place(log.innovations.contexts),
                          .offsets = place(log.innovations.offsets)};
  return {.training = all.select(log.training.to(device)),
          .validation = all.select(log.validation.to(device)),
          .dither = [steps = place(log.steps.index_select(0, log.training)),
                     whitening = place(log.whitening)](const Tensor& rows, Generator& generator) {
            const auto own = steps.index_select(0, rows);
            return (own * (at::rand(own.sizes(), generator, own.options()) - 0.5)).mm(whitening);
          }};
}

/// Of the rows' mean log Z. If that is large, the correction is dropped, and the base is exact.
double settle_log_z_error(ConditionalEnergy& network, const Tensor& contexts,
                          Generator& generator) {
  const auto [bias, error] =
      mean_over_time(network.log_z_errors(contexts.slice(0, -256), 256, generator));
  if (std::abs(bias) <= kLargestLogZError) return std::hypot(bias, error);
  network.correction_form().readout.zero_();
  return 0;
}

bool gains_enough(const ConditionalEnergy& network, const Tensor& u, const Tensor& contexts) {
  const auto gains = evaluate_in_blocks(network, u, contexts).log_density +
                     (u.square() + std::log(2 * std::numbers::pi)).sum(1) / 2;
  const auto [gain, error] = mean_over_time(gains);
  // The later half is the truer test, since no training row comes after it.
  const double later = scalar(gains.slice(0, gains.numel() / 2).mean());
  const double least = std::min(kAmpleGain, kGainForNumber * static_cast<double>(u.size(1)));
  return std::min(gain, later) > least && gain > 2 * error;
}

}  // namespace

Estimate mean_over_time(const Tensor& values) {
  auto parts = values.tensor_split(std::clamp<std::int64_t>(values.numel(), 1, 20));
  for (auto& part : parts) part = part.mean();
  return {.value = scalar(values.mean()),
          .error = parts.size() > 1 ? scalar(at::stack(parts).std()) / std::sqrt(parts.size()) : 0};
}

nlohmann::json log_network_settings(const TrainOptions& options) {
  return {{"batch", options.batch.value_or(kBatch)},
          {"learning_rate", options.learning_rate.value_or(kLearningRate)}};
}

std::shared_ptr<ConditionalEnergy> train_log_network(TrainingRun& run, const WarmStart& start,
                                                     const LogResiduals& log, Summary& summary) {
  const auto& options = start.options;
  summary.log_z = {.method = "construction", .trusted = true, .doubt = {}};
  if (options.potential == "gaussian" || (options.steps == 0 && !log.continues)) return nullptr;
  const auto do_without = [&](std::string_view cause) {
    summary.best_step = 0;
    summary.notices.push_back(fmt::format("{}, so the model is its linear context alone.", cause));
    return nullptr;
  };
  const auto& residuals = log.innovations.whitened;
  const auto& contexts = log.innovations.contexts;
  const auto count = log.training.numel() + log.validation.numel();
  const auto wanted = options.steps || log.continues
                          ? 0
                          : std::max(kFewestRowsForNetwork, kRowsForNumber * residuals.size(1));
  if (count < wanted || std::min(log.training.numel(), log.validation.numel()) < kFewestValidating)
    return do_without("There are too few whole rows to train the network on");

  auto network = std::make_shared<ConditionalEnergy>(
      ConditionalEnergy::Shape{.outputs = residuals.size(1),
                               .contexts = contexts.size(1),
                               .hidden = options.hidden.empty()
                                             ? std::vector(kHidden.begin(), kHidden.end())
                                             : options.hidden},
      run.generator);
  if (log.continues) start.copy_weights_to(*network);
  network->to(run.device);
  ConditionalObjective objective(*network, training_data(log, run.device),
                                 run.ranks.each(options.batch.value_or(kBatch)));
  const auto most_steps =
      options.time_limit ? kMostSteps : std::clamp<std::int64_t>(count / 2, 3000, 10000);
  run.train(objective,
            {.learning_rate = options.learning_rate.value_or(kLearningRate),
             .weight_decay = 0.1 * std::min(1.0, 5000 / static_cast<double>(count)),
             .schedule = options.steps ? Schedule(*options.steps, /*patience=*/0)
                                       : Schedule(most_steps, 300)},
            summary);
  network->to(at::kCPU);
  for (const auto& [name, tensor] : tensors_of(*network))
    tensor.set_requires_grad(false).set_data(tensor.to(at::kDouble));
  network->seen(contexts.index_select(0, at::cat({log.training, log.validation})));

  const auto rows = log.validation.slice(0, -kMostValidating);
  const double error = settle_log_z_error(*network, contexts.index_select(0, rows), run.generator);
  if (!gains_enough(*network, residuals.index_select(0, rows), contexts.index_select(0, rows)))
    return do_without("The network gains too little on the validation rows");
  summary.log_z = {
      .error = error, .method = "importance sampling for each row", .trusted = true, .doubt = {}};
  return network;
}

}  // namespace ergon
