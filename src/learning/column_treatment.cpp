#include "learning/column_treatment.hpp"

#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "learning/column_profile.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kSampleRows = 100000;
constexpr std::size_t kFewestLevelsToWarp = 10;
constexpr std::int64_t kFewestValues = 10;

// In standard deviations of the column: the largest residual that is only rounding, and the noise
// that then gives the column a width of its own.
constexpr double kCollinearResidual = 1e-3;
constexpr double kCollinearNoise = 1e-2;

Tensor observed(const Tensor& column) { return column.masked_select(column.isnan().logical_not()); }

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
  std::vector<std::string> constant;
  std::vector<std::string> integer;
  std::vector<std::string> rounded;
  std::vector<std::string> inflated;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto all = observed(x.select(1, j));
    if (all.numel() < kFewestValues) {
      throw bad_input("column {:?} has {} values, and needs at least {}. Leave it out.", names[j],
                      all.numel(), kFewestValues);
    }
    const auto [lowest, highest] = all.aminmax();
    if (scalar(lowest) == scalar(highest)) {
      constants_[j] = lowest;
      constant.push_back(fmt::format("{:?} (always {})", names[j], scalar(lowest)));
      continue;
    }
    // A sample can miss the few rows in which a column varies.
    auto values = observed(sample.select(1, j));
    if (values.numel() < kFewestValues || scalar(values.min()) == scalar(values.max()))
      values = all;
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
  const auto complete =
      sample.index_select(0, sample.isnan().any(1).logical_not().nonzero().flatten());
  if (complete.size(0) < sample.size(1) + kFewestValues) return;
  const auto deviations = complete.std(0, /*unbiased=*/false);
  const auto standard = (complete - complete.mean(0)) / deviations;
  const auto correlations = standard.t().mm(standard) / complete.size(0);

  std::vector<std::int64_t> independent;
  std::vector<std::string> collinear;
  for (std::int64_t j = 0; j < sample.size(1); ++j) {
    if (!constants_[j].isnan().item<bool>() || scalar(deviations[j]) == 0) continue;
    const auto others = at::tensor(independent, at::kLong);
    const auto shared = correlations[j].index_select(0, others);
    const auto slopes =
        at::linalg_solve(correlations.index_select(0, others).index_select(1, others), shared);
    if (1 - scalar(slopes.dot(shared)) > kCollinearResidual * kCollinearResidual) {
      independent.push_back(j);
      continue;
    }
    // Warps would bend the plane that these columns lie on.
    std::vector<std::string> sources;
    for (const auto& source : others.masked_select(slopes.abs() > kCollinearResidual).unbind()) {
      sources.push_back(names[source.item<std::int64_t>()]);
      warpable_[source.item<std::int64_t>()] = 0;
    }
    warpable_[j] = 0;
    noises_[j].deviation = kCollinearNoise * scalar(deviations[j]);
    collinear.push_back(fmt::format("{:?} (from {:?})", names[j], fmt::join(sources, " and ")));
  }
  note(notices_, "Copies or linear functions of other columns, given 1% of noise", collinear);
}

void ColumnTreatment::spread(const Tensor& x, Generator& generator) const {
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
