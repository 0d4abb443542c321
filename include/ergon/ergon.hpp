#pragma once

// IWYU pragma: begin_exports
#include "ergon/error.hpp"
#include "ergon/export.hpp"
#include "ergon/fit.hpp"
#include "ergon/image.hpp"
#include "ergon/model.hpp"
#include "ergon/potential.hpp"
#include "ergon/samplers.hpp"
#include "ergon/solve.hpp"
#include "ergon/tagger.hpp"
#include "ergon/team.hpp"
#include "ergon/train.hpp"
// IWYU pragma: end_exports
