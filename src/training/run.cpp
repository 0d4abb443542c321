#include "training/run.hpp"

#include <ATen/Parallel.h>

#include "archive/summary_json.hpp"
#include "core/cores.hpp"

namespace ergon {

nlohmann::json TrainingMethod::settings() const {
  return {{"objective", loss.name},
          {"noise", loss.adds_noise ? nlohmann::json(loss_settings.noise) : nlohmann::json()},
          {"batch", loss_settings.batch},
          {"learning_rate", learning_rate},
          {"sampler", sampler},
          {"chain_steps", sampler_settings.steps},
          {"step_size", or_null(sampler_settings.step_size)}};
}

TrainingRun::TrainingRun(const TrainOptions& options)
    : deadline(options.time_limit ? Deadline(options.time_limit->count()) : Deadline()),
      ranks(options.team),
      device(find_device(options.device, local_rank().value_or(ranks.rank()))),
      generator(seeded_generator(options.seed)),
      reporter(options.progress, options.team),
      checkpoint(options, reporter),
      settings{
          {"steps", or_null(options.steps)},  {"time_limit", nullptr}, {"seed", options.seed},
          {"threads", at::get_num_threads()}, {"ranks", ranks.size()}, {"device", device.str()}} {
  check_options(options);
  deadline.is_stopped = [this] { return reporter.poll(); };
  if (options.time_limit) settings["time_limit"] = options.time_limit->count();
}

Generator& TrainingRun::local_generator() {
  if (!local_generator_.defined()) local_generator_ = ranks.own_generator(generator, device);
  return local_generator_;
}

Tensor TrainingRun::train(Examples& examples, const TrainingMethod& method, Sampler& sampler,
                          const Tensor& chains, TrainerSettings plan, Summary& summary) {
  auto shared = method.loss_settings;
  shared.batch = ranks.each(shared.batch);
  objective_ = std::make_unique<PotentialObjective>(examples, method.loss, shared, sampler,
                                                    chains.to(device));
  plan.learning_rate = method.learning_rate;
  return train(*objective_, plan, summary);
}

Tensor TrainingRun::train(Objective& objective, TrainerSettings plan, Summary& summary) {
  plan.deadline = deadline;
  plan.ranks = ranks;
  trainer_ = std::make_unique<Trainer>(objective, plan, local_generator());
  return trainer_->run(summary, {&reporter, &checkpoint});
}

}  // namespace ergon
