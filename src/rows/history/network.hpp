#pragma once

#include "rows/warm_start.hpp"
#include "training/run.hpp"

namespace ergon {

/// With so many rows for each number, a fit is hardly better on its own rows than on others.
inline constexpr std::int64_t kRowsForNumber = 50;

/// What the linear context leaves of a log.
struct LogResiduals {
  Innovations innovations;
  Tensor steps;  ///< What each value was rounded to, before the `whitening`.
  Tensor whitening;
  Tensor training;  ///< Indices of whole, healthy rows.
  Tensor validation;
  bool continues = false;  ///< From the network of the old model.
};

/// Null if the rows are too few, or if it gains too little over the linear context. Sets the run's
/// figures and log Z in `summary`.
std::shared_ptr<ConditionalEnergy> train_log_network(TrainingRun& run, const WarmStart& start,
                                                     const LogResiduals& log, Summary& summary);

/// As a model file records them.
nlohmann::json log_network_settings(const TrainOptions& options);

/// With an error that allows for neighbours being alike.
Estimate mean_over_time(const Tensor& values);

}  // namespace ergon
