// The graph's operators in C. All of a method's values are in the array `w`.

#include "export/c/functions.hpp"

#include <fmt/format.h>

#include <array>
#include <functional>
#include <utility>

#include "export/c/buffers.hpp"
#include "export/c/source_text.hpp"

namespace ergon::traced {
namespace {

const std::map<Op, std::string_view>& expressions() {
  static const std::map<Op, std::string_view> table{
      {Op::copy, "{0}"},
      {Op::abs, "fabs({0})"},
      {Op::floor, "floor({0})"},
      {Op::round, "nearbyint({0})"},
      {Op::sqrt, "sqrt({0})"},
      {Op::exp, "exp({0})"},
      {Op::log, "log({0})"},
      {Op::sin, "sin({0})"},
      {Op::tanh, "tanh({0})"},
      {Op::atan, "atan({0})"},
      {Op::erf, "erf({0})"},
      {Op::sigmoid, "1 / (1 + exp(0 - {0}))"},
      {Op::add, "{0} + {1}"},
      {Op::subtract, "{0} - {1}"},
      {Op::multiply, "{0} * {1}"},
      {Op::divide, "{0} / {1}"},
      {Op::power, "pow({0}, {1})"},
      {Op::fmod, "fmod({0}, {1})"},
      {Op::maximum, "ergon_larger({0}, {1})"},
      {Op::minimum, "ergon_smaller({0}, {1})"},
      {Op::less, "{0} < {1}"},
      {Op::less_equal, "{0} <= {1}"},
      {Op::equal, "{0} == {1}"},
      {Op::where, "{0} != 0 ? {1} : {2}"},
      // The first is what has been reduced so far.
      {Op::sum, "{0} + {1}"},
      {Op::running_sum, "{0} + {1}"},
      {Op::largest, "ergon_larger({0}, {1})"},
  };
  return table;
}

std::string expression(Op op, std::vector<std::string> inputs) {
  inputs.resize(3);
  return fmt::format(fmt::runtime(expressions().at(op)), inputs[0], inputs[1], inputs[2]);
}

constexpr std::int64_t kLargestStack =
    250000;  // In doubles: a quarter of what Linux gives a thread.
constexpr std::int64_t kVector = 8;
constexpr std::int64_t kMostUnrolled = 16;  // As ERGON_UNROLLED says.

/// 0 for a loop that is too short to gain.
std::int64_t in_whole_lanes(std::int64_t count) {
  return count < 3 * kVector ? 0 : count - count % kVector;
}

/// The constants that the functions read, each written once.
class Tables {
 public:
  explicit Tables(const Graph& graph) : graph_(&graph) {}

  std::string of(int node) {
    auto name = fmt::format("ergon_c{}", node);
    if (written_.insert(node).second) code += source::array("double", name, (*graph_)[node].values);
    return name;
  }

  /// A matrix as the runtime's product reads it. It gives the weights' name and type.
  std::pair<std::string, std::string> panels_of(const View& matrix) {
    if (panels_.contains(matrix)) return panels_[matrix];
    const auto values = graph_->values_of(matrix);
    const auto [height, width] = std::pair(matrix.sizes[0], matrix.sizes[1]);
    std::array<std::vector<double>, 2> halves;
    std::vector<double> spans;
    for (std::int64_t left = 0; left < width; left += Buffers::kPanel) {
      const auto row = [&, width = width](std::int64_t i) {
        return std::span(values).subspan(i * width + left, std::min(Buffers::kPanel, width - left));
      };
      const auto is_zero = [&](std::int64_t i) {
        return std::ranges::all_of(row(i), [](double value) { return value == 0; });
      };
      auto [first, end] = std::pair<std::int64_t, std::int64_t>(0, height);
      // One row stays, so that a NaN in every input still gives NaN.
      while (end > 1 && is_zero(end - 1)) --end;
      while (first + 1 < end && is_zero(first)) ++first;
      spans.insert(spans.end(), {static_cast<double>(first), static_cast<double>(end - first)});
      for (auto i = first; i < end; ++i) {
        for (std::int64_t k = 0; k < Buffers::kPanel; ++k)
          halves.at(k / Buffers::kLanes).push_back(k < std::ssize(row(i)) ? row(i)[k] : 0);
      }
    }
    const auto name = fmt::format("ergon_p{}", panels_.size());
    const auto* const type = std::ranges::all_of(halves[1], source::is_narrow) ? "float" : "double";
    code += source::array("double", name + "_lefts", halves[0]) +
            source::array(type, name + "_rights", halves[1]) +
            source::array("int", name + "_spans", spans);
    return panels_[matrix] = {name, type};
  }

  std::string code;

 private:
  const Graph* graph_;
  std::set<int> written_;
  std::map<View, std::pair<std::string, std::string>> panels_;
};

class Writer {
 public:
  Writer(const Program& program, const Method& method, Tables& tables)
      : graph_(&program.graph), tables_(&tables), buffers_(program.graph, method.value) {
    std::string parameters;
    std::string names;
    for (const auto& argument : method.arguments) {
      parameters += fmt::format("const double* {}, ", argument.name);
      names += argument.name + ", ";
      line("(void){};", argument.name);
    }
    const auto* const item = method.item();
    if (item != nullptr) {
      parameters += "int count, ";
      names += "count, ";
    }
    work_ = {.size = buffers_.size(),
             .is_borrowed = program.borrows_work || buffers_.size() > kLargestStack};
    work_.is_borrowed ? void(parameters += "double* w, ")
                      : line("double w[{}] ERGON_ALIGNED;", buffers_.size());
    if (work_.is_borrowed) names += "w, ";
    line("(void)w;");
    write(Node::kOutsideLoops);
    if (item != nullptr) {
      open("for (int item = 0; item < count; ++item, {} += {})", item->name, item->value.count());
      write(Buffers::kEachItem);
    }
    const auto place = place_of(View::dense(0, method.value.sizes));
    if (method.value.count() > 0) {
      store(item != nullptr ? fmt::format("result[({}) * count + item]", place)
                            : fmt::format("result[{}]", place),
            {.view = method.value});
    }
    if (item != nullptr) close();
    if (method.value.count() == 0) line("(void)result;");
    code_ = fmt::format(
        "\nERGON_ALWAYS_INLINE ERGON_FUNCTION void ergon_method_{0}_loops({1}double* result) {{\n"
        "{2}}}\nERGON_WIDE(ergon_method_{0}, ({1}double* result), ({3}result))\n",
        method.name, parameters, code_, names);
  }

  [[nodiscard]] const std::string& code() const { return code_; }
  [[nodiscard]] Functions::Work work() const { return work_; }

 private:
  using Body = std::function<void()>;

  template <class... Values>
  void line(fmt::format_string<Values...> text, Values&&... values) {
    code_ += fmt::format("{:{}}{}\n", "", 2 * depth_,
                         fmt::format(text, std::forward<Values>(values)...));
  }
  template <class... Values>
  void open(fmt::format_string<Values...> text, Values&&... values) {
    const auto head = fmt::format(text, std::forward<Values>(values)...);
    line("{}{}{{", head, head.empty() ? "" : " ");
    ++depth_;
  }
  void close() {
    --depth_;
    line("}}");
  }

  /// Writes `body` inside a loop over each of these axes. The index along axis 2 is `i2`.
  void over(const Sizes& sizes, Sizes axes, const Body& body) {
    std::erase_if(axes, [&](std::int64_t axis) { return sizes[axis] == 1; });
    if (axes.empty()) {
      open("");
      body();
      close();
      return;
    }
    const auto last = axes.back();
    axes.pop_back();
    for (const auto axis : axes) open("for (int i{0} = 0; i{0} < {1}; ++i{0})", axis, sizes[axis]);
    // At -O2, GCC makes vectors only of a loop that leaves nothing over.
    const auto whole = in_whole_lanes(sizes[last]);
    if (whole > 0) {
      line("ERGON_INDEPENDENT");
      run(last, 0, whole, body);
    }
    if (whole < sizes[last]) run(last, whole, sizes[last], body);
    for (auto left = axes.size(); left > 0; --left) close();
  }
  void run(std::int64_t axis, std::int64_t first, std::int64_t end, const Body& body) {
    open("for (int i{0} = {1}; i{0} < {2}; ++i{0})", axis, first, end);
    body();
    close();
  }
  void over(const Sizes& sizes, const Body& body) {
    over(sizes, View::dense(0, sizes).memory_order(), body);
  }

  static std::string place_of(const View& view, std::int64_t start = 0) {
    auto text = std::to_string(start + view.offset);
    for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
      if (view.sizes[axis] == 1 || view.strides[axis] == 0) continue;
      text += view.strides[axis] == 1 ? fmt::format(" + i{}", axis)
                                      : fmt::format(" + {} * i{}", view.strides[axis], axis);
    }
    return text;
  }

  /// `more` is added to the index.
  std::string element(const View& view, std::string_view more = "") {
    const auto& node = (*graph_)[view.node];
    if (node.op == Op::iteration) return fmt::format("(double)step{}", view.node);
    if (node.op == Op::input) return fmt::format("{}[{}{}]", node.name, place_of(view), more);
    if (node.op == Op::constant)
      return fmt::format("{}[{}{}]", tables_->of(view.node), place_of(view), more);
    return fmt::format("w[{}{}]", place_of(view, buffers_.offset(view.node)), more);
  }

  std::string value_of(const Term& term) {
    if (const auto number = graph_->number_in(term.view)) return source::number(*number);
    if (term.inputs.empty()) return element(term.view);
    const auto value = expression((*graph_)[term.view.node].op, values_of(term.inputs));
    line("const double v{} = {};", term.view.node, value);
    return fmt::format("v{}", term.view.node);
  }

  std::vector<std::string> values_of(const std::vector<Term>& terms) {
    std::vector<std::string> values;
    for (const auto& term : terms) {
      const std::size_t first = std::ranges::find(terms, term.view, &Term::view) - terms.begin();
      values.push_back(first < values.size() ? values[first] : value_of(term));
    }
    return values;
  }

  void store(const std::string& target, const Term& term) {
    over(term.view.sizes, [&] { line("{} = {};", target, value_of(term)); });
  }

  void fill(int id, std::int64_t first, std::int64_t end, std::string_view value) {
    const auto start = buffers_.offset(id);
    if (first < end)
      line("for (int i = {}; i < {}; ++i) w[i] = {};", start + first, start + end, value);
  }

  void write_elementwise(int id) {
    const auto& node = (*graph_)[id];
    const auto target = element(View::dense(id, node.shape));
    if (!Buffers::is_vectorised(node)) {
      over(node.shape,
           [&] { line("{} = {};", target, expression(node.op, values_of(buffers_.terms(id)))); });
      return;
    }
    store(target, buffers_.terms(id)[0]);
    const auto whole = (node.count() + Buffers::kLanes - 1) / Buffers::kLanes * Buffers::kLanes;
    fill(id, node.count(), whole, "0");
    static const std::map<Op, std::string_view> names{
        {Op::exp, "exp"}, {Op::sigmoid, "sigmoid"}, {Op::sin, "sin"}};
    line("ergon_{}(w + {}, {});", names.at(node.op), buffers_.offset(id), whole);
  }

  void write_reduction(int id) {
    const auto& node = (*graph_)[id];
    const auto& term = buffers_.terms(id)[0];
    const auto& sizes = term.view.sizes;
    const auto last = std::ssize(sizes) - 1;
    const auto target = element(View::dense(id, node.shape));
    const auto* const start = node.op == Op::largest ? "-HUGE_VAL" : "0";
    const auto reduce = [&](const std::string& total) {
      line("{} = {};", total, expression(node.op, {total, value_of(term)}));
    };
    // Where the results lie along memory, they can all be taken together.
    auto order = term.view.memory_order();
    std::erase_if(order, [&](std::int64_t axis) { return sizes[axis] == 1; });
    const bool is_across = node.op != Op::running_sum && order.size() > 1 && order.back() != last;
    if (is_across && sizes[last] > kMostUnrolled) {
      fill(id, 0, node.count(), start);
      over(sizes, order, [&] { reduce(target); });
      return;
    }
    over(Sizes(sizes.begin(), sizes.end() - 1), [&] {
      line("double total = {};", start);
      const auto whole = node.op == Op::running_sum ? 0 : in_whole_lanes(sizes[last]);
      if (whole > 0) {
        // So that no step waits for the one before.
        line("double totals[{}];", kVector);
        line("for (int k = 0; k < {}; ++k) totals[k] = total;", kVector);
        open("for (int first = 0; first < {}; first += {})", whole, kVector);
        open("for (int k = 0; k < {}; ++k)", kVector);
        line("const int i{} = first + k;", last);
        line("(void)i{};", last);
        reduce("totals[k]");
        close();
        close();
        line("for (int k = 0; k < {}; ++k) total = {};", kVector,
             expression(node.op, {"total", "totals[k]"}));
      }
      if (whole < sizes[last]) {
        if (is_across) line("ERGON_UNROLLED");
        run(last, whole, sizes[last], [&] {
          reduce("total");
          if (node.op == Op::running_sum) line("{} = total;", target);
        });
      }
      if (node.op != Op::running_sum) line("{} = total;", target);
    });
  }

  /// For the runtime's functions, which take one line of the input at a time.
  void write_by_lines(int id) {
    const auto& node = (*graph_)[id];
    auto input = node.inputs[0];
    auto result = View::dense(id, node.shape);
    const auto length = std::exchange(input.sizes.back(), 1);
    result.sizes.back() = 1;
    over(input.sizes, [&] {
      if (node.op == Op::smallest) {
        line("ergon_smallest(&{}, {}, {}, &{}, {});", element(input), length, input.strides.back(),
             element(result), node.shape.back());
        return;
      }
      const auto [name, type] = tables_->panels_of(node.inputs[1]);
      line("ergon_product_of_{0}(&{1}, {2}, {3}_lefts, {3}_rights, {3}_spans, &{4}, {5});", type,
           element(input), input.strides.back(), name, element(result), node.shape.back());
    });
  }

  void write_search(int id) {
    const auto& node = (*graph_)[id];
    auto knots = node.inputs[1];
    const auto count = std::exchange(knots.sizes[1], 1);
    over(node.shape, [&] {
      line("{} = ergon_search(&{}, {}, {}, {}, {});", element(View::dense(id, node.shape)),
           element(knots), count, knots.strides[1], value_of(buffers_.terms(id)[0]), node.axis);
    });
  }

  void write_concat(int id) {
    const auto& node = (*graph_)[id];
    auto part = View::dense(id, node.shape);
    for (const auto& term : buffers_.terms(id)) {
      part.sizes = term.view.sizes;
      store(element(part), term);
      part.offset += part.sizes[node.axis] * part.strides[node.axis];
    }
  }

  void write_indexed(int id) {
    const auto& node = (*graph_)[id];
    const auto& terms = buffers_.terms(id);
    const auto at_index = [&](View list) {
      const auto step = list.strides[0];
      list.sizes = {1};
      return element(list, fmt::format(" + {} * (int){}", step, value_of(terms[1])));
    };
    const auto result = View::dense(id, node.shape);
    if (node.op == Op::scatter) fill(id, 0, node.count(), "0");
    run(0, 0, terms[1].view.count(), [&] {
      if (node.op == Op::gather) {
        line("{} = {};", element(result), at_index(node.inputs[0]));
        return;
      }
      const auto values = values_of(terms);
      line("w[{} + (int){}] += {};", buffers_.offset(id), values[1], values[0]);
    });
  }

  void write_loop(int id) {
    const auto& inputs = (*graph_)[id].inputs;
    const auto carried = element(inputs[kCarried]);
    store(carried, {.view = inputs[kFirst]});
    open("for (int step{0} = 0; step{0} < {1}; ++step{0})", inputs[kIteration].node,
         value_of({.view = inputs[kCount]}));
    write(inputs[kIteration].node);
    store(carried, {.view = inputs[kNext]});
    close();
  }

  void write(int scope) {
    static const std::map<Op, void (Writer::*)(int)> writers{
        {Op::sum, &Writer::write_reduction},         {Op::largest, &Writer::write_reduction},
        {Op::running_sum, &Writer::write_reduction}, {Op::smallest, &Writer::write_by_lines},
        {Op::product, &Writer::write_by_lines},      {Op::concat, &Writer::write_concat},
        {Op::gather, &Writer::write_indexed},        {Op::scatter, &Writer::write_indexed},
        {Op::search, &Writer::write_search},         {Op::loop, &Writer::write_loop}};
    for (const int id : buffers_.steps(scope)) {
      const auto op = (*graph_)[id].op;
      is_elementwise(op) ? write_elementwise(id) : (this->*writers.at(op))(id);
    }
  }

  const Graph* graph_;
  Tables* tables_;
  Buffers buffers_;
  Functions::Work work_;
  std::string code_;
  int depth_ = 1;
};

}  // namespace

Functions::Functions(const Program& program) {
  Tables tables(program.graph);
  for (const auto& method : program.methods) {
    if (!method.refusal.empty()) continue;
    const Writer writer(program, method, tables);
    code_ += writer.code();
    work_[method.name] = writer.work();
  }
  if (!program.start.empty())
    tables.code += source::array("double", "ergon_first_state", program.start);
  code_.insert(0, tables.code);
}

}  // namespace ergon::traced
