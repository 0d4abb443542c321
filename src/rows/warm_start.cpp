#include "rows/warm_start.hpp"

#include <c10/util/hash.h>

#include "archive/script_potential.hpp"
#include "legacy/models.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr double kMostStrangers =
    0.002;  // The share of values that a transform may have no place for.
constexpr std::int64_t kCheckedRows = 20000;
constexpr std::int64_t kScoredRows = 1000;
constexpr double kManyAlarms = 0.1;  // Ten times the default rate.
constexpr double kSlack = 0.02;      // Nats a row.

/// The first column with values past its transform's bounds or its last date, or on none of its
/// levels.
std::optional<std::int64_t> misfit_column(const Schema& schema, const Tensor& x) {
  const auto some = x.slice(0, 0, std::nullopt, 1 + x.size(0) / kCheckedRows);
  const auto parts = schema.parts_of(some);
  const auto is_later = schema.is_later(some);
  for (std::int64_t i = 0; const auto& transform : schema.transforms()) {
    const auto values = parts.select(1, i);
    auto fits = values.isnan();
    if (transform.has_coordinate())
      fits |= (values >= transform.bounds.low - transform.tolerance) &
              (values <= transform.bounds.high + transform.tolerance);
    for (const auto& level : transform.levels)
      fits |=
          (values - level.value).abs() <= transform.tolerance + Transform::rounding_of(level.value);
    fits &= ~is_later.select(1, i++);
    if (scalar(fits.mean(at::kDouble)) < 1 - kMostStrangers) return transform.column;
  }
  return std::nullopt;
}

template <class Stored>
std::shared_ptr<Stored> rebuilt(Archive& archive, const std::string& file) {
  try {
    upgrade(archive);
    auto model = Stored::rebuild(archive);
    model->recall(archive.description);
    return model;
  } catch (const std::exception&) {
    throw bad_input("{} describes a model that is inconsistent. Use a file that ergon wrote.",
                    file);
  }
}

}  // namespace

WarmStart::WarmStart(Tensor given_rows, TrainOptions given)
    : rows(std::move(given_rows)), options(std::move(given)) {
  const auto& file = options.init;
  if (file.empty() || !options.targets.empty()) return;
  auto archive = read_archive(read_file(file, kLargestModelBytes), file);
  checksum = c10::sha1(archive.bytes).str();
  const auto kind = archive.description.value("kind", nlohmann::json());
  if (kind == "predictor")
    throw bad_input("{} is a predictor, which `init` cannot continue. Train it afresh.", file);
  if (kind == "table") table = rebuilt<TableModel>(archive, file);
  if (kind == "log") log = rebuilt<LogModel>(archive, file);
  if (!log && (!table || table->architecture.potential == kScriptPotential))
    throw bad_input(
        "`init` takes a model that train made of a table with a built-in potential, and {} is not "
        "one.",
        file);
  if (table && !options.time.empty())
    throw bad_input(
        "{} takes its rows as independent, so it cannot start a model with `time`. Leave `init` "
        "out.",
        file);
  adopt_architecture();
  log ? adopt_columns(*log) : adopt_columns(*table);
  if (!table) return;
  if (const auto j = misfit_column(*table->schema, rows))
    start_afresh(fmt::format("The column {} has values that the old model has no place for",
                             in_quotes(table->columns[*j])));
  if (!table) return;
  // Its transforms were shaped to where the rows lay.
  const auto some = rows.slice(0, 0, std::nullopt, 1 + rows.size(0) / kScoredRows);
  const auto whole = some.index({some.isfinite().all(1)});
  if (whole.size(0) > 0 &&
      scalar((table->judge(whole).anomaly > 2).mean(at::kDouble)) > kManyAlarms)
    start_afresh("The new rows have moved far from the old");
}

void WarmStart::adopt_architecture() {
  if (log && options.time.empty()) options.time = log->columns[0];
  if (log && options.series.empty() && find_column(options.columns, log->series, "the table"))
    options.series = log->series;
  auto hidden = table ? table->architecture.hidden : std::vector<std::int64_t>();
  if (log && log->network) hidden = log->network->shape().hidden;
  if ((!options.hidden.empty() && !hidden.empty() && options.hidden != hidden) ||
      (table && options.potential.value_or(table->architecture.potential) !=
                    table->architecture.potential) ||
      options.base || options.preprocess)
    throw bad_input(
        "`init` keeps its model's `potential`, `hidden`, `base` and `preprocess`. Leave those "
        "out.");
  if (!hidden.empty()) options.hidden = hidden;
  if (const auto base = (table ? table->settings : log->settings).value("base", nlohmann::json());
      base.is_string())
    options.base = base;
  if (!table) return;
  options.potential = table->architecture.potential;
  options.preprocess = table->settings.value("preprocess", "auto");
}

void WarmStart::adopt_columns(const RowModel& old) {
  const auto given = column_names(options.columns, rows.sizes(), kMostTrainedColumns);
  const auto levels = checked_levels(options.levels, given);
  auto wanted = old.columns;
  if (!options.series.empty()) wanted.push_back(options.series);
  const auto places = require_columns(given, wanted, "the table");
  if (wanted.size() != given.size())
    throw bad_input(
        "{} has the columns {}, and the table has more. Choose the same with `columns`.",
        options.init, list_names(old.columns));
  rows = rows.detach()
             .to(at::kCPU, at::kDouble)
             .index_select(1, at::tensor(std::vector<std::int64_t>(places.begin(), places.end())));
  options.columns = wanted;
  options.levels = old.levels;
  options.dates = old.dates;
  if (!options.series.empty()) options.levels.push_back(levels[places.back()]);

  std::string stranger;
  for (std::int64_t j = 0; j < std::ssize(old.columns); ++j) {
    const auto& own = levels[places[j]];
    auto& known = options.levels[j];
    if (own.empty() != known.empty())
      throw bad_input(
          "the column {} is a number in one of the table and {}, and a category in the other.",
          in_quotes(wanted[j]), options.init);
    if (own.empty()) continue;
    require_cells(rows.narrow(1, j, 1), {wanted[j]}, {own}, "train");
    std::vector<double> indices;
    for (const auto& level : own) {
      indices.push_back(static_cast<double>(std::ranges::find(known, level) - known.begin()));
      if (indices.back() < static_cast<double>(known.size())) continue;
      known.push_back(level);
      stranger = wanted[j];
    }
    const auto cells = rows.select(1, j);
    cells.copy_(0 * cells + at::tensor(indices).take(cells.nan_to_num(0).to(at::kLong)));
  }
  if (!stranger.empty())
    start_afresh(fmt::format("The column {} has a level that the old model has not seen",
                             in_quotes(stranger)));
}

void WarmStart::start_afresh(std::string_view cause) {
  notices.emplace_back(
      "fresh_start", fmt::format("{}, so training takes only the columns and the settings from {}.",
                                 cause, options.init));

  table = nullptr;
  log = nullptr;
}

MixtureParameters WarmStart::old_mixture() const {
  return dynamic_cast<const GaussianMixture&>(*table->proposal).moments();
}

MixtureParameters WarmStart::blended(const MixtureParameters& mixture,
                                     const PreparedData& data) const {
  if (!table) return mixture;
  const auto old = old_mixture();
  const auto energy_of = [&](const MixtureParameters& tried) {
    return scalar(GaussianMixture(tried).energy(data.validation.rows.z).mean());
  };
  // A blend of blends would grow with every generation.
  const auto both = blend(mixture, old, 0.5);
  return old.weights.size(0) <= 2 * std::max<std::int64_t>(mixture.weights.size(0), 64) &&
                 energy_of(both) < energy_of(mixture)
             ? both
             : mixture;
}

bool WarmStart::continues(const PreparedData& data, const Density& base, Notices& told) const {
  if (!table) return false;
  if (!find_potential(table->architecture.potential).starts_at_base) return true;
  const auto& z = data.validation.rows.z;
  const auto energies = make_target(*table->potential)->energy(z.to(at::kDouble));
  // The new base was chosen on these rows, so it must win clearly.
  const auto losses = energies + table->summary.log_z.value - base.energy(z);
  const bool is_better =
      scalar(losses.mean()) <
      kSlack + (base.includes_mixture() ? 2 * scalar(losses.std()) / std::sqrt(losses.numel()) : 0);
  told.emplace_back(
      "warm_start",
      is_better ? fmt::format("Training continues from the weights of {}.", options.init)
                : fmt::format("A new base fits the new rows better than the weights of {}, so "
                              "those are not used.",
                              options.init));
  return is_better;
}

void WarmStart::copy_weights_to(torch::nn::Module& potential) const {
  const auto old = table ? tensors_of(*table->potential) : tensors_of(*log->network);
  for (const auto& [name, tensor] : tensors_of(potential)) {
    if (old.contains(name)) tensor.set_data(old.at(name).to(tensor.scalar_type()).clone());
  }
}

}  // namespace ergon
