#include "rows/model.hpp"

#include "core/options.hpp"
#include "core/text/names.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr double kFewGaps = 0.2;  // As a share of a row.

}  // namespace

Tensor RowModel::ranks(const Tensor& x, const Tensor& energies) const {
  const auto energies_at = [&](const Tensor& places) {
    return energies.defined() ? energies.index_select(0, places)
                              : marginal_energy(x.index_select(0, places));
  };
  const auto of_complete = [&](const Tensor& rows) {
    const auto own = energies_at(complete_rows(x));
    return at::stack({share_as_high(held_out_energies, own), surprise(rows, own)}, 1);
  };
  return by_completeness(x, of_complete, [&](const Tensor& rows) {
    // A row is estimated as its references are, so that equal ones tie. Only where most of a wide
    // row is there does that error hardly count, and its own energy serves.
    const auto is_full =
        (rows.isnan().mean(1, /*keepdim=*/false, at::kDouble) < kFewGaps) & estimates_references();
    auto estimates = at::empty({rows.size(0)}, at::kDouble);
    if (is_full.any().item<bool>())
      estimates.masked_scatter_(is_full, energies_at(incomplete_rows(x).masked_select(is_full)));
    if (!is_full.all().item<bool>())
      estimates.masked_scatter_(~is_full, ranking_energy(rows.index({~is_full})));
    // The slack lets equal rows tie, whatever the rounding in their batches.
    const auto own = to_vector(estimates - 1e-5);
    auto ranked = at::empty({rows.size(0), 2}, at::kDouble);
    for (std::size_t row = 0; const auto& block : rows.split(PatternReferences::kBlockRows)) {
      for (const auto& ranking : patterns_.summaries(block)) {
        std::ranges::copy(rank_among(ranking, own[row]), &values_of(ranked)[2 * row]);
        ++row;
      }
    }
    return ranked;
  });
}

Scores RowModel::judge(const Tensor& x, const Tensor& energies) const {
  const auto ranked = ranks(x, energies);
  return {
      .energy = energies,
      .p_value = ranked.select(1, 0),
      .anomaly = with_rules(
          x, neighbours ? neighbours->anomaly(neighbours->marginal_surprise(x), ranked.select(1, 1))
                        : ranked.select(1, 1))};
}

const Rules& RowModel::rules() const {
  static const Rules none;
  return none;
}

Tensor RowModel::inputs() const {
  return at::ones({std::ssize(columns)}, at::kBool)
      .index_fill_(0, targets, false)
      .nonzero()
      .flatten();
}

std::vector<std::string> RowModel::names_at(const Tensor& places) const {
  std::vector<std::string> names;
  for (const auto j : values_of<std::int64_t>(places)) names.push_back(columns.at(j));
  return names;
}

Levels RowModel::levels_at(const Tensor& places) const {
  Levels some;
  for (const auto j : values_of<std::int64_t>(places)) some.push_back(levels.at(j));
  return some;
}

std::vector<std::size_t> RowModel::places_of_dates() const {
  return require_columns(columns, dates, source);
}

Tensor Completing::completions(const Tensor& x, std::int64_t count, Generator& generator) const {
  auto rows = x.unsqueeze(1).repeat({1, count, 1});
  for (const auto holed = incomplete_rows(x); const auto row : values_of<std::int64_t>(holed))
    rows[row].copy_(sample_given(x.narrow(0, row, 1), count, generator));
  return rows;
}

nlohmann::json RowModel::describe() const {
  auto description = StoredModel::describe();
  description.update({{"columns", columns},
                      {"categories", levels},
                      {"context", context->names()},
                      {"statistics", calibration->names()},
                      {"views", calibration->views()},
                      {"log_z", summary.log_z.value},
                      {"log_z_error", summary.log_z.error}});
  return description;
}

NamedTensors RowModel::tensors() const {
  auto all = own_tensors();
  all.insert({{"held_out_energies", held_out_energies}, {"references", references}});
  for (const auto& [name, tensor] : tensors_of(*context)) all["context." + name] = tensor;
  for (const auto& [name, tensor] : tensors_of(*calibration)) all["calibration." + name] = tensor;
  return all;
}

void RowModel::restore(const Archive& stored, const std::vector<std::int64_t>& given) {
  const auto& description = stored.description;
  columns = description.at("columns");
  levels = checked_levels(description.at("categories"), columns);
  dates = description.value("dates", dates);
  held_out_energies = stored.tensor("held_out_energies");
  references = stored.tensor("references");
  TORCH_CHECK(references.dim() == 2 && references.size(1) == std::ssize(columns));
  context = std::make_shared<Context>(description.at("context"), given, std::ssize(columns));
  stored.restore(tensors_of(*context), "context.");
  calibration =
      std::make_shared<Calibration>(description.at("statistics"), description.at("views"));
  stored.restore(tensors_of(*calibration), "calibration.");
}

void RowModel::calibrate_on(const Tensor& x, const Tensor& energies) {
  held_out_energies = as_reference(energies);
  calibration->fit({residuals(x.index_select(0, energies.argsort()), held_out_energies)});
}

Tensor checked_shares(const std::vector<double>& shares) {
  for (const double share : shares) {
    if (std::isnan(share) || share <= 0 || share >= 1)
      throw bad_input("each of the `quantiles` must be between 0 and 1, but one is {}.", share);
  }
  return at::tensor(shares);
}

Estimator estimator_named(std::string_view name) {
  if (name.empty()) return Estimator::usual;
  std::optional<std::string> text(name);
  check_option(estimate_option(text));
  if (name == "mode") return Estimator::mode;
  return name == "mean" ? Estimator::mean : Estimator::median;
}

Tensor interval_shares(double level) {
  if (std::isnan(level) || level <= 0 || level >= 1)
    throw bad_input("the level is {}, but it must be between 0 and 1.", level);
  return at::tensor({(1 - level) / 2, (1 + level) / 2});
}

}  // namespace ergon
