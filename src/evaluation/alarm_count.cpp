#include "core/text/names.hpp"
#include "evaluation/watch.hpp"

namespace ergon::report {
namespace {

constexpr double kFarMore = 3;  // Times the rate.
constexpr double kMoved = 1.7;  // In deviations, over the rows that raise an alarm.
constexpr double kFurthest = 100;
constexpr std::size_t kMostNamed = 6;

}  // namespace

AlarmCount::AlarmCount(const Model& model, double rate)
    : columns_(model.columns()),
      levels_(model.levels()),
      rate_(rate),
      is_log_(model.is_log()),
      can_continue_(!model.summary().fit && !model.summary().predictions),
      sums_(at::zeros({3, std::ssize(columns_)}, at::kDouble)) {}

void AlarmCount::add(std::int64_t count, const Tensor& departures) {
  rows += count;
  if (!departures.defined()) return;
  alarms += departures.size(0);
  const auto values = departures.clamp(-kFurthest, kFurthest);
  sums_ = sums_ + at::stack({0 * values + 1, values, values.square()}).nansum(1);
}

void AlarmCount::pool(const Ranks& ranks) {
  for (auto* count : {&rows, &alarms}) *count = ranks.count(*count);
  ranks.sum(sums_);
}

bool AlarmCount::is_far_too_many() const {
  const double allowed = rate_ * static_cast<double>(rows);
  return static_cast<double>(alarms) >= kFarMore * allowed + 3 * std::sqrt(allowed) + 5;
}

std::vector<std::int64_t> AlarmCount::moved_columns() const {
  if (!is_far_too_many()) return {};

  const auto sizes = (sums_[2] / sums_[0].clamp_min(1)).sqrt();
  const double least = std::max(kMoved, std::sqrt(scalar(sizes.max())));
  std::vector<std::int64_t> moved;
  for (const auto order = sizes.argsort(0, /*descending=*/true);
       const auto j : values_of<std::int64_t>(order)) {
    if (scalar(sizes[j]) >= least && moved.size() < kMostNamed) moved.push_back(j);
  }
  return moved;
}

std::vector<std::string> AlarmCount::moved() const {
  std::vector<std::string> names;
  for (const auto j : moved_columns()) names.push_back(columns_[j]);
  return names;
}

std::string AlarmCount::notice(std::string_view span) const {
  if (!is_far_too_many()) return {};
  std::vector<std::string> items;
  for (const auto j : moved_columns()) {
    const double lean = scalar(sums_[1][j] / (sums_[0][j] * sums_[2][j]).sqrt());
    const auto* how = lean > 0 ? "higher" : "lower";
    if (std::abs(lean) < 0.6) how = "more varied";
    items.push_back(fmt::format("{} ({})", in_quotes(columns_[j]),
                                levels_[j].empty() ? how : "unusual levels"));
  }
  const auto* const none_moved =
      is_log_ ? "No one column has moved far: see the episodes for the cause."
              : "No one column has moved far, so what has changed is how they go together.";
  return fmt::format(
      "{:.0f}% of {} rows raise an alarm, where {:.2g}% should. {} If that is the new normal, "
      "train on such rows{}.",
      100 * static_cast<double>(alarms) / static_cast<double>(rows), span, 100 * rate_,
      items.empty() ? none_moved
                    : fmt::format("These columns have moved: {}.", fmt::join(items, ", ")),
      can_continue_ ? " with `init`" : "");
}

}  // namespace ergon::report
