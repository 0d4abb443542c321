
#include "evaluation/tagging_scores.hpp"
#include "io/sequences.hpp"
#include "report/graph_view.hpp"
#include "report/report.hpp"

namespace ergon::report {
namespace {

using nlohmann::json;

constexpr std::string_view kPage =
#include "crf.html.inc"
    ;

constexpr std::size_t kMostLabelsShown = 60;
constexpr std::size_t kFeaturesEach = 10;

json feature_row(const std::string& name, double weight) {
  return {{"name", name}, {"weight", fmt::format("{:+.3f}", weight)}};
}

void add_scores(json& text, const chains::Scorecard& card) {
  text["scores"] = {{"line", scores_text(card, /*by_label=*/false)}, {"rows", json::array()}};
  const auto percent = [](double share) { return fmt::format("{:.1f}", 100 * share); };
  for (const auto& [label, tally] : card.labels)
    text["scores"]["rows"].push_back(
        json::array({label, percent(tally.precision()), percent(tally.recall()),
                     percent(tally.f1()), fmt::format("{:.0f}", tally.actual)}));
}

json transitions_of(const ChainModel& model, const std::vector<std::size_t>& shown) {
  const auto& logs = model.laid_out.moves.logs;
  const double largest = std::max(-std::ranges::min(logs), std::ranges::max(logs)) + 1e-12;
  json rows;
  for (const auto from : shown) {
    json cells;
    for (const auto to : shown) {
      const double weight = logs[from * model.laid_out.stride + to];
      cells.push_back({{"text", weight == 0 ? "" : fmt::format("{:.1f}", weight)},
                       {"hue", weight > 0 ? 22 : 212},
                       {"light", std::lround(100 - 45 * std::abs(weight) / largest)}});
    }
    rows.push_back({{"name", model.labels.names()[from]}, {"cells", cells}});
  }
  return rows;
}

}  // namespace

std::string render(const Tagger& tagger, const Options& options) {
  const auto& model = tagger.stored();
  std::vector<std::size_t> shown(std::min(model.labels.size(), kMostLabelsShown));
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::sort(shown, {}, [&](std::size_t label) { return model.labels.names()[label]; });

  json text = {{"transitions", transitions_of(model, shown)},
               {"hidden", model.labels.size() - shown.size()},
               {"neural", model.network != nullptr}};
  for (const auto label : shown) {
    auto rows = json::array();
    for (const auto& feature : strongest_features(model, kFeaturesEach, [&](std::size_t slot) {
           return slot % model.labels.size() == label;
         }))
      rows.push_back(feature_row(feature.from.empty()
                                     ? feature.attribute
                                     : fmt::format("{} after {}", feature.attribute, feature.from),
                                 feature.weight));
    text["groups"].push_back({{"name", model.labels.names()[label]}, {"features", rows}});
  }
  if (!options.data.empty()) {
    auto reader = io::open_sequences(options.data.path, tagger, /*needs_labels=*/true,
                                     options.format.encoding);
    TaggingScores scores(tagger);
    io::SequenceCheck check(tagger);
    for (Sequence sequence; reader.next(sequence);) {
      scores.add(sequence);
      check.add(sequence, reader.rows());
    }
    options.reporter().report_notices(check.notices());
    add_scores(text, scores.card);
  }
  return make_page(options, model.summary, kPage, text);
}

std::string render_conditional(const Model& model, const Options& options) {
  const auto& crf = model.stored();
  if (!options.slice.empty()) throw bad_input("a CRF has no density to slice. Leave `slice` out.");
  json text = {{"hidden", 0}, {"neural", false}, {"groups", json::array()}};
  if (const auto graph = draw_graph(crf.dependencies()); !graph.is_null()) text["graph"] = graph;
  std::map<std::string, json> groups;
  const auto description = crf.own_description();
  for (const auto& feature : description["parameters"]["features"]) {
    if (auto& rows = groups[feature["label"]]; rows.size() < kFeaturesEach)
      rows.push_back(feature_row(feature["attribute"], feature["weight"]));
  }
  for (const auto& [label, rows] : groups)
    text["groups"].push_back({{"name", label}, {"features", rows}});
  if (!options.data.empty()) {
    auto reader = io::open_rows(options.data, model, options.format, options.weights);
    chains::Scorecard card;
    while (const auto block = reader.next()) score_labels(crf, *block, card);
    options.reporter().report_notices(reader.notices());
    add_scores(text, card);
  }
  return make_page(options, model.summary(), kPage, text);
}

}  // namespace ergon::report
