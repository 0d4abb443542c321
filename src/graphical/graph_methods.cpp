// What a closed form, a network or a random field exports.

#include <numbers>

#include "graphical/factor_tensors.hpp"
#include "graphical/graph_model.hpp"
#include "rows/methods.hpp"

namespace ergon {
namespace {

constexpr double kImpossible = -1e4;  // A log-potential, as in the library's sweeps.

/// They are padded to one number of parents, with themselves at a slope of zero.
struct Regressions {
  explicit Regressions(const std::vector<graphs::Regression>& regressions) {
    std::size_t widest = 0;
    for (const auto& node : regressions) widest = std::max(widest, node.parents.size());
    std::vector<std::int64_t> own;
    std::vector<std::int64_t> others;
    std::vector<double> values;
    std::vector<graphs::Factor> factors;
    for (const auto& node : regressions) {
      own.push_back(static_cast<std::int64_t>(node.child));
      others.insert(others.end(), node.parents.begin(), node.parents.end());
      others.resize(own.size() * widest, own.back());
      factors.emplace_back(node.given).offset = values.size() / (widest + 2);
      for (std::size_t i = 0; i < node.given.size; ++i) {
        const auto line = node.line(i);
        values.insert(values.end(), line.begin(), line.end());
        values.insert(values.end() - 1, widest - node.parents.size(), 0);
      }
    }
    const auto width = static_cast<std::int64_t>(widest);
    children = at::tensor(own);
    parents = at::tensor(others).view({std::ssize(own), width});
    lines = at::tensor(values).view({std::ssize(values) / (width + 2), width + 2});
    given = pack_factors(factors);
  }

  /// The mean and the deviation of some `nodes`, in one row.
  [[nodiscard]] std::pair<Tensor, Tensor> normals(const Tensor& x, const Tensor& levels,
                                                  const Tensor& nodes) const {
    // Without categories, the lines are constants.
    const auto factors = given.index_select(0, nodes);
    const auto own = lines.index_select(
        0, lines.size(0) == given.size(0) ? nodes : cells_at(levels, factors)[0]);
    return {
        own.select(1, 0) + (own.slice(1, 1, -1) * x.take(parents.index_select(0, nodes))).sum(1),
        own.select(1, -1)};
  }

  [[nodiscard]] Tensor energy(const Tensor& x, const Tensor& levels) const {
    const auto [means, deviations] = normals(x, levels, at::arange(children.numel()));
    return (((x.index_select(1, children) - means) / deviations).square() / 2 +
            (std::sqrt(2 * std::numbers::pi) * deviations).log())
        .sum(1);
  }

  /// Parents come before their children.
  [[nodiscard]] Tensor drawn(const Tensor& levels, const Tensor& noise) const {
    return traced::repeat(children.numel(), levels.to(at::kDouble),
                          [&](const Tensor& x, const Tensor& i) {
                            const auto [mean, deviation] = normals(x, levels, i.view({1}));
                            return at::where(at::arange(x.size(1)) == children.take(i),
                                             mean + deviation * noise.take(i), x);
                          });
  }

  Tensor children;
  Tensor parents;
  Tensor lines;  ///< Each has an intercept, the slopes and a deviation.
  Tensor given;
};

/// Draws the categories: from a state of the pool, one after another, in one or many sweeps.
class Sweeps {
 public:
  Sweeps(const graphs::GraphicalModel& model, Tensor counts) : counts_(std::move(counts)) {
    const auto sweep =
        model.directed ? graphs::Sweep::ancestral(model.graph) : graphs::Sweep::gibbs(model.graph);
    auto steps = sweep.steps();
    std::erase_if(steps, [&](const auto& step) { return model.graph.levels()[step.variable] < 2; });
    std::vector<graphs::Factor> factors;
    std::vector<std::int64_t> variables;
    std::vector<std::int64_t> starts{0};
    for (const auto& step : steps) {
      variables.push_back(static_cast<std::int64_t>(step.variable));
      for (const auto f : step.factors) factors.push_back(model.graph.factors()[f]);
      starts.push_back(std::ssize(factors));
      widest_ = std::max(widest_, std::ssize(step.factors));
    }
    // A last factor, whose one cell is 0, pads each step to as many.
    factors.emplace_back().offset = model.tables.size();
    variables_ = at::tensor(variables);
    starts_ = at::tensor(starts);
    factors_ = pack_factors(factors);
    tables_ = at::constant_pad_nd(at::tensor(model.tables).clamp_min(kImpossible), {0, 1});
    const auto pool =
        model.directed ? std::vector<std::int32_t>(model.graph.variables()) : model.pool;
    pool_ = at::tensor(pool).to(at::kLong).view({-1, counts_.numel()});
    steps_ = std::ssize(steps) * (model.directed ? 1 : graphs::Annealing::kSweeps);
  }

  [[nodiscard]] std::int64_t uniforms() const { return 1 + steps_; }

  [[nodiscard]] Tensor drawn(const Tensor& uniforms) const {
    const auto start = pool_.index_select(0, (uniforms.select(1, 0) * pool_.size(0)).to(at::kLong));
    return traced::repeat(steps_, start, [&](const Tensor& states, const Tensor& i) {
      const auto step = i.remainder(variables_.numel()).view({1});
      const auto variable = variables_.take(step);
      const auto places = starts_.take(step) + at::arange(widest_);
      const auto factors = factors_.index_select(
          0, places.masked_fill(places >= starts_.take(step + 1), factors_.size(0) - 1));
      const auto is_own = at::arange(counts_.numel()) == variable;
      const auto strides = (factors.select(1, 1) * (factors.select(1, 0) == variable)).sum(1);
      const auto levels = at::arange(counts_.max().item<std::int64_t>()).unsqueeze(1);
      const auto last = counts_.take(variable) - 1;
      const auto cells =
          cells_at(states.masked_fill(is_own, 0), factors) + strides * levels.minimum(last);
      const auto chances =
          tables_.take(cells).sum(1).masked_fill(levels.flatten() > last, -HUGE_VAL).softmax(0);
      return at::where(is_own, (chances.cumsum(0) <= uniforms.take(i + 1)).sum().minimum(last),
                       states);
    });
  }

 private:
  Tensor counts_;
  Tensor variables_;  // Of each step in a sweep,
  Tensor starts_;     // and where its packed factors start.
  Tensor factors_;
  Tensor tables_;
  Tensor pool_;
  std::int64_t widest_ = 0;
  std::int64_t steps_ = 0;
};

}  // namespace

void GraphModel::trace(traced::Tracer& tracer) const {
  describe_columns(tracer.program, *this, "A row with NaN, or with any other category, gives NaN.");
  const auto counts = level_counts(levels);
  tracer.program.closed_levels.assign(values_of<std::int64_t>(counts).begin(),
                                      values_of<std::int64_t>(counts).end());
  const Regressions regressions(graphical.regressions);
  const auto tables = at::tensor(graphical.tables);
  const auto factors = pack_factors(graphical.graph.factors());
  const auto energy = [&](const Tensor& x) {
    const States states(x, counts);
    return regressions.energy(x, states.levels) -
           tables.take(cells_at(states.levels, factors)).sum(1) + states.fault;
  };
  const auto example = at::zeros({1, std::ssize(columns)}, at::kDouble);
  trace_density(tracer, *this, example, energy);
  if (graphical.regressions.empty() && tracer.route() == traced::Route::torchscript) {
    tracer.add({.name = "score", .refusal = "every column is categorical, so there is no gradient"},
               {.example = example}, energy);
  } else {
    trace_slopes(tracer, *this, example, energy);
  }

  const Sweeps sweeps(graphical.as_directed(), counts);
  const auto normals = regressions.children.numel();
  trace_draws(tracer, sweeps.uniforms() + traced::uniforms_for(normals),
              [&](const Tensor& uniforms) {
                return regressions.drawn(
                    sweeps.drawn(uniforms),
                    traced::normals_from(uniforms.slice(1, sweeps.uniforms()), normals));
              });
}

}  // namespace ergon
