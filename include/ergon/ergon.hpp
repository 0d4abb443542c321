#pragma once

#include "ergon/error.hpp"  // IWYU pragma: export
#include "ergon/fit.hpp"    // IWYU pragma: export
#include "ergon/image.hpp"
#include "ergon/model.hpp"      // IWYU pragma: export
#include "ergon/potential.hpp"  // IWYU pragma: export
#include "ergon/solve.hpp"
#include "ergon/tagger.hpp"  // IWYU pragma: export
#include "ergon/team.hpp"
#include "ergon/train.hpp"  // IWYU pragma: export
