#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphical/exact/elimination.hpp"

namespace ergon {

struct FieldMethod {
  std::string name;
  std::string reason;  ///< Empty if the user chose it.

  [[nodiscard]] std::string announcement() const {
    return "Fitting by the method " + name + ": " + reason + ".";
  }
};

/// Checks the user's choice against the graph's tree width, or chooses: "exact" up to
/// `quick_cells` in the junction tree, and "sml" past that.
FieldMethod choose_field_method(const std::optional<std::string>& wanted,
                                const graphs::Elimination& plan, double quick_cells);

/// Adam's rate for a field's tables. All of a variable's terms can push it the same way at once,
/// and the chains cannot follow a large push.
double field_learning_rate(const graphs::FactorGraph& graph);

}  // namespace ergon
