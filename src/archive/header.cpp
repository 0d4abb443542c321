#include <c10/util/hash.h>

#include <regex>

#include "archive/row_model.hpp"
#include "archive/source_text.hpp"
#include "ergon/export.hpp"

namespace ergon {
namespace {

constexpr std::string_view kFrame =
#include "frame.txt.inc"
    ;
constexpr std::string_view kCFrame =
#include "c_frame.txt.inc"
    ;
constexpr std::string_view kCommon =
#include "common.txt.inc"
    ;
constexpr std::string_view kNeighbours =
#include "neighbours.txt.inc"
    ;
constexpr std::string_view kRows =
#include "rows.txt.inc"
    ;

/// One of a header's public functions, which both languages have.
struct Function {
  Function(std::string_view summary, std::string_view type, std::string_view title,
           std::string_view list, std::string code)
      : comment(summary), result(type), name(title), parameters(list), body(std::move(code)) {}
  std::string_view comment;
  std::string_view result;
  std::string_view name;
  std::string_view parameters;  ///< With {} for the prefix of public names.
  std::string body;             ///< Empty if the model cannot have it.
};

constexpr std::string_view kRow = "const double* row";
constexpr std::string_view kAnomaly =
    "-log10 of the share of normal rows that look at least as strange: 2 is one in a hundred.";
constexpr std::string_view kPValue =
    "The share of reference rows that were at least as unlikely, counting this row as one.";

std::vector<Function> predictor_functions() {
  return {
      {"Writes each target's mean, or its likeliest level's index.", "void", "predict",
       "const double* row, double* estimates", "$forecast(row, estimates, 0, 0, 0, 0);"},
      {"Writes `count` values for each target in turn, which have these shares of the probability "
       "at\n/// or below them. They are NaN for a category.",
       "void", "quantiles", "const double* row, const double* shares, int count, double* values",
       "$forecast(row, 0, 0, shares, count, values);"},
      {"Writes the probability of each level of each categorical target, in order.", "void",
       "probabilities", "const double* row, double* values", "$forecast(row, 0, values, 0, 0, 0);"},
      {"1 if the inputs are unlike those of training, and else 0.", "int", "outside", kRow,
       "return $outside(row);"},
      {"How many targets there are.", "int", "target_count", "void", "return $target_count;"},
      {"Where a target is in a row.", "int", "target_column", "int target",
       "return $target_columns[target];"},
      {"The log-density of the row's targets given its inputs, in nats.", "double", "log_prob",
       kRow, "return -$energy(row);"},
      {"The negative of that.", "double", "energy", kRow, "return $energy(row);"},
      {kAnomaly, "double", "anomaly", kRow, "return $anomaly(row);"},
      {kPValue, "double", "p_value", kRow,
       "return $has_target(row) ? $share_as_high($energy(row)) : 1;"}};
}

std::string_view note_on_rows(const RowModel& model) {
  if (model.has_clock) return "// The first column is the time, and NaN is a missing cell.";
  if (model.is_predictor)
    return "// NaN is a missing cell. A prediction does not read the targets' own cells.";
  return "// A row with NaN in a column that varies gives NaN. So does any other category, unless\n"
         "// `ergon train` made the model.";
}

std::vector<Function> functions_of(const RowModel& model) {
  if (model.is_predictor) return predictor_functions();
  if (model.has_clock)
    return {{"Begins a machine's log. Keep a state for each machine.", "void", "start",
             "{}state* memory", "$start(memory);"},
            {"Gives the next row's anomaly score, where 2 is one normal row in a hundred. The "
             "state then\n/// has the row's `log_density` and `p_value` too.",
             "double", "step", "{}state* memory, const double* row", "return $step(memory, row);"},
            {"A state's size in doubles, for a caller in another language.", "int", "state_size",
             "void", "return (int)(sizeof($state) / sizeof(double));"}};
  const auto& log_z = model.summary.log_z;
  return {{kAnomaly, "double", "anomaly", kRow, "return $anomaly(row);"},
          {"-log p(row), up to a constant.", "double", "energy", kRow, "return $evaluate(row, 0);"},
          {log_z.trusted ? "The normalised log-density, in nats."
                         : "There is no log_prob: this model's log Z cannot be trusted.",
           "double", "log_prob", kRow,
           log_z.trusted
               ? fmt::format("return -$evaluate(row, 0) - (double){};", source::number(log_z.value))
               : ""},
          {"Writes the log-density's slope in each column to `gradient`, or NaN for a category.",
           "void", "score", "const double* row, double* gradient", "$score(row, gradient);"},
          {kPValue, "double", "p_value", kRow, "return $share_as_high($evaluate(row, 0));"}};
}

std::string neighbours_code(const Neighbours& neighbours) {
  std::string code = source::constant("near_softening", Neighbours::kSoftening) +
                     source::constant("near_furthest", Neighbours::kFurthest) +
                     source::constant("energy_discount", Neighbours::kEnergyDiscount);
  for (const auto& item : neighbours.named_buffers()) {
    if (item.key() == "nearest") {
      code += source::count("near_nearest", item.value().item<std::int64_t>());
    } else if (item.key() != "scatter") {
      code += source::array("near_" + item.key(), item.value());
    }
  }
  return code.append("\n").append(kNeighbours).append("\n");
}

/// It holds no text of the user's.
std::string computation(const RowModel& model) {
  std::vector<std::int64_t> counts;
  std::ranges::transform(model.levels, std::back_inserter(counts),
                         [](const auto& levels) { return std::ssize(levels); });
  const auto tail = fit_tail(model.held_out_energies);
  auto code = source::count("column_count", std::ssize(counts)) +
              source::count("tail_knots", tail.size(1)) +
              source::array("level_counts", at::tensor(counts)) +
              source::array("reference_energies", model.held_out_energies);
  code.append("\n").append(kCommon).append("\n").append(model.header_code()).append("\n");
  if (model.has_clock || model.is_predictor) return code;
  if (model.neighbours) code += neighbours_code(*model.neighbours);
  return code.append(source::array("energy_tail", tail)).append("\n").append(kRows);
}

/// Writes the parts of a header.
class Writer {
 public:
  Writer(const RowModel& model, std::string_view name_space)
      : model_(&model), namespace_(name_space), computation_(computation(model)) {
    source::require_namespace(name_space);
    guard_ = c10::sha1(fmt::format("{} {}", name_space, computation_)).str();
    for (const auto& levels : model.levels) {
      categories_.insert(categories_.end(), levels.begin(), levels.end());
      starts_.push_back(categories_.size());
    }
  }

  [[nodiscard]] std::string part(bool is_c, std::string_view needs = {}) const {
    const auto prefix = is_c ? std::regex_replace(namespace_, std::regex("::"), "_") + "_" : "";
    return fmt::format(fmt::runtime(is_c ? kCFrame : kFrame), fmt::arg("needs", needs),
                       fmt::arg("rows", note_on_rows(*model_)), fmt::arg("guard", guard_),
                       fmt::arg("namespace", namespace_), fmt::arg("prefix", prefix),
                       fmt::arg("computation", is_c ? "" : with_names(computation_)),
                       fmt::arg("column_count", model_->columns.size()),
                       fmt::arg("columns", names(model_->columns, is_c)),
                       fmt::arg("category_count", categories_.size()),
                       fmt::arg("categories", names(categories_, is_c)),
                       fmt::arg("first_categories", fmt::join(starts_, ", ")),
                       fmt::arg("functions", with_names(functions(is_c, prefix))));
  }

 private:
  /// C has no namespaces, so each model's own names get a prefix.
  [[nodiscard]] std::string with_names(std::string_view code) const {
    std::string named;
    for (const char c : code) c == '$' ? named += "ergon_" + guard_.substr(0, 8) + "_" : named += c;
    return named;
  }

  static std::string names(const std::vector<std::string>& list, bool is_c) {
    std::string items;
    for (const auto& name : list)
      items +=
          is_c ? fmt::format("\n    {},", source::text(name))
               : fmt::format("\n    std::string_view({}, {}),", source::text(name), name.size());
    return items;
  }

  [[nodiscard]] std::string functions(bool is_c, std::string_view prefix) const {
    auto text = model_->has_clock ? fmt::format("\ntypedef $state {}state;\n", prefix) : "";
    for (const auto& [comment, result, name, parameters, body] : functions_of(*model_)) {
      text += fmt::format("\n/// {}\n", comment);
      if (!body.empty() || !is_c)
        text += fmt::format("{} {} {}{}({}) {}\n", is_c ? "ERGON_API" : "inline", result, prefix,
                            name, fmt::format(fmt::runtime(parameters), prefix),
                            body.empty() ? "= delete;" : "{ " + body + " }");
    }
    return text;
  }

  const RowModel* model_;
  std::string namespace_;
  std::string computation_;
  std::string guard_;
  std::vector<std::string> categories_;
  std::vector<std::size_t> starts_{0};
};

}  // namespace

std::string to_header(const Model& model, std::string_view name_space) {
  return Writer(model.stored(), name_space)
      .part(/*is_c=*/false, "It needs C++17 and the standard library alone.");
}

std::string to_c_header(const Model& model, std::string_view name_space) {
  const Writer writer(model.stored(), name_space);
  return writer.part(/*is_c=*/false, "It needs C99 or C++, and libm.") + "\n" +
         writer.part(/*is_c=*/true);
}

}  // namespace ergon
