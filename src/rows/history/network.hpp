#pragma once

#include "rows/conditional_training.hpp"
#include "rows/fit.hpp"

namespace ergon {

/// With so many rows for each number, a fit is hardly better on its own rows than on others.
inline constexpr std::int64_t kRowsForNumber = 50;

/// What the linear context leaves of a log.
struct LogResiduals {
  Innovations innovations;
  Tensor steps;  ///< What each value was rounded to, before the `whitening`.
  Tensor whitening;
  Folds folds;                               ///< Of the whole, healthy rows.
  bool continues = false;                    ///< From the network of the old model.
  std::shared_ptr<Potential> own = nullptr;  ///< A user's energy. Its cells end each context.
  Tensor scales = {};                        ///< Of the numbers, which then have no warp.
};

/// Null if the rows are too few, or if it gains too little over the linear context. Sets the run's
/// figures and log Z in `summary`.
std::shared_ptr<ConditionalEnergy> train_log_network(RowFit& fit, const ConditionalMethod& method,
                                                     const LogResiduals& log, Summary& summary);

/// As a model file records them.
nlohmann::json log_network_settings(const TrainOptions& options);

}  // namespace ergon
