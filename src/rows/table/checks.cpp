#include "core/hash.hpp"
#include "core/options.hpp"
#include "core/text/names.hpp"
#include "inference/trees/boosting.hpp"
#include "rows/table/assessment.hpp"
#include "scoring/fit_checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kComparedRows = 2000;
constexpr std::int64_t kComparedCells = 100000;
constexpr std::int64_t kMostDiscriminated = 5000;  // With fewer rows, the trees miss fine faults.
constexpr std::int64_t kAffordableTransitions = 500000;  // For all of their draws.
/// Good samples score under 0.6. A stronger judge, with more real rows, gives poor ones up to 0.1
/// more.
constexpr double kTellingAuroc = 0.63;
constexpr std::int64_t kEnoughDistances = 200;
constexpr double kManyStrays = 0.1;
constexpr double kManySurprises = 0.2;  // Where 0.05 is right.
constexpr double kManyDuplicates = 0.5;
constexpr double kStrongDependence = 0.5;

/// A remedy, if the model is not the most flexible one.
std::string_view other_model(const TableModel& model) {
  if (model.architecture.potential == defaults::kPotential)
    return model.settings.value("base", nlohmann::json()).is_null() ? ""
                                                                    : ", or leave `base` unset";
  return ", or try `potential = neural`";
}

/// To float32's digits, so that no check tells 0.3 from 0.1 + 0.2.
Tensor without_last_digits(const Tensor& rows) {
  const auto [mantissas, exponents] = at::frexp(rows);
  return at::ldexp(mantissas.to(at::kFloat).to(at::kDouble), exponents.to(at::kDouble));
}

/// Up to three names, of the highest `values` that reach `least`.
std::vector<std::string> leading_columns(const TableModel& model, const Tensor& values,
                                         double least) {
  std::vector<std::string> names;
  for (const auto order = values.argsort(0, /*descending=*/true).slice(0, 0, 3);
       const auto j : values_of<std::int64_t>(order)) {
    if (scalar(values[j]) >= least) names.push_back(model.columns[j]);
  }
  return names;
}

/// So that the trees cannot know a row by a copy of it in another fold.
Tensor with_copies_in_one_fold(const Tensor& rows) {
  const auto folds = static_cast<std::int64_t>(kDiscriminationFolds);
  const auto order = hash_rows(rows, 0).argsort().slice(0, 0, rows.size(0) / folds * folds);
  return rows.index_select(0, order.view({folds, -1}).t().flatten());
}

/// The held-out rows alone are too few to show a fault, so training rows join them. The check on
/// copying sees if the model has only learnt those by heart.
CheckResult check_discrimination(const TableModel& model, const CompletedRows& rows, Tensor draws,
                                 bool has_copies) {
  const auto most =
      std::min({kMostDiscriminated, std::max<std::int64_t>(60, kComparedCells / draws.size(1)),
                std::max(draws.size(0), kAffordableTransitions / model.drawing.transitions)});
  const auto some = without_last_digits(at::cat({rows.held_out, rows.training}).slice(0, 0, most));
  const auto real = has_copies ? with_copies_in_one_fold(some) : some.contiguous();
  auto generator = seeded_generator(0);
  if (draws.size(0) < real.size(0)) draws = model.sample_whole(real.size(0), generator);
  const auto drawn = without_last_digits(draws.slice(0, 0, real.size(0))).contiguous();
  const auto [auroc, error, importance] =
      discriminate(values_of(real), values_of(drawn), draws.size(1));
  const auto columns =
      leading_columns(model, at::tensor(importance), 0.5 * std::ranges::max(importance));
  return judge(
      {.name = "discrimination", .value = auroc, .columns = columns}, error, kTellingAuroc, 1,
      fmt::format(
          "Its samples are easy to tell from real rows (AUROC {:.2f}, where 0.5 is perfect), "
          "mostly by {}. Check how those columns are typed{}, or add rows.",
          auroc, list_names(columns), other_model(model)));
}

/// From each held-out row, and each draw, to the nearest training row.
struct Distances {
  Tensor held_out;
  Tensor draws;
  Tensor real;  ///< The held-out rows', and if those are few, some training rows' to another.
};

Distances measure_distances(const Tensor& training, const Tensor& held_out, const Tensor& draws) {
  const auto centres = training.nanmean(0).nan_to_num(0);
  const auto spreads = (training - centres)
                           .square()
                           .nanmean(0)
                           .sqrt()
                           .nan_to_num(1)
                           .maximum(1e-9 * centres.abs() + 1e-300);
  const auto standard = [&](const Tensor& rows) {
    return ((rows - centres) / spreads).nan_to_num(0).clamp(-1e6, 1e6);
  };
  const auto nearest = [&, known = standard(training)](const Tensor& rows) {
    return at::cdist(standard(rows), known).amin(1);
  };
  const auto usual = nearest(held_out);
  const auto more = std::max<std::int64_t>(0, kEnoughDistances - usual.size(0));
  const auto among = at::cdist(standard(training.slice(0, 0, more)), standard(training));
  // Neither a row nor its copies count as near to it.
  among.masked_fill_(among < 1e-5, std::numeric_limits<float>::max());
  return {.held_out = usual, .draws = nearest(draws), .real = at::cat({usual, among.amin(1)})};
}

/// Samples that are further from every training row than nearly all real rows are.
CheckResult check_strays(const TableModel& model, const Distances& distances) {
  const auto& real = distances.real;
  const double share =
      scalar((distances.draws > 1.05 * real.quantile(0.98) + 1e-6).mean(at::kDouble));
  return judge({.name = "stray_samples", .value = share}, 2 / static_cast<double>(real.size(0)),
               kManyStrays, 0.5,
               fmt::format("{:.0f}% of its samples fall where there is no data. Add rows{}.",
                           100 * share, other_model(model)));
}

/// If the density is right, real rows are as surprising as its own samples.
CheckResult check_calibration(const TableModel& model, const Tensor& draws) {
  const auto& real = model.held_out_energies;
  const auto bar = model.target().energy(draws).quantile(0.95);
  const double share = scalar((real > bar + 1e-6 * (1 + bar.abs())).mean(at::kDouble));
  return judge({.name = "calibration", .value = share},
               error_of_share(kManySurprises, real.size(0)), kManySurprises, 1,
               fmt::format("It is too sure of itself: {:.0f}% of held-out rows are stranger than "
                           "all but 5% of its samples. Its p-values hold, but its intervals are "
                           "too narrow. Add rows, or leave columns out.",
                           100 * share));
}

CheckResult check_duplicates(const Duplicates& duplicates) {
  return judge({.name = "duplicates", .value = duplicates.share}, 0, kManyDuplicates, 2,
               fmt::format("{:.0f}% of the rows are duplicates, so it learnt from far fewer than "
                           "the file has. If they are copies by mistake, delete them.",
                           100 * duplicates.share));
}

/// Numbers the long stretches that sorting or partitioning by some of `[D, N]` columns left.
Tensor sorted_groups(const Tensor& columns) {
  constexpr std::int64_t kGroupRows = 20;
  const auto changes = at::constant_pad_nd(columns.diff(1, 1) != 0, {1, 0});
  const auto few = (kGroupRows * changes.sum(1) < columns.size(1)).nonzero().flatten();
  auto groups = at::zeros({columns.size(1)}, at::kLong);
  for (std::int64_t before = -1; before < groups[-1].item<std::int64_t>();) {
    before = groups[-1].item<std::int64_t>();
    for (const auto j : values_of<std::int64_t>(few)) {
      const auto finer = (changes[j] | at::constant_pad_nd(groups.diff() != 0, {1, 0})).cumsum(0);
      const auto count = finer[-1].item<std::int64_t>() + 1;
      const auto pairs = at::stack({groups.to(at::kDouble), columns[j]}, 1);
      // In a group, a value that has ended does not come back.
      if (kGroupRows * count <= columns.size(1) &&
          std::get<0>(
              at::unique_dim(std::get<0>(at::unique_consecutive(pairs, false, false, 0)), 0))
                  .size(0) == count)
        groups = finer;
    }
  }
  return groups;
}

/// The largest rank correlation of a column between one row and the next. Copies do not count, and
/// nor does what a sorted group's rows share.
CheckResult check_neighbours(const TableModel& model, const Tensor& rows) {
  auto x = rows.slice(0, 0, std::max(kComparedRows, 10 * kComparedCells / rows.size(1)))
               .detach()
               .to(at::kCPU, at::kDouble);
  x = at::where(x.isnan(), std::get<0>(x.nanmedian(0)), x).nan_to_num(0);
  x = std::get<0>(at::unique_consecutive(x, false, false, 0)).t().contiguous();
  const auto sorted = std::get<0>(x.sort(1));
  auto ranks = (at::searchsorted(sorted, x) +
                at::searchsorted(sorted, x, /*out_int32=*/false, /*right=*/true))
                   .to(at::kDouble);
  const auto groups = sorted_groups(x);
  const auto sizes = groups.bincount();
  const auto sums = ranks.new_zeros({x.size(0), sizes.size(0)}).index_add_(1, groups, ranks);
  ranks -= (sums / sizes).index_select(1, groups);
  const auto correlations =
      ((ranks.slice(1, 1) * ranks.slice(1, 0, -1)).sum(1) / ranks.square().sum(1)).nan_to_num(0);
  const auto columns = leading_columns(model, correlations, kStrongDependence);
  return judge(
      {.name = "neighbours", .value = scalar(correlations.max()), .columns = columns},
      1 / std::sqrt(x.size(1)), kStrongDependence, 1.5,
      fmt::format(
          "Each row resembles the one before it (correlation {:.2f}, in {}). That is "
          "harmless if the file is only sorted. If it is a log, expect false alarms on later "
          "rows, and train it with `time`.",
          scalar(correlations.max()), list_names(columns)));
}

}  // namespace

std::vector<FitCheck> check_fit(const TableModel& model, const Tensor& rows,
                                const PreparedData& data, const CompletedRows& completed,
                                const Tensor& draws, const Deadline& deadline) {
  std::vector findings{check_duplicates(data.duplicates)};
  if (rows.defined()) findings.push_back(check_neighbours(model, rows));
  // Weights make copies of rows. Among levels alone, rows are equal by nature.
  const bool has_copies = (!rows.defined() || data.duplicates.are_copies) &&
                          model.schema->layout().continuous > 0 && completed.held_out.size(0) >= 10;
  if (!deadline.has_passed())
    findings.push_back(check_discrimination(model, completed, draws, has_copies));
  if (!deadline.has_passed()) {
    const auto distances =
        measure_distances(without_last_digits(completed.training),
                          without_last_digits(completed.held_out), without_last_digits(draws));
    findings.insert(findings.end(), {check_strays(model, distances),
                                     check_copying(distances.held_out, distances.draws, "rows")});
  }
  if (!deadline.has_passed()) findings.push_back(check_calibration(model, draws));
  return worst_first(std::move(findings));
}

}  // namespace ergon
