#include "io/table_reader.hpp"
#include "report/report.hpp"
#include "rows/prediction_scores.hpp"

namespace ergon::report {
namespace {

using nlohmann::json;

constexpr std::string_view kPage =
#include "predictor.html.inc"
    ;
constexpr std::string_view kScript =
#include <ranges>
#include "predictor.js.inc"
    ;

constexpr std::int64_t kDots = 1000;
constexpr std::int64_t kPlaces = 96;
constexpr std::int64_t kHeights = 96;
constexpr std::int64_t kMostLevelsShown = 12;
constexpr std::size_t kMostInputsShown = 20;

/// An axis that holds the finite values.
struct Axis {
  explicit Axis(const Tensor& all) {
    const auto values = all.masked_select(all.isfinite());
    if (values.numel() == 0) return;
    low = scalar(values.min());
    high = scalar(values.max());
    const double margin = 0.04 * (high - low) + 1e-9 * std::abs(low) + 1e-300;
    low -= margin;
    high += margin;
  }

  [[nodiscard]] Tensor place(const Tensor& values) const { return (values - low) / (high - low); }
  [[nodiscard]] json ends() const { return {low, high}; }

  double low = 0;
  double high = 1;
};

class PredictorPage {
 public:
  PredictorPage(const Model& model, const Options& options)
      : model_(&model),
        stored_(&model.stored()),
        predictor_(stored_->as<Forecasting>()),
        found_(model.summary().predictions.value_or(Predictions())),
        scores_(found_.model),
        rows_(stored_->references) {
    if (!options.data.empty()) score_data(options);
    choose_input(options.slice);
    text_.update({{"has_data", !options.data.empty()}, {"inputs", json::array()}});
    for (std::int64_t t = 0; t < stored_->targets.numel(); ++t)
      add_target(t, !options.data.empty());
    add_inputs();
  }

  [[nodiscard]] std::string html(const Options& options) const {
    return make_page(options, model_->summary(), kPage, text_, script_with(plots_, kScript));
  }

 private:
  void score_data(const Options& options) {
    auto reader = io::open_rows(options.data, *model_, options.format, options.weights);
    auto reporter = options.reporter();
    auto generator = seeded_generator(options.seed);
    PredictionScores scores(*stored_, /*has_curves=*/true);
    std::int64_t count = 0;
    std::int64_t outside = 0;
    auto kept = at::empty({0, rows_.size(1) + 1}, at::kDouble);
    while (const auto block = reader.next()) {
      const auto& x = block->rows;
      scores.add(x, predictor_->forecast(x, scores.shares(), Estimator::mean), block->weights);
      outside += predictor_->is_outside(x).sum().item<std::int64_t>();
      // The rows with the lowest uniforms are an even sample.
      kept = at::cat({kept, at::cat({at::rand({x.size(0), 1}, generator, at::kDouble), x}, 1)});
      kept = kept.index_select(0, kept.select(1, 0).argsort().slice(0, 0, kDots));
      reporter.step("scoring rows", count += x.size(0));
    }
    reporter.report_notices(reader.notices());
    scores_ = scores.result();
    sample_ = kept.slice(1, 1);
    text_ = {{"rows", count}, {"outside", outside}};
  }

  /// The others stay as in the kept row that is nearest the middle of every number.
  void choose_input(const std::vector<std::string>& slice) {
    const auto inputs = stored_->inputs();
    if (slice.size() > 1) throw bad_input("a predictor's `slice` is one input.");
    const auto names = stored_->names_at(inputs);
    const auto name = slice.empty() ? found_.inputs.at(0).column : slice[0];
    input_ =
        inputs[static_cast<std::int64_t>(require_columns(names, {name}, "the list of inputs")[0])]
            .item<std::int64_t>();
    const auto others = rows_.index_fill(1, at::cat({stored_->targets, at::tensor({input_})}), 0);
    const auto gaps = (others - std::get<0>(others.nanmedian(0))).abs();
    along_ = rows_[(gaps / (gaps.nanmean(0) + 1e-300)).nan_to_num(3).sum(1).argmin()].clone();
    along_.index_fill_(0, stored_->targets, NAN);

    const auto cells = rows_.select(1, input_);
    const auto& levels = model_->levels()[input_];
    text_.update({{"input", model_->columns()[input_]},
                  {"is_date", std::ranges::count(model_->dates(), model_->columns()[input_]) > 0},
                  {"is_alone", inputs.numel() == 1},
                  {"input_levels", json::array()}});
    auto values = at::linspace(scalar(cells.nanquantile(0.005)), scalar(cells.nanquantile(0.995)),
                               kPlaces, at::kDouble);
    if (!levels.empty()) {
      const auto counts = without_nans(cells).to(at::kLong).bincount();
      const auto shown =
          std::get<0>(counts.argsort(0, /*descending=*/true).slice(0, 0, kMostLevelsShown).sort());
      for (const auto level : values_of<std::int64_t>(shown))
        text_["input_levels"].push_back(levels[level]);
      values = shown.repeat_interleave(kPlaces / shown.numel()).to(at::kDouble);
    }
    across_ = {scalar(values[0]),
               std::max(scalar(values[-1]), std::nextafter(scalar(values[0]) + 1e-6, HUGE_VAL))};
    plots_["across"] = levels.empty() ? json(across_) : json();
    along_ = along_.repeat({values.numel(), 1});
    along_.select(1, input_).copy_(values);
    expected_ =
        predictor_->forecast(along_, at::tensor({0.05, 0.95, 0.003, 0.997}), Estimator::mean);
  }

  void add_target(std::int64_t t, bool has_data) {
    const auto j = stored_->targets[t].item<std::int64_t>();
    const auto& levels = model_->levels()[j];
    json text = {{"name", model_->columns()[j]},
                 {"scores", scores_line(scores_.at(t))},
                 {"is_number", levels.empty()},
                 {"levels", json::array()}};
    json plot = {{"calibration", scores_[t].calibration}};
    levels.empty() ? add_density(t, j, plot) : add_probabilities(levels, text, plot);
    if (levels.empty() && has_data) {
      const auto pairs =
          at::stack({predictor_->forecast(sample_, {}, Estimator::mean).estimates.select(1, t),
                     sample_.select(1, j)},
                    1);
      const Axis both(pairs);
      plot.update({{"both", both.ends()}, {"pairs", rounded(both.place(pairs))}});
    }
    text_["targets"].push_back(text);
    plots_["targets"].push_back(plot);
  }

  void add_density(std::int64_t t, std::int64_t j, json& plot) const {
    const auto quantiles = expected_.quantiles.select(1, t);
    const Axis up(quantiles);
    // From quantiles, the picture shows heaps and whole values as well as it does a smooth density.
    const auto shares = (at::arange(2 * kHeights, at::kDouble) + 0.5) / (2 * kHeights);
    const auto places =
        up.place(predictor_->forecast(along_, shares, Estimator::mean).quantiles.select(1, t)) *
        kHeights;
    const auto heights = at::arange(kHeights, at::kDouble) + 0.5;
    const auto gaps = places.diff(1, 1);
    const auto widths = at::cat({gaps, gaps.slice(1, -1)}, 1)
                            .minimum(at::cat({gaps.slice(1, 0, 1), gaps}, 1))
                            .clamp_min(0.9)
                            .unsqueeze(2);
    const auto masses =
        ((-((places.unsqueeze(2) - heights) / widths).square() / 2).exp() / widths).sum(1);
    plot.update({{"up", up.ends()},
                 {"density", rounded((masses / masses.amax(1, /*keepdim=*/true)).t())},
                 {"lines",
                  rounded(up.place(at::stack({expected_.estimates.select(1, t),
                                              quantiles.select(1, 0), quantiles.select(1, 1)})))}});
    if (stored_->inputs().numel() > 1 || !model_->levels()[input_].empty() || !sample_.defined())
      return;
    plot["dots"] =
        rounded(at::stack({(sample_.select(1, input_) - across_[0]) / (across_[1] - across_[0]),
                           up.place(sample_.select(1, j))},
                          1));
  }

  void add_probabilities(const std::vector<std::string>& levels, json& text, json& plot) {
    const auto own = expected_.probabilities.narrow(1, first_level_, std::ssize(levels));
    first_level_ += std::ssize(levels);
    const auto shown = std::get<0>(
        own.amax(0).argsort(0, /*descending=*/true).slice(0, 0, kMostLevelsShown).sort());
    for (const auto level : values_of<std::int64_t>(shown)) text["levels"].push_back(levels[level]);
    plot["levels"] = rounded(own.index_select(1, shown).t());
  }

  void add_inputs() {
    // A model that stores no moves has only what its likelihood loses.
    const auto size_of = [](const InputEffect& input) {
      return std::max(0.0, input.moves.empty() ? input.loss : input.moves[0]);
    };
    const auto shown =
        std::span(found_.inputs).first(std::min(found_.inputs.size(), kMostInputsShown));
    const double largest = std::ranges::max(shown | std::views::transform(size_of));
    text_["moved"] =
        shown[0].moves.empty() ? nlohmann::json() : nlohmann::json(found_.model[0].column);
    for (const auto& input : shown)
      text_["inputs"].push_back(
          {{"name", input.column},
           {"size", fmt::format("{:.3g}", size_of(input))},
           {"width", std::lround(100 * size_of(input) / (largest + 1e-300))}});
  }

  const Model* model_;
  const RowModel* stored_;
  const Forecasting* predictor_;
  Predictions found_;
  std::vector<TargetScores> scores_;
  Tensor rows_;
  Tensor sample_;  // Of the data, if there is any.
  std::int64_t input_ = 0;
  std::array<double, 2> across_{};
  Tensor along_;  // Rows that differ only in that input.
  Forecast expected_;
  std::int64_t first_level_ = 0;
  json text_ = json::object();
  json plots_;
};

}  // namespace

std::string render_predictor(const Model& model, const Options& options) {
  return PredictorPage(model, options).html(options);
}

}  // namespace ergon::report
