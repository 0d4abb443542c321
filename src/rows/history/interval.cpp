#include "rows/history/interval.hpp"

#include <fmt/format.h>

namespace ergon {

std::string SamplingInterval::spell(double step) const {
  if (!is_in_seconds) return fmt::format("{:.6g}", step);
  for (const auto& [unit, seconds] :
       {std::pair("days", 86400), std::pair("hours", 3600), std::pair("minutes", 60)}) {
    if (step >= 2 * seconds) return fmt::format("{:.4g} {}", step / seconds, unit);
  }
  return fmt::format("{:.4g} s", step);
}

Ticks SamplingInterval::ticks(const Tensor& x, const Tensor& steps, Tensor& rows) const {
  rows = at::repeat_interleave(1 + skipped(steps).to(at::kLong));
  const auto is_skipped = (rows == at::constant_pad_nd(rows, {0, 1}, -1).slice(0, 1)).unsqueeze(1);
  const auto own = steps.index_select(0, rows).unsqueeze(1);
  auto cells = x.index_select(0, rows);
  cells.slice(1, 1).masked_fill_(is_skipped, NAN);
  return {.x = cells,
          .paces = paces(own),
          .restarts = restarts(own).type_as(x),
          .is_skipped = is_skipped.type_as(x)};
}

}  // namespace ergon
