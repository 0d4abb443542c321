#pragma once

#include "python/binding/calls.hpp"
#include "services/jobs.hpp"

namespace ergon::python {

/// Any stored model, as Python holds it.
struct Handle {
  AnyModel model;
  std::optional<int> threads = std::nullopt;

  [[nodiscard]] const Model& rows() const { return as_row_model(model); }
  [[nodiscard]] const ImagePrior& prior() const {
    if (const auto* found = std::get_if<ImagePrior>(&model)) return *found;
    throw bad_input("{}, and not a prior over images.", what_it_is(model));
  }
  [[nodiscard]] const Tagger& tagger() const {
    if (const auto* found = std::get_if<Tagger>(&model)) return *found;
    throw bad_input("{}, and not a chain CRF.", what_it_is(model));
  }
};

}  // namespace ergon::python
