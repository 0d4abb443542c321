#include "report/report.hpp"

#include "archive/summary_json.hpp"
#include "core/errors.hpp"
#include "core/text/names.hpp"
#include "inference/diagnostics.hpp"
#include "io/cells/cells.hpp"
#include "io/cells/dates.hpp"
#include "report/graph_view.hpp"
#include "report/parameters.hpp"
#include "evaluation/slice.hpp"
#include "evaluation/survey.hpp"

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
constexpr std::int64_t kAllRanges = 16;  // As in page.html.
constexpr std::int64_t kMostRanges = 6;
constexpr std::int64_t kUsualRows = 8;
constexpr double kBlameLevel = 0.99;

/// Nested lists, to three decimals. NaN becomes null.
json rounded(const Tensor& values) {
  if (values.dim() == 1) return to_vector((values * 1000).round() / 1000);
  auto list = json::array();
  for (const auto& part : values.unbind()) list.push_back(rounded(part));
  return list;
}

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

/// `[N, columns]`: how much each cell adds to its row's energy.
Tensor cell_costs(const Model& model, const Tensor& rows) {
  const auto holed = rows.unsqueeze(1).repeat({1, rows.size(1), 1});
  holed.diagonal(0, 1, 2).fill_(NAN);
  return model.energy(rows).unsqueeze(1) - model.energy(holed.flatten(0, 1)).view_as(rows);
}

/// Shaped like `row`: the range that the other cells lead the model to expect of each number. A
/// range takes a thousand draws, so a wide row has them only where its `excesses` of cost are
/// highest.
std::pair<std::vector<double>, std::vector<double>> expected_ranges(const Model& model,
                                                                    const Tensor& row,
                                                                    const Tensor& excesses) {
  const auto numbers = continuous_columns(model.levels());
  const auto chosen =
      numbers
          .take(excesses.take(numbers)
                    .nan_to_num(-INFINITY)
                    .argsort(/*stable=*/true, 0, /*descending=*/true)
                    .slice(0, 0, numbers.numel() > kAllRanges ? kMostRanges : kAllRanges))
          .unsqueeze(1);
  const auto expected =
      model.impute(row.expand({chosen.numel(), -1}).scatter(1, chosen, NAN), kBlameLevel);
  const auto in_row = [&](const Tensor& ends) {
    return to_vector(at::full_like(row, NAN).put_(chosen, ends.gather(1, chosen)));
  };
  return {in_row(expected.low), in_row(expected.high)};
}

/// Each cell beside the range that the rest of its row leads the model to expect.
json explain_rows(const Model& model, const Survey& survey, const Tensor& draws) {
  const auto columns = survey.strangest.size(1);
  const auto usual_costs = cell_costs(model, draws.slice(0, 0, kUsualRows)).mean(0);
  auto rows = json::array();
  for (std::int64_t i = 0; i < survey.strangest.size(0); ++i) {
    const auto row = survey.strangest[i];
    const auto costs = cell_costs(model, row.unsqueeze(0))[0];
    const auto values = to_vector(row);
    const auto [low, high] =
        expected_ranges(model, row, (costs - usual_costs).masked_fill(row.isnan(), NAN));
    auto cells = json::array();
    for (std::int64_t j = 0; j < columns; ++j) {
      if (const auto& levels = model.levels()[j]; !levels.empty()) {
        // How likely the level is, given the rest of its row.
        const double chance = std::exp(-scalar(costs[j]));
        cells.push_back({{"value", level_name(levels, values[j])},
                         {"odd", chance < 1 - kBlameLevel},
                         {"expected", fmt::format("{:.3g}% likely", 100 * chance)}});
        continue;
      }
      const bool is_date = std::ranges::count(model.dates(), model.columns()[j]) > 0;
      const auto spell = [&](double value, int digits) {
        return is_date ? io::spell_iso(value) : fmt::format("{:.{}g}", value, digits);
      };
      cells.push_back(
          {{"value", std::isnan(values[j]) ? "" : spell(values[j], 6)},
           {"odd", values[j] < low[j] || values[j] > high[j]},
           {"expected", std::isnan(low[j]) ? "" : spell(low[j], 5) + " to " + spell(high[j], 5)}});
    }
    rows.push_back({{"place", survey.places[i]},
                    {"anomaly", fmt::format("{:.3g}", scalar(survey.anomalies[i]))},
                    {"p_value", fmt::format("{:.2g}", scalar(survey.p_values[i]))},
                    {"cells", cells}});
  }
  return rows;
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
        pairs_(dependent_pairs(draws_, model.stored().smooth_columns())),
        slice_(options.slice.empty() ? pairs_.slice(0, 0, 1).flatten()
                                     : chosen_pair(model, options.slice, draws_)),
        survey_(survey_rows(model, options, generator_)),
        frame_(at::cat({survey_.sample, draws_})) {
    text_ = {{"columns", model.columns()}, {"has_data", !options.data.empty()}};
    add_findings();
    add_graph();
    add_comparisons();
    add_slice();
  }

  [[nodiscard]] std::string html(const Options& options) const {
    return make_page(options, model_->summary(), kPage, text_, script_with(plots_, kScript));
  }

 private:
  void add_graph() {
    if (const auto graph = draw_graph(model_->stored().dependencies()); !graph.is_null())
      text_["graph"] = graph;

    if (const auto margins = compare_margins(*model_, survey_.margins); !margins["bars"].empty())
      text_["margins"] = margins;
  }

  void add_findings() {
    const auto& summary = model_->summary();
    text_.update({{"trained", !summary.fit},
                  {"parameters", parameters_text(json::parse(model_->describe()))},
                  {"chains",
                   {{"r_hat", fmt::format("{:.3f}", judged_r_hat(summary.chains))},
                    {"size", fmt::format("{:.0f} of {}", summary.chains.effective_sample_size,
                                         summary.chains.draws)},
                    {"acceptance", fmt::format("{:.0f}%", 100 * summary.chains.acceptance)},
                    {"jumps", fmt::format("{:.0f}%", 100 * summary.chains.jump_acceptance)},
                    {"step_size", fmt::format("{:.2g}", summary.chains.step_size)}}},
                  {"rows", survey_.rows},
                  {"surprising", fmt::format("{:.1f}%", 100 * survey_.surprising / survey_.weight)},
                  {"strangest", explain_rows(*model_, survey_, draws_)}});
    plots_["curve"] = summary.curve;
    plots_["bestStep"] = summary.best_step;
  }

  void add_comparisons() {
    const auto data = frame_.place(survey_.sample);
    const auto drawn = frame_.place(draws_);
    plots_["low"] = to_vector(frame_.low);
    plots_["high"] = to_vector(frame_.high);
    text_["continuous"] = json::array();
    for (std::int64_t j = 0; j < data.size(1); ++j) {
      if (!model_->levels()[j].empty()) continue;
      text_["continuous"].push_back(model_->columns()[j]);
      plots_["columns"].push_back({{"column", j},
                                   {"data", rounded(bin_heights(data.select(1, j)))},
                                   {"model", rounded(bin_heights(drawn.select(1, j)))}});
    }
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

  void add_slice() {
    if (slice_.numel() == 0) return;
    // The draw that is nearest the middle of all columns.
    const auto placed = frame_.place(draws_);
    const auto anchor = draws_
        [(placed - std::get<0>(placed.median(0))).square().sum(1).argmin().item<std::int64_t>()];
    const auto slice = map_slice(*model_, anchor, slice_, frame_.low.index_select(0, slice_),
                                 frame_.high.index_select(0, slice_), generator_);
    text_["slice"] = names_of(slice_);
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
  json text_;
  json plots_;
};

}  // namespace

std::string render(const Model& model, const Options& options) {
  if (model.is_log()) return render_log(model, options);
  if (options.rate)
    throw bad_input("`rate` is for the report on a log. For a table's alarms, use eval.");
  if (model.stored().is_predictor) return render_predictor(model, options);
  return model.stored().is_crf() ? render_conditional(model, options)
                                 : Page(model, options).html(options);
}

}  // namespace ergon::report
