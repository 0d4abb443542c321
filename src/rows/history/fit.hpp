#pragma once

#include "ergon/train.hpp"
#include "rows/warm_start.hpp"

namespace ergon {

/// Trains a model of each row given those before it, on rows whose options name a `time`.
TrainResult train_log(const WarmStart& start);

}  // namespace ergon
