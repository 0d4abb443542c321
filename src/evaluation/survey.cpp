#include "evaluation/survey.hpp"

#include <fmt/format.h>

#include <set>
#include "core/hash.hpp"
#include "graphical/exact/graphical_model.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kSampledRows = 4000;
constexpr std::int64_t kStrangestRows = 15;

/// The first indices in `order` of observed rows that differ from each other.
Tensor first_distinct(const Tensor& rows, const Tensor& order, const Tensor& anomalies) {
  const auto hashes = hash_rows(rows, 0);
  std::set<std::int64_t> seen;
  std::vector<std::int64_t> kept;
  for (const auto i : values_of<std::int64_t>(order)) {
    if (std::ssize(kept) == kStrangestRows || values_of(anomalies)[i] < 0) break;
    if (seen.insert(values_of<std::int64_t>(hashes)[i]).second) kept.push_back(i);
  }
  return at::tensor(kept);
}

class Surveyor {
 public:
  Surveyor(const Model& model, Generator& generator) : model_(&model), generator_(&generator) {
    survey.sample = survey.strangest = at::empty({0, std::ssize(model.columns())}, at::kDouble);
    survey.p_values = survey.anomalies = keys_ = at::empty({0}, at::kDouble);
  }

  void add(const Tensor& rows, const Tensor& weights,
           const std::function<std::string(std::int64_t)>& place) {
    // A row that counts for nothing is no observation, and so is never strange.
    const auto scores = model_->stored().judge(rows);
    const auto& p_values = scores.p_value;
    survey.rows += rows.size(0);
    survey.weight += scalar(weights.sum());
    survey.surprising += scalar(weights.masked_select(p_values < 0.05).sum());

    // The rows with the lowest keys are a sample by weight of all so far.
    const auto keys =
        at::cat({keys_, at::empty_like(weights).exponential_(1, *generator_) / weights});
    const auto drawn = keys.argsort().slice(0, 0, kSampledRows);
    keys_ = keys.index_select(0, drawn);
    survey.sample = at::cat({survey.sample, rows}).index_select(0, drawn);

    const auto anomalies =
        at::cat({survey.anomalies, scores.anomaly.masked_fill(weights == 0, -1)});
    const auto kept =
        first_distinct(at::cat({survey.strangest, rows}),
                       anomalies.argsort(/*stable=*/true, 0, /*descending=*/true), anomalies);

    std::vector<std::string> places;
    for (const auto& index : kept.unbind()) {
      const auto i = index.item<std::int64_t>();
      places.push_back(i < std::ssize(survey.places) ? survey.places[i]
                                                     : place(i - std::ssize(survey.places)));
    }
    survey.places = std::move(places);
    survey.strangest = at::cat({survey.strangest, rows}).index_select(0, kept);
    survey.p_values = at::cat({survey.p_values, p_values}).index_select(0, kept);
    survey.anomalies = anomalies.index_select(0, kept);
  }

  Survey survey;

 private:
  const Model* model_;
  Generator* generator_;
  Tensor keys_;
};

}  // namespace

Survey survey_rows(const Model& model, io::RowReader* reader, ProgressReporter reporter,
                   Generator& generator) {
  Surveyor surveyor(model, generator);

  auto& survey = surveyor.survey;
  survey.margins = model.stored().to<Joint>("be surveyed").margins();
  if (reader == nullptr) {
    std::erase_if(survey.margins, [](const Margin& margin) { return margin.data.empty(); });
    return survey;
  }

  std::vector<graphs::Scope> scopes;
  scopes.reserve(survey.margins.size());
  for (const auto& margin : survey.margins) scopes.push_back(margin.columns);
  const graphs::FactorGraph graph(
      graphs::Variables{.names = model.columns(), .levels = model.levels()}.sizes(), scopes);
  graphs::Tables counts(graph.cells());
  reporter.report_notices(reader->uncounted_notice());
  while (const auto block = reader->next()) {
    surveyor.add(block->rows, block->weights, [&](std::int64_t row) { return reader->place(row); });
    const auto known = block->rows.masked_fill(block->unseen, NAN).contiguous();
    const graphs::Rows rows{.values = values_of(known),
                            .width = model.columns().size(),
                            .weights = values_of(block->weights)};
    if (!scopes.empty()) graphs::count_rows(graph, rows, counts);
    reporter.step("scoring rows", survey.rows);
  }
  reporter.report_notices(reader->notices());
  if (survey.weight == 0)
    throw bad_input("every row's weight is 0, so there is nothing to compare.");
  graphs::normalise_factors(graph, counts);
  for (std::size_t i = 0; i < scopes.size(); ++i) {
    const auto shares = graph.added()[i].in(counts);
    survey.margins[i].data.assign(shares.begin(), shares.end());
  }
  return survey;
}

}  // namespace ergon::report
