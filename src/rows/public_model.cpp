#include "ergon/model.hpp"
#include "rows/model.hpp"

namespace ergon {
namespace {

Tensor checked_rows(const RowModel& model, const Tensor& x, std::string_view operation) {
  if (x.dim() != 2 || x.size(1) != std::ssize(model.columns) || !x.is_floating_point()) {
    throw bad_input("{}: x must be [N, {}] floats, but it is {} {}.", operation,
                    model.columns.size(), c10::str(x.sizes()), c10::toString(x.scalar_type()));
  }
  auto rows = x.detach().to(at::kCPU, at::kDouble);
  require_cells(rows, model.columns, model.levels, operation, model.scores_unseen_levels);
  return rows;
}

/// The targets' cells may be left out, and are ignored if they are not.
Tensor checked_inputs(const RowModel& model, const Tensor& x, std::string_view operation) {
  auto rows = x.detach().cpu();
  if (x.dim() == 2 && x.is_floating_point() && model.has_targets()) {
    if (x.size(1) == model.inputs().numel()) rows = model.with_inputs(rows);
    if (rows.size(1) == std::ssize(model.columns)) rows = rows.index_fill(1, model.targets, NAN);
  }
  return checked_rows(model, rows, operation);
}

Tensor energies(const RowModel& model, const Tensor& x, std::string_view operation) {
  return model.marginal_energy(checked_rows(model, x, operation));
}

void check_count(std::int64_t count) {
  if (count < 0) throw bad_input("sample: the count is {}, but it must not be negative.", count);
}

}  // namespace

void Model::save(const std::filesystem::path& path) const { stored_->save(path); }

Tensor Model::energy(const Tensor& x) const {
  return energies(*stored_, x, "energy").to(x.options());
}

Tensor Model::score(const Tensor& x) const {
  return stored_->to<Joint>("give the density's slope")
      .marginal_score(checked_rows(*stored_, x, "score"))
      .to(x.options());
}

Tensor Model::log_prob(const Tensor& x) const {
  const auto& log_z = stored_->summary.log_z;
  if (!log_z.trusted) {
    throw bad_input(
        "log_prob: this model's log Z cannot be trusted, because {}. Use energy or "
        "p_value.",
        log_z.doubt);
  }
  return (-energies(*stored_, x, "log_prob") - log_z.value).to(x.options());
}

Tensor Model::p_value(const Tensor& x) const {
  return stored_->p_value(checked_rows(*stored_, x, "p_value")).to(x.options());
}

Tensor Model::anomaly(const Tensor& x) const {
  return stored_->judge(checked_rows(*stored_, x, "anomaly")).anomaly.to(x.options());
}

Tensor Model::sample(std::int64_t count, std::uint64_t seed) const {
  check_count(count);
  auto generator = seeded_generator(seed);
  return stored_->to<Joint>("draw whole rows").sample(count, generator);
}

Tensor Model::sample(std::int64_t count, const Tensor& given, std::uint64_t seed) const {
  check_count(count);
  if (at::atleast_2d(given).size(0) != 1)
    throw bad_input("sample: given must be one row, but it is {}.", c10::str(given.sizes()));
  auto generator = seeded_generator(seed);
  return stored_->to<Completing>("draw rows")
      .sample_given(checked_rows(*stored_, at::atleast_2d(given), "sample"), count, generator);
}

Imputation Model::impute(const Tensor& x, double level) const {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw bad_input("impute: the level is {}, but it must be between 0 and 1.", level);
  const auto rows = checked_rows(*stored_, x, "impute");
  const auto incomplete = incomplete_rows(rows);
  const auto filled =
      stored_->to<Completing>("fill in cells").impute(rows.index_select(0, incomplete), level);
  const auto merged = [&](const Tensor& some) {
    return rows.index_copy(0, incomplete, some).to(x.options());
  };
  auto probability = at::where(rows.isnan(), rows, 1.0);
  if (filled.probability.defined()) probability.index_copy_(0, incomplete, filled.probability);
  return {.mean = merged(filled.mean),
          .low = merged(filled.low),
          .high = merged(filled.high),
          .probability = probability.to(x.options())};
}

Prediction Model::predict(const Tensor& x, double level, std::string_view estimate) const {
  const auto& predictor = stored_->to<Forecasting>("predict");
  const auto rows = checked_inputs(*stored_, x, "predict");
  const auto [estimates, ends, probabilities] =
      predictor.forecast(rows, interval_shares(level), estimator_named(estimate));
  const auto outside = predictor.outside_column(rows).to(x.device());
  return {.estimate = estimates.to(x.options()),
          .low = ends.select(2, 0).to(x.options()),
          .high = ends.select(2, 1).to(x.options()),
          .probabilities = probabilities.to(x.options()),
          .outside = outside >= 0,
          .outside_column = outside};
}

Tensor Model::explain(const Tensor& x) const {
  return stored_->to<Forecasting>("give reasons")
      .effects(checked_inputs(*stored_, x, "explain"))
      .to(x.options());
}

Tensor Model::quantiles(const Tensor& x, const std::vector<double>& shares) const {
  return stored_->to<Forecasting>("predict")
      .forecast(checked_inputs(*stored_, x, "quantiles"), checked_shares(shares), Estimator::mean)
      .quantiles.to(x.options());
}

Tensor Model::sample_targets(const Tensor& x, std::uint64_t seed) const {
  auto generator = seeded_generator(seed);
  return stored_->to<Forecasting>("draw targets")
      .draw_targets(checked_inputs(*stored_, x, "sample_targets"), generator)
      .index_select(1, stored_->targets)
      .to(x.options());
}

std::vector<std::string> Model::targets() const { return stored_->names_at(stored_->targets); }

Tensor Model::best(const Tensor& x) const {
  return stored_->to<Labelling>("give the best labels")
      .best(checked_rows(*stored_, x, "best"))
      .to(x.options());
}

const std::vector<std::string>& Model::columns() const { return stored_->columns; }

const Levels& Model::levels() const { return stored_->levels; }
const std::vector<std::string>& Model::dates() const { return stored_->dates; }

bool Model::is_log() const { return stored_->has_clock(); }

const Summary& Model::summary() const { return stored_->summary; }

std::string Model::describe() const { return stored_->describe().dump(); }

LogState::LogState(Model model, double rate)
    : model_(std::move(model)), scorer_(model_.stored().scorer()) {
  if (std::isnan(rate) || rate <= 0 || rate > 1)
    throw bad_input("LogState: the rate is {}, but it must be above 0 and at most 1.", rate);
  scorer_->page_at({rate});
}
LogState::LogState(LogState&&) noexcept = default;
LogState& LogState::operator=(LogState&&) noexcept = default;
LogState::~LogState() = default;

Reading LogState::step(const Tensor& row) {
  const auto x = checked_rows(model_.stored(), at::atleast_2d(row), "step");
  if (x.size(0) != 1) throw bad_input("step: give one row, and not {}.", x.size(0));
  const auto scores = scorer_->score(x, {});
  const auto& log_z = model_.summary().log_z;
  Reading reading{.log_density = log_z.trusted ? -scalar(scores.energy) - log_z.value : NAN,
                  .p_value = scalar(scores.p_value),
                  .anomaly = scalar(scores.anomaly)};
  if (!model_.is_log()) return reading;
  const auto paging = scorer_->paging(0);
  const auto fields = values_of(paging.readings);
  reading.episode = std::llround(fields[Paging::kEpisode]);
  reading.opened = std::llround(fields[Paging::kOpened]);
  reading.closed = std::llround(fields[Paging::kClosed]);
  reading.learnt = fields[Paging::kLearnt] > 0;
  if (const auto sign = std::ranges::find_if(paging.signs, &Paging::Sign::opens);
      sign != paging.signs.end()) {
    reading.culprit = sign->column;
    reading.kind = kTroubleNames.at(static_cast<std::size_t>(sign->trouble));
  }
  return reading;
}

}  // namespace ergon
