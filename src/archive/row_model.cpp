#include "archive/row_model.hpp"

#include "ergon/model.hpp"

namespace ergon {
namespace {

/// A model that has its own score, at x = centre + z · widths.
class Standardised final : public Target {
 public:
  Standardised(const RowModel& model, AutogradTarget::Function decode, Tensor widths)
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

  const RowModel* model_;
  AutogradTarget::Function decode_;
  Tensor widths_;
};

}  // namespace

Tensor RowModel::ranks(const Tensor& x, const Tensor& energies) const {
  const auto rank = [&](const Tensor& own, const Tensor& sorted, const Tensor& hidden) {
    return at::stack({share_as_high(sorted, own), surprises(tails_(hidden), own)}, 1);
  };
  const auto of_complete = [&](const Tensor& rows) {
    return rank(
        energies.defined() ? energies.index_select(0, complete_rows(x)) : marginal_energy(rows),
        held_out_energies, at::zeros({x.size(1)}, at::kBool));
  };
  return by_completeness(x, of_complete, [&](const Tensor& rows) {
    // The slack lets equal rows tie, whatever the rounding in their batches.
    const auto own = ranking_energy(rows) - 1e-5;
    return by_pattern(rows, [&](const Tensor& some, const Tensor& hidden) {
      return rank(own.index_select(0, some), references_(hidden), hidden);
    });
  });
}

Scores RowModel::judge(const Tensor& x, const Tensor& energies) const {
  const auto ranked = ranks(x, energies);
  return {.energy = energies,
          .p_value = ranked.select(1, 0),
          .anomaly = neighbours ? neighbours->anomaly(neighbours->marginal_surprise(x),
                                                      ranked.select(1, 1))
                                : ranked.select(1, 1)};
}

Tensor RowModel::best(const Tensor& /*x*/) const {
  throw bad_input("best: only a CRF has labels. Use impute.");
}

LatentSpace RowModel::latent_space(const Tensor& draws) const {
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

nlohmann::json RowModel::describe() const {
  auto description = StoredModel::describe();
  description.update({{"columns", columns},
                      {"categories", levels},
                      {"log_z", summary.log_z.value},
                      {"log_z_error", summary.log_z.error}});
  return description;
}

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
  return stored_->marginal_score(checked_rows(*stored_, x, "score")).to(x.options());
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
  return stored_->sample(count, generator);
}

Tensor Model::sample(std::int64_t count, const Tensor& given, std::uint64_t seed) const {
  check_count(count);
  if (at::atleast_2d(given).size(0) != 1)
    throw bad_input("sample: given must be one row, but it is {}.", c10::str(given.sizes()));
  auto generator = seeded_generator(seed);
  return stored_->sample_given(checked_rows(*stored_, at::atleast_2d(given), "sample"), count,
                               generator);
}

Imputation Model::impute(const Tensor& x, double level) const {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw bad_input("impute: the level is {}, but it must be between 0 and 1.", level);
  const auto rows = checked_rows(*stored_, x, "impute");
  const auto incomplete = incomplete_rows(rows);
  const auto filled = stored_->impute(rows.index_select(0, incomplete), level);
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

Tensor Model::best(const Tensor& x) const {
  return stored_->best(checked_rows(*stored_, x, "best")).to(x.options());
}

const std::vector<std::string>& Model::columns() const { return stored_->columns; }

const Levels& Model::levels() const { return stored_->levels; }
const std::vector<std::string>& Model::dates() const { return stored_->dates; }

bool Model::is_log() const { return stored_->has_clock; }

const Summary& Model::summary() const { return stored_->summary; }

std::string Model::describe() const { return stored_->describe().dump(); }

LogState::LogState(Model model) : model_(std::move(model)), scorer_(model_.stored().scorer()) {}
LogState::LogState(LogState&&) noexcept = default;
LogState& LogState::operator=(LogState&&) noexcept = default;
LogState::~LogState() = default;

Reading LogState::step(const Tensor& row) {
  const auto x = checked_rows(model_.stored(), at::atleast_2d(row), "step");
  if (x.size(0) != 1) throw bad_input("step: give one row, and not {}.", x.size(0));
  const auto scores = scorer_->score(x, {});
  const auto& log_z = model_.summary().log_z;
  return {.log_density = log_z.trusted ? -scalar(scores.energy) - log_z.value : NAN,
          .p_value = scalar(scores.p_value),
          .anomaly = scalar(scores.anomaly)};
}

}  // namespace ergon
