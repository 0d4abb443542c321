#pragma once

#include <algorithm>
#include <string>

#include "export/graph/graph.hpp"

namespace ergon::traced {

/// What an argument is. Each emitter knows how its language passes each.
enum class Role : std::uint8_t {
  row,       ///< Or an image.
  item,      ///< One of any number for each row, such as a candidate target.
  share,     ///< An item that is between 0 and 1, and the same for all rows.
  uniforms,  ///< From 0 up to 1.
  state,     ///< The result is the next one.
};

struct Argument {
  Role role = Role::row;
  std::string name;
  View value;

  [[nodiscard]] bool is_item() const { return role == Role::item || role == Role::share; }
};

/// What a model says about a method.
struct Signature {
  std::string name;
  std::string comment = {};
  std::string result = "values";  ///< What C calls it, if it is a list.
  bool is_truth = false;
  bool is_float32 = false;       ///< For TorchScript, where no argument sets the type.
  bool ignores_targets = false;  ///< If so, TorchScript also takes the inputs alone.
  std::string refusal = {};      ///< Why this model cannot have it, if so. It then has no `value`.
};

/// A pure function of one row. With items, the result gains a last axis for them.
struct Method : Signature {
  std::vector<Argument> arguments = {};
  View value = {};

  [[nodiscard]] const Argument* find(Role role) const {
    const auto found = std::ranges::find(arguments, role, &Argument::role);
    return found == arguments.end() ? nullptr : &*found;
  }
  [[nodiscard]] const Argument* item() const {
    return find(find(Role::item) != nullptr ? Role::item : Role::share);
  }
};

/// One of the first values of a state, which tell of the latest row.
struct Reading {
  std::string field;   ///< Its name in C.
  std::string method;  ///< The one that gives it for each row of a log, if any does.
};

/// All that an emitter knows of a model.
struct Program {
  Graph graph = {};
  std::vector<Method> methods = {};
  std::string note = {};  ///< On what a row is, for a header's readers.

  // Users' text. An image has none.
  std::vector<std::string> columns = {};
  std::vector<std::vector<std::string>> levels = {};
  std::vector<std::string> dates = {};

  Sizes targets = {};
  /// For each column, how many levels are valid, or 0 if any value is.
  Sizes closed_levels = {};
  /// Whole numbers that a caller needs, such as an image's height.
  std::vector<std::pair<std::string, std::int64_t>> sizes = {};
  bool borrows_work = false;  ///< From C's caller, even where the stack would do.

  [[nodiscard]] std::vector<std::string> target_names() const {
    std::vector<std::string> names;
    for (const auto place : targets) names.push_back(columns[place]);
    return names;
  }

  // For a log, whose one method takes a state.
  std::vector<double> start = {};
  std::vector<Reading> readings = {};
  static constexpr std::string_view kAlarm = "anomaly";  ///< The reading that a step returns.
};

}  // namespace ergon::traced
