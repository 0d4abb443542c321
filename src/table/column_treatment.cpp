#include "table/column_treatment.hpp"

#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/rows.hpp"
#include "table/column_profile.hpp"
#include "table/column_ranges.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kSampleRows = 100000;
constexpr std::int64_t kRegressedCells = 500000;
constexpr std::size_t kFewestLevelsToWarp = 10;
constexpr std::int64_t kFewestValues = 10;

// In standard deviations of the column: the largest residual that is only rounding, and the noise
// that then gives the column a width of its own.
constexpr double kCollinearResidual = 1e-3;
constexpr double kCollinearNoise = 1e-2;

Tensor observed(const Tensor& column) { return column.masked_select(column.isnan().logical_not()); }

/// Those of `others` that column `j` is a linear function of, and none if it is not. No answer if
/// too few rows have all of these columns.
std::optional<std::vector<std::int64_t>> sources_of(const Tensor& rows, std::int64_t j,
                                                    std::vector<std::int64_t> others) {
  others.push_back(j);
  auto x = rows.index_select(1, at::tensor(others));
  x = x.index_select(0, complete_rows(x));
  if (x.size(0) < x.size(1) + kFewestValues) return std::nullopt;
  x = x - x[0];
  x -= x.mean(0);
  const auto scatter = x.t().mm(x);
  const auto lengths = at::where(scatter.diag() > 0, scatter.diag().sqrt(), 1.0);
  const auto correlations = scatter / lengths / lengths.unsqueeze(1);
  const auto shared = correlations[-1].slice(0, 0, -1);
  const auto slopes = at::linalg_pinv(correlations.slice(0, 0, -1).slice(1, 0, -1)).mv(shared);

  std::vector<std::int64_t> sources;
  if (1 - scalar(slopes.dot(shared)) > kCollinearResidual * kCollinearResidual) return sources;
  for (const auto& index : (slopes.abs() > kCollinearResidual).nonzero().unbind())
    sources.push_back(others[index.item<std::int64_t>()]);
  return sources;
}

void note(std::vector<std::string>& notices, std::string_view what,
          const std::vector<std::string>& items) {
  if (!items.empty()) notices.push_back(fmt::format("{}: {}.", what, fmt::join(items, ", ")));
}

}  // namespace

ColumnTreatment::ColumnTreatment(const Tensor& x, const std::vector<std::string>& names,
                                 Generator& generator)
    : constants_(at::full({x.size(1)}, NAN, at::kDouble)),
      warpable_(at::zeros({x.size(1)}, at::kDouble)),
      noises_(x.size(1)),
      chance_repeats_(static_cast<double>(x.size(0))) {
  const auto sample =
      x.size(0) <= kSampleRows
          ? x
          : x.index_select(0,
                           at::randperm(x.size(0), generator, at::kLong).slice(0, 0, kSampleRows));
  const auto ranges = column_ranges(x);
  std::vector<std::string> constant;
  std::vector<std::string> integer;
  std::vector<std::string> rounded;
  std::vector<std::string> inflated;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto [lowest, highest, count] = ranges[j];
    if (count < kFewestValues) {
      throw bad_input("column {:?} has {} values, and needs at least {}. Leave it out.", names[j],
                      count, kFewestValues);
    }

    if (lowest == highest) {
      constants_[j] = lowest;
      constant.push_back(fmt::format("{:?} (always {})", names[j], lowest));
      continue;
    }
    // A sample can miss the few rows in which a column varies.
    auto values = observed(sample.select(1, j));
    if (values.numel() < kFewestValues || scalar(values.min()) == scalar(values.max()))
      values = observed(x.select(1, j));
    const auto profile = profile_column(to_vector(values));
    noises_[j] = {
        .resolution = profile.resolution, .atoms = profile.atoms, .atom_width = profile.atom_width};
    // A warp would close in on a repeated value and sharpen it again.
    warpable_[j] = profile.atoms.empty() && profile.levels >= kFewestLevelsToWarp ? 1 : 0;
    chance_repeats_ /= static_cast<double>(profile.levels);

    if (profile.resolution > 0) {
      (profile.whole ? integer : rounded)
          .push_back(fmt::format("{:?} (step {:.3g})", names[j], profile.resolution));
    }
    if (!profile.atoms.empty()) {
      inflated.push_back(fmt::format("{:?} ({:.6g}; width {:.3g})", names[j],
                                     fmt::join(profile.atoms, " and "), profile.atom_width));
    }
  }
  if (std::ssize(constant) == x.size(1))
    throw bad_input("every column is constant, so there is no density to learn.");
  note(notices_, "Constant, so any other value counts as an anomaly", constant);
  note(notices_, "Integers, spread evenly over each step", integer);
  note(notices_, "Rounded, spread evenly over each step", rounded);
  note(notices_, "Heaped on single values, which are spread over a width", inflated);
  find_collinear(sample, names);
}

void ColumnTreatment::find_collinear(const Tensor& sample, const std::vector<std::string>& names) {
  const auto rows = sample.slice(0, 0, kRegressedCells / sample.size(1));
  std::vector<std::int64_t> independent;
  std::vector<std::string> collinear;
  for (std::int64_t j = 0; j < rows.size(1); ++j) {
    if (!constants_[j].isnan().item<bool>()) continue;
    auto sources = sources_of(rows, j, independent);
    // Too few rows have all of those columns, but a copy shows in a pair.
    for (std::size_t i = 0, pairs = sources ? 0 : independent.size();
         i < pairs && (!sources || sources->empty()); ++i) {
      sources = sources_of(rows, j, {independent[i]});
    }
    if (!sources || sources->empty()) {
      independent.push_back(j);
      continue;
    }
    // Warps would bend the plane that these columns lie on.
    std::vector<std::string> source_names;
    for (const auto source : *sources) {
      source_names.push_back(names[source]);
      warpable_[source] = 0;
    }
    warpable_[j] = 0;
    noises_[j].deviation = kCollinearNoise * scalar(observed(rows.select(1, j)).std());
    collinear.push_back(
        fmt::format("{:?} (from {:?})", names[j], fmt::join(source_names, " and ")));
  }
  note(notices_, "Copies or linear functions of other columns, given 1% of noise", collinear);
}

void ColumnTreatment::dequantise(const Tensor& x, Generator& generator) const {
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto& noise = noises_[j];
    auto column = x.select(1, j);
    if (noise.resolution > 0 || !noise.atoms.empty()) {
      auto widths = at::full_like(column, noise.resolution);
      for (const double atom : noise.atoms) widths.masked_fill_(column == atom, noise.atom_width);
      column += widths * (at::rand({x.size(0)}, generator, at::kDouble) - 0.5);
    }
    if (noise.deviation > 0)
      column += noise.deviation * at::randn({x.size(0)}, generator, at::kDouble);
  }
}

}  // namespace ergon
