#include "graphical/crf_model.hpp"

#include "core/limits.hpp"
#include "graphical/exact/log_linear.hpp"
#include "graphical/graph_model.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kListedFeatures = 200;

nlohmann::json strongest_features(const CrfModel& model) {
  const auto variables = model.variables();
  std::vector<std::string> cells;
  for (const auto& factor : std::span(model.field.graph.factors()).first(variables.names.size())) {
    for (std::size_t k = 0; k < factor.size; ++k) cells.push_back(variables.spell(factor, k));
  }
  auto features = nlohmann::json::array();
  const auto order = model.weights.flatten()
                         .abs()
                         .argsort(/*stable=*/true, 0, /*descending=*/true)
                         .slice(0, 0, kListedFeatures);
  for (const auto i : values_of<std::int64_t>(order)) {
    const auto input = values_of(model.inputs[i / std::ssize(cells)]);
    const auto column = static_cast<std::size_t>(input[0]);
    const auto level =
        input[1] < 0 ? "" : " = " + model.levels[column].at(static_cast<std::size_t>(input[1]));
    features.push_back({{"attribute", model.columns[column] + level},
                        {"label", cells[i % cells.size()]},
                        {"weight", values_of(model.weights)[i]}});
  }
  return features;
}

}  // namespace

Tensor CrfModel::design(const Tensor& x) const {
  const auto cells = x.index_select(1, inputs.select(1, 0).to(at::kLong));
  const auto level = inputs.select(1, 1);
  return at::where(level < 0, (cells - inputs.select(1, 2)) / inputs.select(1, 3),
                   (cells == level).type_as(cells))
      .nan_to_num(0);
}

graphs::Variables CrfModel::variables() const {
  graphs::Variables result;
  for (const auto column : values_of<std::int64_t>(targets)) {
    result.names.push_back(columns.at(column));
    result.levels.push_back(levels.at(column));
  }
  return result;
}

void CrfModel::for_rows(const Tensor& x, const Visit& visit) const {
  const auto fields = unary_terms(x);
  auto own = field;
  visit_by_pattern(own, x.index_select(1, targets),
                   [&](graphs::Posterior& posterior, const RowVisit& row) {
                     std::ranges::transform(values_of(fields[row.index]), field.tables,
                                            own.tables.begin(), std::plus());
                     visit(row.index, own, posterior, row.row);
                   });
}

Tensor CrfModel::marginal_energy(const Tensor& x) const {
  const auto log_marginals = [&](const Tensor& rows) {
    auto values = at::empty({rows.size(0)}, at::kDouble);
    for_rows(rows, [&](std::int64_t i, const auto&, graphs::Posterior& posterior,
                       const double* row) { values_of(values)[i] = posterior.log_marginal(row); });
    return values;
  };
  return log_marginals(x.index_fill(1, targets, NAN)) - log_marginals(x);
}

Tensor CrfModel::sample_given(const Tensor& given, std::int64_t count, Generator& generator) const {
  if (given.index_fill(1, targets, 0).isnan().any().item<bool>())
    throw bad_input(
        "a CRF models its labels given the other columns, so it has no draws unless all of those "
        "are given.");
  const auto drawn = at::empty({count, targets.size(0)}, at::kDouble);
  for_rows(given, [&](std::int64_t, const auto&, graphs::Posterior& posterior, const double* row) {
    if (!posterior.draw(row, values_of(drawn), next_seed(generator)))
      throw bad_input("the given values are too large to compute with.");
  });
  return given.repeat({count, 1}).index_copy_(1, targets, drawn);
}

Imputation CrfModel::impute(const Tensor& x, double level) const {
  const auto guessed = x.index_select(1, targets);
  const auto chances = at::ones_like(guessed);
  std::vector<graphs::Posterior::Guess> guesses(targets.size(0));
  for_rows(x, [&](std::int64_t i, const auto&, graphs::Posterior& posterior, const double* row) {
    if (!posterior.guess(row, level, guesses.data())) return;
    for (std::size_t v = 0; v < guesses.size(); ++v) {
      if (!std::isnan(row[v])) continue;
      values_of(guessed)[i * guesses.size() + v] = guesses[v].value;
      values_of(chances)[i * guesses.size() + v] = guesses[v].probability;
    }
  });
  return {.mean = x.index_copy(1, targets, guessed),
          .low = x,
          .high = x,
          .probability = at::where(x.isnan(), x, 1.0).index_copy(1, targets, chances)};
}

Tensor CrfModel::level_probabilities(const Tensor& x) const {
  auto shares = at::full({x.size(0), weights.size(1)}, NAN, at::kDouble);
  for_rows(x, [&](std::int64_t i, const auto&, graphs::Posterior& posterior, const double* row) {
    if (posterior.infer(row))
      std::copy_n(posterior.marginals().begin(), weights.size(1), values_of(shares[i]).begin());
  });
  return shares;
}

Tensor CrfModel::best(const Tensor& x) const {
  const auto unlabelled = x.index_fill(1, targets, NAN);
  const auto plan = graphs::plan_elimination(field.graph);
  if (plan.cells > kQuickTreeCells) return impute(unlabelled, 0.5).mean;
  graphs::JunctionTree tree(field.graph, plan);
  const auto states = at::empty({x.size(0), targets.size(0)}, at::kInt);
  for_rows(unlabelled, [&](std::int64_t i, const graphs::GraphicalModel& own, auto&, auto) {
    tree.best(own.tables, values_of<std::int32_t>(states[i]));
  });
  return x.index_copy(1, targets, states.to(at::kDouble));
}

nlohmann::json CrfModel::own_description() const {
  auto factors = nlohmann::json::array();
  for (const auto& factor : field.graph.added()) factors.push_back(factor.scope);
  const auto places = values_of<std::int64_t>(targets);
  nlohmann::json parameters = {{"features", strongest_features(*this)}};
  if (field.tables.size() <= kMostReadable)
    parameters["terms"] = terms_of(variables().names, field);
  return {{"kind", "crf"},
          {"labels", variables().names},
          {"features", weights.numel() + std::ssize(field.tables)},
          {"architecture",
           {{"labels", std::vector(places.begin(), places.end())}, {"factors", factors}}},
          {"parameters", parameters}};
}

Dependencies CrfModel::dependencies() const { return dependencies_of(variables().names, field); }

NamedTensors CrfModel::own_tensors() const {
  return {{"tables", at::tensor(field.tables)}, {"inputs", inputs}, {"weights", weights}};
}

std::shared_ptr<CrfModel> CrfModel::rebuild(const Archive& stored) {
  auto model = std::make_shared<CrfModel>();
  const auto& architecture = stored.description.at("architecture");
  model->restore(stored);
  model->targets = at::tensor(architecture.at("labels").get<std::vector<std::int64_t>>());
  const graphs::LogLinear terms(model->variables().sizes(), architecture.at("factors"));
  model->field = {.graph = terms.graph(), .tables = to_vector(stored.tensor("tables"))};
  model->inputs = stored.tensor("inputs");
  model->weights = stored.tensor("weights");
  TORCH_CHECK(model->field.tables.size() == terms.graph().cells() &&
              std::cmp_equal(model->design(model->references).mm(model->weights).size(1),
                             terms.graph().unary_cells()));
  for (const auto& some : model->variables().levels) TORCH_CHECK(!some.empty());
  require_cells(model->references, model->columns, model->levels, "load");
  return model;
}

}  // namespace ergon
