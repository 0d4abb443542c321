#pragma once

#include "graphical/fit_problem.hpp"
#include "models/image_registry.hpp"
#include "models/registry.hpp"
#include "rows/table/prepared_data.hpp"
#include "training/losses.hpp"

namespace ergon {

/// `option` with the choices that a registry holds for it.
inline Option with_choices(Option option) {
  if (option.name == "objective") option.choices = loss_names();
  if (option.name == "base") option.choices = names_in(base_kinds());
  if (option.name == "preprocess") option.choices = preprocess_names();
  if (option.name == "sampler") option.choices = names_in(sampler_kinds());
  if (option.name == "estimate" && option.choices.empty()) option.choices = estimate_names();
  // A file's name will do too.
  if (option.name == "potential")
    option.help +=
        fmt::format(". A table has {}, and images {}", fmt::join(names_in(potential_kinds()), ", "),
                    fmt::join(names_in(image_potential_kinds()), ", "));
  return option;
}

}  // namespace ergon
