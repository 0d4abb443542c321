#include "scoring/calibration.hpp"

namespace ergon {

std::vector<std::string> Calibration::statistics_for(std::int64_t coordinates, bool is_in_time) {
  if (coordinates == 0 && !is_in_time) return {"energy"};
  auto kinds = statistic_kinds();
  std::erase_if(kinds, [&](const StatisticKind& kind) { return kind.has_memory && !is_in_time; });
  return names_in(kinds);
}

Calibration::Calibration(std::vector<std::string> statistics, std::size_t views)
    : names_(std::move(statistics)) {
  TORCH_CHECK(!names_.empty() && names_[0] == "energy" && views > 0 && views <= 2);
  for (std::size_t view = 0; view < views; ++view) {
    for (const auto& name : names_) {
      const auto kind = find_in(statistic_kinds(), name, "statistic");
      entries_.push_back(
          {.statistic = register_module(fmt::format("{}{}", name, view), kind.make()),
           .view = view,
           .memory = kind.has_memory ? std::optional(memories_++) : std::nullopt});
    }
  }
}

void Calibration::fit(const Views& views, const Tensor& averages, const TailShape& each,
                      const TailShape& joint) {
  for (const auto& entry : entries_) entry.statistic->fit(views[entry.view], own(entry, averages));
  tails_.set_data(fit_joint_tails(statistics(views, averages), each, joint));
}

Tensor Calibration::evidence(const Views& views) const {
  std::vector<Tensor> parts;
  for (const auto& entry : entries_) {
    if (entry.memory) parts.push_back(entry.statistic->evidence(views.at(entry.view)));
  }
  return at::cat(parts, 1);
}

Tensor Calibration::statistics(const Views& views, const Tensor& averages) const {
  std::vector<Tensor> parts;
  parts.reserve(entries_.size());
  for (const auto& entry : entries_)
    parts.push_back(entry.statistic->value(views.at(entry.view), own(entry, averages)));
  return at::stack(parts, 1);
}

Tensor Calibration::shares(const Views& views, const Tensor& averages) const {
  std::vector<Tensor> parts;
  parts.reserve(entries_.size());
  for (const auto& entry : entries_)
    parts.push_back(entry.statistic->shares(views.at(entry.view), own(entry, averages)));
  return at::stack(parts, 1);
}

}  // namespace ergon
