#pragma once

#include "archive/stored_model.hpp"
#include "export/tracer.hpp"

namespace ergon {

/// A model's methods, for one route. Throws if they need what that lacks.
traced::Program program_of(const StoredModel& model, traced::Route route,
                           const traced::Sizes& image_size = {});

}  // namespace ergon
