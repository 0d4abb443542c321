#include "report/report.hpp"

#include "archive/summary_json.hpp"
#include "core/errors.hpp"
#include "core/text/names.hpp"
#include "evaluation/slice.hpp"
#include "evaluation/survey.hpp"
#include "inference/diagnostics.hpp"
#include "io/cells/cells.hpp"
#include "io/cells/dates.hpp"
#include "report/graph_view.hpp"
#include "report/pair_gaps.hpp"
#include "report/parameters.hpp"

namespace ergon::report {
namespace {

using nlohmann::json;

constexpr std::string_view kPage =
#include "page.html.inc"
    ;
constexpr std::string_view kScript =
#include "page.js.inc"
    ;

constexpr std::int64_t kDraws = 4000;
constexpr std::int64_t kBins = 40;
constexpr std::int64_t kDots = 1200;
constexpr std::int64_t kMostPairs = 6;
constexpr double kYear = 31556952;  // In seconds. An axis of dates is in years.
constexpr double kAlarm = 2;        // The anomaly at the default rate of 1%.

/// A range for each column's axis, wide enough for all but the furthest rows and draws.
struct Frame {
  explicit Frame(const Tensor& rows) {
    const auto ends = rows.nanquantile(at::tensor({0.002, 0.998}), 0);
    const auto span = at::where(ends[1] > ends[0], ends[1] - ends[0], 1 + ends[0].abs());
    low = ends[0] - 0.08 * span;
    high = ends[1] + 0.08 * span;
  }

  [[nodiscard]] Tensor place(const Tensor& rows) const { return (rows - low) / (high - low); }

  Tensor low;
  Tensor high;
};

Tensor bin_heights(const Tensor& positions) {
  const auto observed = positions.masked_select(positions.isnan().logical_not());
  return observed.histc(kBins, 0, 1) * kBins / std::max<std::int64_t>(1, observed.numel());
}

/// `[P, 2]` pairs of varying columns, the most dependent first. Squared ranks show dependence that
/// is not monotone.
Tensor dependent_pairs(const Tensor& draws, const Tensor& continuous) {
  const auto varying =
      continuous.masked_select((draws != draws[0]).any(0).index_select(0, continuous));
  if (varying.size(0) < 2) return at::empty({0, 2}, at::kLong);
  const auto ranks = draws.index_select(1, varying)
                             .argsort(/*stable=*/true, 0)
                             .argsort(/*stable=*/true, 0)
                             .to(at::kDouble) /
                         draws.size(0) -
                     0.5;
  const auto count = varying.size(0);
  const auto strengths = at::cat({ranks, ranks.square()}, 1)
                             .t()
                             .corrcoef()
                             .square()
                             .view({2, count, 2, count})
                             .sum(at::IntArrayRef{0, 2});
  const auto pairs = at::triu_indices(count, count, 1);
  const auto order =
      strengths.index({pairs[0], pairs[1]}).argsort(/*stable=*/true, 0, /*descending=*/true);
  return varying.index({pairs.t().index_select(0, order.slice(0, 0, kMostPairs))});
}

std::string level_name(const std::vector<std::string>& levels, double index) {
  if (std::isnan(index)) return "";
  return index < static_cast<double>(levels.size()) ? levels[static_cast<std::size_t>(index)]
                                                    : "(not seen in training)";
}

/// Each row, with an alarm's culprit marked, as `eval` blames it.
json explain_rows(const Model& model, const Survey& survey) {
  auto rows = json::array();
  const auto count = survey.strangest.size(0);
  if (count == 0) return rows;
  const auto scorer = model.stored().scorer();
  scorer->score(survey.strangest, {});
  const auto blame = scorer->blame(at::arange(count));
  for (std::int64_t i = 0; i < count; ++i) {
    auto cells = json::array();
    for (std::size_t j = 0; const double value : to_vector(survey.strangest[i])) {
      const auto& levels = model.levels()[j];
      const bool is_date = std::ranges::count(model.dates(), model.columns()[j]) > 0;
      const auto spell = [&](double cell, int digits) {
        if (!levels.empty() || std::isnan(cell)) return level_name(levels, cell);
        return is_date ? io::spell_iso(cell) : fmt::format("{:.{}g}", cell, digits);
      };
      std::string expected;
      if (std::cmp_equal(blame.columns[i].item<std::int64_t>(), j++) &&
          scalar(survey.anomalies[i]) > kAlarm)
        expected = levels.empty()
                       ? spell(scalar(blame.low[i]), 5) + " to " + spell(scalar(blame.high[i]), 5)
                       : spell(scalar(blame.expected[i]), 0);
      cells.push_back({{"value", spell(value, 6)}, {"expected", expected}});
    }
    rows.push_back({{"place", survey.places[i]},
                    {"anomaly", fmt::format("{:.3g}", scalar(survey.anomalies[i]))},
                    {"p_value", fmt::format("{:.2g}", scalar(survey.p_values[i]))},
                    {"cells", cells}});
  }
  return rows;
}

Survey survey_data(const Model& model, const Options& options, Generator& generator) {
  if (options.data.empty()) return survey_rows(model, nullptr, options.reporter(), generator);
  auto reader = io::open_rows(options.data, model, options.format, options.weights);
  return survey_rows(model, &reader, options.reporter(), generator);
}

Tensor chosen_pair(const Model& model, const std::vector<std::string>& names, const Tensor& draws) {
  if (names.size() != 2) throw bad_input("`slice` takes two columns, but got {}.", names.size());
  const auto positions = require_columns(model.columns(), names, "the model");
  if (std::ranges::any_of(positions, [&](auto j) { return !model.levels()[j].empty(); }))
    throw bad_input("`slice` names a categorical column. Choose two that are continuous.");
  auto pair = at::tensor(std::vector<std::int64_t>(positions.begin(), positions.end()));
  if ((draws == draws[0]).all(0).index_select(0, pair).any().item<bool>()) {
    throw bad_input("`slice` names a constant column. Choose two that vary.");
  }
  return pair;
}

/// Fills in what the template shows and what the script draws.
class Page {
 public:
  Page(const Model& model, const Options& options)
      : model_(&model),
        generator_(seeded_generator(options.seed)),
        draws_(model.sample(kDraws, options.seed)),
        pairs_(dependent_pairs(draws_, model.stored().to<Joint>("be mapped").smooth_columns())),
        slice_(options.slice.empty() ? pairs_.slice(0, 0, 1).flatten()
                                     : chosen_pair(model, options.slice, draws_)),
        survey_(survey_data(model, options, generator_)),
        frame_(at::cat({survey_.sample, draws_})),
        is_slice_asked_(!options.slice.empty()) {
    text_ = {{"leads_with_slice", false},
             {"columns", model.columns()},
             {"has_data", !options.data.empty()}};
    add_findings();
    add_graph();
    add_comparisons();
    add_rules();
    add_slice();
  }

  [[nodiscard]] std::string html(const Options& options) const {
    return make_page(options, model_->summary(), kPage, text_, script_with(plots_, kScript));
  }

 private:
  void add_graph() {
    if (const auto graph = draw_graph(model_->stored().dependencies()); !graph.is_null())
      text_["graph"] = graph;

    if (const auto margins = compare_margins(*model_, survey_.margins); !margins["bars"].empty()) {
      text_["margins"] = margins;
      if (model_->summary().fit) plots_["moments"] = margins["dots"];
    }
  }

  void add_findings() {
    const auto& summary = model_->summary();
    text_.update({{"trained", !summary.fit},
                  {"parameters", parameters_text(json::parse(model_->describe()))},
                  {"chains",
                   {{"exist", summary.chains.draws > 0},
                    {"r_hat", fmt::format("{:.3f}", judged_r_hat(summary.chains))},
                    {"size", fmt::format("{:.0f} of {}", summary.chains.effective_sample_size,
                                         summary.chains.draws)},
                    {"acceptance", fmt::format("{:.0f}%", 100 * summary.chains.acceptance)},
                    {"jumps", fmt::format("{:.0f}%", 100 * summary.chains.jump_acceptance)},
                    {"step_size", fmt::format("{:.2g}", summary.chains.step_size)}}},
                  {"rows", survey_.rows},
                  {"surprising", fmt::format("{:.1f}%", 100 * survey_.surprising / survey_.weight)},
                  {"strangest", explain_rows(*model_, survey_)}});
    plots_["curve"] = summary.curve;
    plots_["bestStep"] = summary.best_step;
  }

  void add_comparisons() {
    const auto data = frame_.place(survey_.sample);
    const auto drawn = frame_.place(draws_);
    for (const auto& [name, ends] :
         {std::pair("low", frame_.low), std::pair("high", frame_.high)}) {
      auto values = to_vector(ends);
      for (const auto j : model_->stored().places_of_dates()) values[j] = 1970 + values[j] / kYear;
      plots_[name] = values;
    }
    text_["continuous"] = json::array();
    for (std::int64_t j = 0; j < data.size(1); ++j) {
      if (!model_->levels()[j].empty()) continue;
      text_["continuous"].push_back(model_->columns()[j]);
      plots_["columns"].push_back({{"column", j},
                                   {"data", rounded(bin_heights(data.select(1, j)))},
                                   {"model", rounded(bin_heights(drawn.select(1, j)))}});
    }
    text_["worst"] = worst_pairs(*model_, survey_.sample, draws_);
    text_["pairs"] = plots_["pairs"] = json::array();
    const auto dots = data.size(0) > 0 ? std::min(kDots, data.size(0)) : kDots;
    for (const auto& pair : pairs_.unbind()) {
      text_["pairs"].push_back(names_of(pair));
      plots_["pairs"].push_back(
          {{"axes", to_vector(pair)},
           {"data", rounded(data.slice(0, 0, dots).index_select(1, pair))},
           {"model", rounded(drawn.slice(0, 0, dots).index_select(1, pair))}});
    }
  }

  void add_rules() {
    const auto& rules = model_->stored().rules();
    const auto broken = rules.broken(survey_.sample).to(at::kDouble).mean(0);
    text_["rules"] = json::array();
    for (std::int64_t i = 0; const auto& rule : rules.all())
      text_["rules"].push_back({{"text", rule.text(model_->columns())},
                                {"broken", fmt::format("{:.2g}%", 100 * scalar(broken[i++]))}});
    const auto& checks = model_->summary().checks;
    if (const auto copying = std::ranges::find(checks, "copying", &FitCheck::name);
        copying != checks.end())
      text_["copying"] = {{"excess", fmt::format("{:+.1f}", 100 * copying->value)},
                          {"passed", copying->warning.empty()}};
  }

  void add_slice() {
    if (slice_.numel() == 0) return;
    // The draw that is nearest the middle of all columns.
    const auto whole = at::where(draws_.isnan(), std::get<0>(draws_.nanmedian(0)), draws_);
    const auto placed = frame_.place(whole);
    const auto anchor = whole
        [(placed - std::get<0>(placed.median(0))).square().sum(1).argmin().item<std::int64_t>()];
    const auto slice = map_slice(*model_, anchor, slice_, frame_.low.index_select(0, slice_),
                                 frame_.high.index_select(0, slice_), generator_);
    text_["slice"] = names_of(slice_);
    // Of a table with other kinds of column, two numbers say too little to come first.
    text_["leads_with_slice"] =
        is_slice_asked_ ||
        model_->stored().to<Joint>("be mapped").smooth_columns().numel() == draws_.size(1);
    plots_["slice"] = {{"axes", to_vector(slice_)},
                       {"energies", rounded(slice.energies)},
                       {"scores", rounded(slice.scores)},
                       {"frames", rounded(slice.frames)}};
  }

  [[nodiscard]] json names_of(const Tensor& pair) const {
    const auto& columns = model_->columns();
    return {{"across", columns[pair[0].item<std::int64_t>()]},
            {"up", columns[pair[1].item<std::int64_t>()]}};
  }

  const Model* model_;
  Generator generator_;
  Tensor draws_;
  Tensor pairs_;
  Tensor slice_;
  Survey survey_;
  Frame frame_;
  bool is_slice_asked_;
  json text_;
  json plots_;
};

}  // namespace

std::string render(const Model& model, const Options& options) {
  if (model.is_log()) return render_log(model, options);
  if (!options.incidents.empty())
    throw bad_input("`incidents` is for a model of a log. Leave it out.");
  if (options.rate)
    throw bad_input("`rate` is for the report on a log. For a table's alarms, use eval.");
  if (model.stored().as<Forecasting>() != nullptr) return render_predictor(model, options);
  return model.stored().as<Labelling>() != nullptr ? render_conditional(model, options)
                                                   : Page(model, options).html(options);
}

}  // namespace ergon::report
