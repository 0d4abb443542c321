#pragma once

#include "training/progress_reporter.hpp"
#include "training/trainer.hpp"

namespace ergon {

/// Runs the trainer for a fit, which keeps no checkpoint. `after_step` is told each step's number.
inline void descend(Objective& objective, TrainerSettings settings, ProgressReporter& reporter,
                    Summary& summary, Generator& generator,
                    const std::function<void(std::int64_t)>& after_step = nullptr) {
  settings.ranks = reporter.ranks();
  auto own_generator = settings.ranks.own_generator(generator);
  Trainer trainer(objective, settings, own_generator);
  while (!trainer.is_done()) {
    const auto made = trainer.advance();
    if (after_step) after_step(made.done);
    Progress progress{.stage = "fitting", .done = made.done, .total = made.total};
    if (!settings.keeps_last) progress.validation_log_likelihood = made.validation_log_likelihood;
    if (!reporter.should_continue(progress)) break;
  }
  trainer.finish(summary);
}

}  // namespace ergon
