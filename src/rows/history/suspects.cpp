#include "core/text/names.hpp"
#include "rows/history/context_fit.hpp"
#include "rows/history/running.hpp"
#include "scoring/tail.hpp"

namespace ergon {
namespace {

constexpr double kFar = 6;  // In robust deviations.
// The same of the whole column. A smooth one makes wide swings by nature.
constexpr double kFarOverall = 2;
constexpr double kFarIfSmooth = 5;
constexpr double kSmooth = 0.5;               // Its steps over its spread.
constexpr double kLargestShare = 0.08;        // Any longer, and it is a regime.
constexpr std::int64_t kRowsForFault = 2000;  // Any more frequent, and it is a habit.
constexpr std::int64_t kFewestRows = 200;     // Fewer do not show what is usual.

/// As a Gaussian's would be. It is 0 if most values are.
double robust_deviation(const Tensor& offsets) {
  return scalar(offsets.abs().nanquantile(0.8)) / 1.28;
}

Tensor spikes_in(const Tensor& values) {
  const auto offsets = (values - running_medians(values, kSpikeWindow)).abs();
  const double deviation = robust_deviation(offsets);
  if (!(deviation > 0)) return at::zeros_like(values, at::kBool);
  return suspects_among(offsets.nan_to_num(0) + deviation) & (offsets > kFar * deviation);
}

Tensor excursions_in(const Tensor& values) {
  const auto count = values.size(0);
  const auto usual = running_medians(values, count / 4);
  const double overall = robust_deviation(values - values.nanmedian());
  const bool is_smooth = robust_deviation(values.diff()) < kSmooth * overall;
  auto found = at::zeros_like(values, at::kBool);
  for (const std::int64_t window : {11, 41}) {
    if (count < 16 * window) continue;
    const auto medians = running_medians(values, window);
    const auto offsets = (medians - usual).abs();
    const double deviation = robust_deviation(offsets);
    if (!(deviation > 0)) continue;
    auto far =
        offsets > std::max(kFar * deviation, (is_smooth ? kFarIfSmooth : kFarOverall) * overall);
    // To dwell on a value that the column often passes through is no fault.
    const auto others = values.masked_fill(far, NAN).nanquantile(at::tensor({0.02, 0.98}));
    far &= (medians < others[0]) | (medians > others[1]);
    found |= at::max_pool1d(far.to(at::kFloat).unsqueeze(0), window, 1, window / 2)[0] > 0;
  }
  const auto starts = (found.to(at::kLong).diff() > 0).sum().item<std::int64_t>();
  const bool are_rare =
      starts <= 3 + count / kRowsForFault && scalar(found.mean(at::kDouble)) <= kLargestShare;
  return are_rare ? found : at::zeros_like(found);
}

}  // namespace

Suspects find_suspects(const OrderedLog& log, const Tensor& x, const Tensor& numbers,
                       const std::vector<std::string>& names, Notices& notices) {
  const auto lengths = at::tensor(log.series).bincount();
  const auto hidden = at::zeros_like(x, at::kBool);
  auto is_lasting = at::zeros({x.size(0)}, at::kBool);
  for (std::int64_t first = 0; const auto length : values_of<std::int64_t>(lengths)) {
    for (const auto j : values_of<std::int64_t>(numbers)) {
      if (length < kFewestRows) continue;
      const auto values = x.narrow(0, first, length).select(1, j).contiguous();
      const auto lasting = excursions_in(values);
      is_lasting.narrow(0, first, length) |= lasting;
      hidden.narrow(0, first, length).select(1, j).copy_(lasting | spikes_in(values));
    }
    first += length;
  }
  const auto rows = hidden.any(1).sum().item<std::int64_t>();
  // In a wide log, each column's few can add up to much of it.
  if (rows == 0 || scalar(is_lasting.mean(at::kDouble)) > 2 * kLargestShare)
    return {.cells = at::zeros_like(hidden), .is_lasting = at::zeros_like(is_lasting)};
  std::vector<std::string> columns;
  for (const auto all = hidden.any(0).nonzero().flatten();
       const auto j : values_of<std::int64_t>(all))
    columns.push_back(names[j]);
  notices.emplace_back(
      "suspects_hidden",
      fmt::format("There is a spike or a passing shift in {}, in {}. Training takes those cells "
                  "for faults and leaves them out, so rows like them will raise alarms.",
                  list_names(columns), counted(rows, "row")));
  return {.cells = hidden, .is_lasting = is_lasting};
}

}  // namespace ergon
