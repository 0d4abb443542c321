#include "report/pair_gaps.hpp"

#include "io/cells/dates.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kGroups = 6;  // Of a column's values.
constexpr std::int64_t kMostColumns = 60;
constexpr std::int64_t kShownPairs = 6;
constexpr double kChance = 5;  // Deviations of χ². The worst of a thousand pairs stays under it.

/// A column's cells in a few groups.
struct Grouping {
  Tensor groups;
  std::vector<std::string> names;
};

Grouping by_levels(const Tensor& cells, const std::vector<std::string>& levels) {
  const auto indices = cells.nan_to_num(0).to(at::kLong);
  const auto counts = indices.bincount({}, std::ssize(levels) + 1)
                          .index_fill_(0, at::tensor({std::ssize(levels)}), -1);
  const auto order = counts.argsort(/*stable=*/true, 0, /*descending=*/true);
  Grouping grouping{.groups = order.argsort().take(indices).clamp_max(kGroups - 1), .names = {}};
  for (const std::size_t level : values_of<std::int64_t>(order) | std::views::take(kGroups))
    grouping.names.push_back(level < levels.size() ? levels[level] : "a new level");
  if (std::ssize(levels) > kGroups) grouping.names.back() = "any rarer level";
  return grouping;
}

Grouping by_quantiles(const Tensor& cells, bool is_date) {
  const auto shares = at::arange(1, kGroups, at::kDouble) / kGroups;
  const auto cuts =
      std::get<0>(at::unique_consecutive(cells.nanquantile(shares, 0, false, "lower")));
  Grouping grouping{.groups = at::bucketize(cells.contiguous(), cuts), .names = {}};
  std::string last;
  for (const double cut : to_vector(cuts)) {
    const auto text = is_date && !std::isnan(cut) ? io::spell_iso(cut) : fmt::format("{:.6g}", cut);
    grouping.names.push_back(last.empty() ? "up to " + text
                                          : fmt::format("over {} and up to {}", last, text));
    last = text;
  }
  grouping.names.push_back("over " + last);
  return grouping;
}

}  // namespace

nlohmann::json worst_pairs(const Model& model, const Tensor& data, const Tensor& draws) {
  auto pairs = nlohmann::json::array();
  const auto count = std::min(data.size(1), kMostColumns);
  if (data.size(0) == 0 || count < 2) return pairs;
  const auto rows = at::cat({data, draws});
  std::vector<Grouping> groupings;
  std::vector<Tensor> indicators;
  for (std::int64_t j = 0; j < count; ++j) {
    const auto cells = rows.select(1, j);
    const auto& levels = model.levels()[j];
    const auto& own = groupings.emplace_back(
        levels.empty()
            ? by_quantiles(cells, std::ranges::count(model.dates(), model.columns()[j]) > 0)
            : by_levels(cells, levels));
    indicators.push_back(
        ((own.groups.unsqueeze(1) == at::arange(kGroups)) & ~cells.isnan().unsqueeze(1))
            .to(at::kDouble));
  }
  // Each is `[count · count, groups · groups]`. A pair counts the rows that have both.
  const auto tables_of = [&, all = at::cat(indicators, 1)](std::int64_t first, std::int64_t end) {
    const auto some = all.slice(0, first, end);
    return some.t()
        .mm(some)
        .view({count, kGroups, count, kGroups})
        .transpose(1, 2)
        .reshape({count * count, -1});
  };
  const auto real = tables_of(0, data.size(0));
  const auto drawn = tables_of(data.size(0), rows.size(0));
  const auto real_rows = real.sum(1, /*keepdim=*/true);
  const auto drawn_rows = drawn.sum(1, /*keepdim=*/true);
  const auto terms =
      ((real / real_rows - drawn / drawn_rows).square() * real_rows * drawn_rows / (real + drawn))
          .nan_to_num(0);
  const auto freedom = (((real + drawn) > 0).sum(1) - 1).clamp_min(1);
  const auto excess = ((terms.sum(1) - freedom) / (2 * freedom).sqrt())
                          .masked_fill(at::ones({count, count}, at::kBool).tril().flatten() |
                                           (real_rows * drawn_rows == 0).flatten(),
                                       -HUGE_VAL);
  for (const auto order = excess.argsort(0, /*descending=*/true).slice(0, 0, kShownPairs);
       const auto pair : values_of<std::int64_t>(order)) {
    if (std::isinf(scalar(excess[pair]))) break;
    const auto cell = terms[pair].argmax().item<std::int64_t>();
    const auto share = [&](const Tensor& counts) {
      return fmt::format("{:.1f}%", 100 * scalar(counts[pair][cell] / counts[pair].sum()));
    };
    pairs.push_back({{"first", model.columns()[pair / count]},
                     {"second", model.columns()[pair % count]},
                     {"first_values", groupings[pair / count].names.at(cell / kGroups)},
                     {"second_values", groupings[pair % count].names.at(cell % kGroups)},
                     {"data", share(real)},
                     {"model", share(drawn)},
                     {"is_chance", scalar(excess[pair]) < kChance}});
  }
  return pairs;
}

}  // namespace ergon::report
