#include "graphical/graph_model.hpp"

#include "scoring/stand_ins.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kStoredDraws = 1000;
constexpr double kFewestCalibrationRows = 50;
constexpr double kCalibrationCost = 1e8;  // Table lookups, for each pattern of missing cells.

Tensor joint_energy(const graphs::GraphicalModel& model, const Tensor& x) {
  const auto rows = x.contiguous();
  auto energies = at::empty({rows.size(0)}, at::kDouble);
  const auto* row = rows.const_data_ptr<double>();
  for (auto& energy : values_of(energies)) {
    energy = -model.log_density(row);
    row += model.graph.variables();
  }
  return energies;
}

/// A model that has its own score, at x = centre + z · widths.
class Standardised final : public Target {
 public:
  Standardised(const GraphModel& model, AutogradTarget::Function decode, Tensor widths)
      : model_(&model), decode_(std::move(decode)), widths_(std::move(widths)) {}

  [[nodiscard]] Tensor energy(const Tensor& z) const override {
    return model_->marginal_energy(point(z)) + 0 * z.sum(1);
  }

  [[nodiscard]] Evaluation evaluate(const Tensor& z) const override {
    return {.energy = energy(z), .gradient = -model_->marginal_score(point(z)) * widths_};
  }

 private:
  /// The model would take NaN for a missing cell.
  [[nodiscard]] Tensor point(const Tensor& z) const {
    return decode_(z.nan_to_num(0, 0, 0)).contiguous();
  }

  const GraphModel* model_;
  AutogradTarget::Function decode_;
  Tensor widths_;
};

}  // namespace

GraphModel::GraphModel(std::string family_name, graphs::Variables variables,
                       graphs::GraphicalModel model, graphs::Tables shares)
    : family(std::move(family_name)), graphical(std::move(model)), data_margins(std::move(shares)) {
  columns = std::move(variables.names);
  levels = std::move(variables.levels);
}

void GraphModel::calibrate(const Tensor& rows, Generator& generator) {
  const auto whole = by_completeness(rows, std::identity(), [&](const Tensor& incomplete) {
    auto drawn = incomplete.clone();
    visit_by_pattern(
        graphical, incomplete, [&](graphs::Posterior& posterior, const RowVisit& visit) {
          posterior.draw(visit.row, values_of(drawn[visit.index]), next_seed(generator));
        });
    return drawn;
  });
  // A row that the model rules out cannot be completed.
  const auto kept = whole.index_select(0, complete_rows(whole));
  calibrate_on(kept, joint_energy(graphical, kept));
  references = widened_draws(
      sample(kStoredDraws, generator),
      at::zeros({rows.size(1)}, at::kBool).index_fill_(0, continuous_columns(levels), true),
      [&](const Tensor& draws) { return joint_energy(graphical, draws); }, held_out_energies,
      generator);
}

Tensor GraphModel::reference_rows(const Tensor& hidden) const {
  const auto mask = values_of<bool>(hidden);
  const double cost = graphs::Posterior(graphical, {mask.begin(), mask.end()}).cost();
  const auto count = std::llround(std::max(kFewestCalibrationRows, kCalibrationCost / cost));
  return references.slice(0, 0, count);
}

Tensor GraphModel::marginal_energy(const Tensor& x) const {
  return by_completeness(
      x, [&](const Tensor& rows) { return joint_energy(graphical, rows); },
      [&](const Tensor& rows) {
        auto energies = at::empty({rows.size(0)}, at::kDouble);
        const auto out = values_of(energies);
        visit_by_pattern(graphical, rows, [&](graphs::Posterior& posterior, const RowVisit& visit) {
          out[visit.index] = -posterior.log_marginal(visit.row);
        });
        return energies;
      });
}

Tensor GraphModel::marginal_score(const Tensor& x) const {
  if (graphical.regressions.empty())
    throw bad_input("score: every column is categorical, so there is no gradient.");
  auto scores = at::zeros(x.sizes(), at::kDouble);
  const auto out = values_of(scores);
  visit_by_pattern(graphical, x, [&](graphs::Posterior& posterior, const RowVisit& visit) {
    const auto score = out.subspan(visit.index * columns.size(), columns.size());
    const bool is_possible = posterior.add_score(visit.row, score.data());
    for (std::size_t v = 0; v < score.size(); ++v) {
      if (!is_possible || !levels[v].empty() || std::isnan(visit.row[v])) score[v] = NAN;
    }
  });
  return scores;
}

Evaluation GraphModel::evaluate_roughly(const Tensor& x) const {
  return {.energy = marginal_energy(x), .gradient = -marginal_score(x)};
}

LatentSpace GraphModel::latent_space(const Tensor& draws) const {
  const auto centre = draws.mean(0);
  const auto widths = draws.std(at::IntArrayRef{0});
  const auto decode = [=](const Tensor& z) { return centre + z * widths; };
  const auto target = std::make_shared<Standardised>(*this, decode, widths);
  return {.target = target,
          .quick_target = target,
          .layout = {.continuous = draws.size(1)},
          .encode = [=](const Tensor& x) { return (x - centre) / widths; },
          .decode = decode,
          .energy_offset = [](const Tensor& x) { return at::zeros({x.size(0)}, x.options()); }};
}

Tensor GraphModel::sample(std::int64_t count, Generator& generator) const {
  auto draws = at::empty({count, std::ssize(columns)}, at::kDouble);
  graphical.draw(values_of(draws), next_seed(generator));
  return draws;
}

Tensor GraphModel::sample_given(const Tensor& given, std::int64_t count,
                                Generator& generator) const {
  if (given.isnan().all().item<bool>()) return sample(count, generator);
  auto draws = at::empty({count, std::ssize(columns)}, at::kDouble);
  visit_by_pattern(graphical, given, [&](graphs::Posterior& posterior, const RowVisit& visit) {
    if (posterior.draw(visit.row, values_of(draws), next_seed(generator))) return;
    throw bad_input(
        "the model gives the given values probability zero. Give others, or fit with a prior.");
  });
  return draws;
}

Imputation GraphModel::impute(const Tensor& x, double level) const {
  const auto all = at::stack({x, x, x, at::where(x.isnan(), x, 1.0)}, 2).contiguous();
  auto out = all.accessor<double, 3>();
  std::vector<graphs::Posterior::Guess> guesses(columns.size());
  visit_by_pattern(graphical, x, [&](graphs::Posterior& posterior, const RowVisit& visit) {
    if (!posterior.guess(visit.row, level, guesses.data())) return;
    for (std::int64_t v = 0; v < x.size(1); ++v) {
      const auto& [value, low, high, probability] = guesses[v];
      if (std::isnan(visit.row[v]))
        std::ranges::copy(std::array{value, low, high, probability}, out[visit.index][v].data());
    }
  });
  return {.mean = all.select(2, 0),
          .low = all.select(2, 1),
          .high = all.select(2, 2),
          .probability = all.select(2, 3)};
}

namespace {

std::vector<bool> hidden_in(const double* row, std::size_t width) {
  std::vector<bool> hidden(width);
  for (std::size_t v = 0; v < width; ++v) hidden[v] = std::isnan(row[v]);
  return hidden;
}

}  // namespace

void visit_by_pattern(const graphs::GraphicalModel& model, const Tensor& x,
                      const std::function<void(graphs::Posterior&, const RowVisit&)>& visit) {
  const auto rows = x.contiguous();
  std::map<std::vector<bool>, std::vector<RowVisit>> patterns;
  for (std::int64_t i = 0; i < rows.size(0); ++i) {
    const auto* row = rows.const_data_ptr<double>() + i * rows.size(1);
    patterns[hidden_in(row, rows.size(1))].push_back({.index = i, .row = row});
  }
  for (const auto& [hidden, visits] : patterns) {
    graphs::Posterior posterior(model, hidden);
    for (const auto& one : visits) visit(posterior, one);
  }
}

}  // namespace ergon
