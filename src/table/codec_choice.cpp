#include "table/codec_choice.hpp"

#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "core/rows.hpp"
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

/// Gives those columns jitter, and lists them.
std::vector<std::string> find_collinear(const Tensor& sample, const std::vector<std::string>& names,
                                        std::vector<Codec>& codecs) {
  const auto rows = sample.slice(0, 0, kRegressedCells / sample.size(1));
  std::vector<std::int64_t> independent;
  std::vector<std::string> collinear;
  for (std::int64_t j = 0; j < rows.size(1); ++j) {
    if (codecs[j].type == Codec::Type::constant) continue;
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
      codecs[source].warped = false;
    }
    codecs[j].warped = false;
    codecs[j].jitter = kCollinearNoise * scalar(observed(rows.select(1, j)).std());
    collinear.push_back(
        fmt::format("{:?} (from {:?})", names[j], fmt::join(source_names, " and ")));
  }
  return collinear;
}

}  // namespace

CodecChoice choose_codecs(const Tensor& x, const std::vector<std::string>& names,
                          std::vector<std::string>& notices, Generator& generator) {
  std::vector<Codec> codecs(x.size(1));
  // How many others a row would equal if the columns were independent.
  auto chance_repeats = static_cast<double>(x.size(0));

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
      codecs[j] = {.type = Codec::Type::constant, .centre = lowest};
      constant.push_back(fmt::format("{:?} (always {})", names[j], lowest));
      continue;
    }
    // A sample can miss the few rows in which a column varies.
    auto values = observed(sample.select(1, j));
    if (values.numel() < kFewestValues || scalar(values.min()) == scalar(values.max()))
      values = observed(x.select(1, j));
    const auto profile = profile_column(to_vector(values));
    // A warp would close in on a repeated value and sharpen it again.
    codecs[j] = {.type = profile.resolution > 0 ? Codec::Type::rounded : Codec::Type::continuous,
                 .step = profile.resolution,
                 .heaps = profile.atoms,
                 .heap_width = profile.atoms.empty() ? 0 : profile.atom_width,
                 .warped = profile.atoms.empty() && profile.levels >= kFewestLevelsToWarp};
    chance_repeats /= static_cast<double>(profile.levels);

    if (profile.resolution > 0) {
      (profile.whole ? integer : rounded)
          .push_back(fmt::format("{:?} (step {:.3g})", names[j], profile.resolution));
    }
    if (!profile.atoms.empty()) {
      codecs[j].type = Codec::Type::heaped;
      inflated.push_back(fmt::format("{:?} ({:.6g}; width {:.3g})", names[j],
                                     fmt::join(profile.atoms, " and "), profile.atom_width));
    }
  }
  if (std::ssize(constant) == x.size(1))
    throw bad_input("every column is constant, so there is no density to learn.");
  note(notices, "Constant, so any other value counts as an anomaly", constant);
  note(notices, "Integers, spread evenly over each step", integer);
  note(notices, "Rounded, spread evenly over each step", rounded);
  note(notices, "Heaped on single values, which are spread over a width", inflated);
  note(notices, "Copies or linear functions of other columns, given 1% of noise",
       find_collinear(sample, names, codecs));
  return {.codecs = codecs, .repeated_rows_are_copies = chance_repeats < 0.05};
}

}  // namespace ergon
