// What a header has round its functions: the runtime, and the names that a program uses.

#include "export/c/header.hpp"

#include <fmt/ranges.h>

#include "core/text/names.hpp"
#include "export/c/functions.hpp"
#include "export/c/source_text.hpp"

namespace ergon::traced {
namespace {

constexpr std::string_view kPortability =
#include "portability.h.inc"
    ;
constexpr std::string_view kOperators =
#include "operators.h.inc"
    ;

constexpr std::string_view kHeader = R"(// A model, written by `ergon export`. It needs {needs}.
// Its functions allocate nothing and keep no state of their own, so any thread may call them.
// They are listed at the end of this file, each with the memory that it works in.
//
// {note}

#ifndef ERGON_MODEL_{guard}
#define ERGON_MODEL_{guard}

{portability}
{computation}
#ifdef ERGON_CPP17
extern "C++" {{

#include <array>
#include <cstddef>
#include <string_view>

namespace {namespace} {{
{names}
}}  // namespace {namespace}

}}
#endif
#endif
)";

constexpr std::string_view kCPart = R"(
#ifndef ERGON_MODEL_C_{guard}
#define ERGON_MODEL_C_{guard}

// To call these from another language, build a library:
//   cc -O2 -shared -fPIC -DERGON_API= -x c model.h -o model.so -lm
#ifndef ERGON_API
#define ERGON_API ERGON_MAY_BE_UNUSED static inline
#endif
{names}
#endif
)";

constexpr std::string_view kCppColumns = R"(
inline constexpr std::array<std::string_view, column_count> columns{{{columns}}};

/// {comment}
inline constexpr std::array<std::size_t, column_count + 1> first_category{{{starts}}};
inline constexpr std::array<std::string_view, {count}> categories{{{categories}}};
)";

constexpr std::string_view kCColumns = R"(
ERGON_MAY_BE_UNUSED static const char* const {prefix}columns[] = {{{columns}}};

/// {comment}
ERGON_TABLE int {prefix}first_category[] = {{{starts}}};
ERGON_MAY_BE_UNUSED static const char* const {prefix}categories[] = {{{categories} ""}};
)";

constexpr std::string_view kState = R"(
// It holds nothing but doubles, and may be copied or saved.
typedef struct {{
  double {};  // Of the latest row.
  double memory[{}];
}} ergon_state;
)";

/// Writes the public names of one language.
class Names {
 public:
  /// `own` stands for `ergon_` in the names of the computation.
  Names(const Program& program, std::string prefix, std::string own, const Functions& functions)
      : program_(&program),
        work_(functions.work()),
        prefix_(std::move(prefix)),
        own_(std::move(own)) {
    if (!program.columns.empty()) {
      size("column_count", std::ssize(program.columns));
      columns();
    }
    for (const auto& [name, value] : program.sizes) size(name, value);
    std::int64_t borrowed = 0;
    for (const auto& [name, work] : work_)
      borrowed = std::max(borrowed, work.is_borrowed ? work.size : 0);
    if (borrowed > 0) size("work_size", borrowed);
    if (!program.targets.empty()) targets();
    for (const auto& method : program.methods) {
      if (const auto* const uniforms = method.find(Role::uniforms))
        size("uniform_count", uniforms->value.count());
      method.find(Role::state) != nullptr ? stateful(method) : pure(method);
    }
  }

  std::string code;

 private:
  [[nodiscard]] bool is_c() const { return !prefix_.empty(); }

  void size(std::string_view name, std::int64_t value) {
    code += is_c() ? fmt::format("\nenum {{ {}{} = {} }};\n", prefix_, name, value)
                   : fmt::format("\ninline constexpr std::size_t {} = {};\n", name, value);
  }

  void function(std::string_view comment, std::string_view type, std::string_view name,
                std::string_view parameters, std::string_view body) {
    code += fmt::format("\n/// {}\n{} {} {}{}({}) {{\n  {}\n}}\n", comment,
                        is_c() ? "ERGON_API" : "inline", type, prefix_, name, parameters, body);
  }

  [[nodiscard]] std::string listed(const std::vector<std::string>& names) const {
    std::string items;
    for (const auto& name : names) {
      items +=
          is_c() ? fmt::format("\n    {},", source::text(name))
                 : fmt::format("\n    std::string_view({}, {}),", source::text(name), name.size());
    }
    return items;
  }

  void columns() {
    std::vector<std::string> categories;
    std::vector<std::size_t> starts{0};
    for (const auto& levels : program_->levels) {
      categories.insert(categories.end(), levels.begin(), levels.end());
      starts.push_back(categories.size());
    }
    code += fmt::format(
        fmt::runtime(is_c() ? kCColumns : kCppColumns), fmt::arg("prefix", prefix_),
        fmt::arg(
            "comment",
            "Column j's categories run from `first_category[j]` up to `first_category[j + 1]`."),
        fmt::arg("columns", listed(program_->columns)), fmt::arg("count", categories.size()),
        fmt::arg("categories", listed(categories)), fmt::arg("starts", fmt::join(starts, ", ")));
  }

  void targets() {
    function("How many targets there are.", "int", "target_count", "void",
             fmt::format("return {};", program_->targets.size()));
    function("Where a target is in a row.", "int", "target_column", "int target",
             fmt::format("const int places[] = {{{}}};\n  return places[target];",
                         fmt::join(program_->targets, ", ")));
  }

  [[nodiscard]] std::string comment_on(const Method& method) {
    const auto [size, is_borrowed] = work_[method.name];
    return method.comment + (is_borrowed ? "\n/// It works in `work_size` doubles of yours."
                                         : fmt::format("\n/// It takes {} kB of stack.",
                                                       1 + size * sizeof(double) / 1000));
  }

  void stateful(const Method& method) {
    const auto count = program_->start.size();
    code += fmt::format("\ntypedef {}state {}state;\n", own_, prefix_);
    const auto state = prefix_ + "state* memory";
    function("Begins a machine's log. Keep a state for each machine.", "void", "start", state,
             fmt::format("ERGON_COPY(memory, {}first_state, sizeof *memory);", own_));
    const bool borrows = work_[method.name].is_borrowed;
    function(comment_on(method), "double", method.name,
             state + ", const double* row" + (borrows ? ", double* work" : ""),
             fmt::format(
                 "double before[{0}], after[{0}];\n  ERGON_COPY(before, memory, sizeof before);\n"
                 "  {1}method_{2}(before, row, {4}after);\n"
                 "  ERGON_COPY(memory, after, sizeof after);\n  return memory->{3};",
                 count, own_, method.name, Program::kAlarm, borrows ? "work, " : ""));
    function("A state's size in doubles, for a caller in another language.", "int", "state_size",
             "void", fmt::format("return {};", count));
  }

  void pure(const Method& method) {
    std::vector<std::string> parameters;
    std::string arguments;
    const auto add = [&](std::string_view type, std::string_view name) {
      parameters.push_back(fmt::format("{} {}", type, name));
      arguments += fmt::format("{}, ", name);
    };
    for (const auto& argument : method.arguments) add("const double*", argument.name);
    if (method.item() != nullptr) add("int", "count");
    if (work_[method.name].is_borrowed) add("double*", "work");
    const bool is_number = method.value.sizes.empty() && method.item() == nullptr;
    if (!is_number) parameters.push_back("double* " + method.result);
    const auto list = fmt::to_string(fmt::join(parameters, ", "));
    const auto call = fmt::format("{}method_{}({}", own_, method.name, arguments);
    if (!method.refusal.empty()) {
      code += fmt::format("\n/// There is no {}: {}\n", method.name, method.refusal);
      if (!is_c()) code += fmt::format("double {}({}) = delete;\n", method.name, list);
    } else if (is_number) {
      function(comment_on(method), method.is_truth ? "int" : "double", method.name, list,
               fmt::format("double result;\n  {}&result);\n  return result{};", call,
                           method.is_truth ? " != 0" : ""));
    } else {
      function(comment_on(method), "void", method.name, list, call + method.result + ");");
    }
  }

  const Program* program_;
  std::map<std::string, Functions::Work> work_;
  std::string prefix_;  // None in C++, which has a namespace.
  std::string own_;
};

std::string state_of(const Program& program) {
  if (program.start.empty()) return {};
  std::vector<std::string> fields;
  fields.reserve(program.readings.size());
  for (const auto& reading : program.readings) fields.push_back(reading.field);
  return fmt::format(kState, fmt::join(fields, ", "), program.start.size() - fields.size());
}

}  // namespace

std::string header_of(const Program& program, std::string_view name_space, Language language) {
  source::require_namespace(name_space);
  const Functions functions(program);
  auto computation = std::string(kOperators) + "\n" + functions.code() + state_of(program);
  replace_all(computation, "#include \"portability.h\"\n\n", "");
  // C has no namespaces, so each model's own names get a prefix.
  const auto guard =
      fmt::format("{:016x}", std::hash<std::string>()(std::string(name_space) + computation));
  const auto own = fmt::format("ergon_{}_", guard.substr(0, 8));
  replace_all(computation, "ergon_", own);

  auto text = fmt::format(
      kHeader,
      fmt::arg("needs", language == Language::c ? "C99 or C++, and libm"
                                                : "C++17 and the standard library alone"),
      fmt::arg("note", program.note), fmt::arg("guard", guard),
      fmt::arg("portability", kPortability), fmt::arg("computation", computation),
      fmt::arg("namespace", name_space),
      fmt::arg("names", Names(program, "", own, functions).code));
  if (language == Language::cpp) return text;
  auto prefix = std::string(name_space) + "_";
  replace_all(prefix, "::", "_");
  return text + fmt::format(kCPart, fmt::arg("guard", guard),
                            fmt::arg("names", Names(program, prefix, own, functions).code));
}

}  // namespace ergon::traced
