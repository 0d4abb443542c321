// Dates that are later than those of training. New rows have them by nature.

#include "table/schema.hpp"

namespace ergon {

void Schema::allow_later_dates(const Tensor& x, const std::vector<std::size_t>& dates) {
  if (dates.empty()) return;
  if (points_.size(0) != kPoints) use_points();
  const auto parts = parts_of(x);
  last_dates_.set_data(at::full({parts.size(1)}, Codec::kUnbounded, at::kDouble));
  later_costs_.set_data(at::zeros_like(last_dates_));
  stand_ins_.set_data(parts.new_zeros({kPoints, parts.size(1)}));
  for (std::int64_t i = 0; i < parts.size(1); ++i) {
    const auto& codec = codecs_[i];
    // The time since another date means the same later on.
    if (std::ranges::count(dates, codec.column) == 0 || codec.is_residual()) continue;
    const auto cells = x.select(1, codec.column);
    const auto known = cells.argsort().slice(0, 0, (~cells.isnan()).sum().item<std::int64_t>());
    if (known.numel() == 0) continue;
    // So does a weekday or a time of day, once the data has gone round it twice.
    const auto sorted = cells.take(known);
    const double cycle = codec.period * std::max(codec.divisor, 1.0);
    if (cycle > 0 && scalar(sorted[-1] - sorted[0]) >= 2 * cycle) continue;
    const auto own = parts.select(1, i).take(known);
    last_dates_[i] = sorted[-1];
    later_costs_[i] = std::log(std::get<0>(at::_unique(own)).numel());
    stand_ins_.select(1, i).copy_(
        own.take(((at::arange(kPoints, at::kDouble) + 0.5) * own.numel() / kPoints).to(at::kLong)));
  }
}

Tensor Schema::is_later(const Tensor& x) const {
  const auto cells = x.index_select(1, table("part_columns"));
  return last_dates_.numel() > 0 ? cells > last_dates_ : at::zeros_like(cells, at::kBool);
}

Schema::Encoded Schema::observed(const Tensor& x) const {
  if (last_dates_.numel() == 0) return x_to_y(x);
  const auto later = is_later(x);
  const auto [y, offsets] = parts_to_y(parts_of(x).masked_fill(later, NAN));
  return {.y = y, .offsets = offsets + later.type_as(x).mv(later_costs_)};
}

Tensor Schema::filled(const Tensor& x, const Tensor& drawn) const {
  auto rows = at::where(x.isnan(), drawn, x);
  if (last_dates_.numel() == 0) return rows;
  // A date that follows a later one was drawn to follow another.
  const auto moves = rows - drawn;
  for (const auto& codec : codecs_) {
    for (std::size_t i = 0; codec.is_residual() && i < codec.sources.size(); ++i) {
      const auto source = codec.sources[i];
      const auto last = last_dates_.masked_select(table("part_columns") == source).min();
      rows.select(-1, codec.column) +=
          codec.coefficients[i] * moves.select(-1, source) *
          (x.select(-1, codec.column).isnan() & (x.select(-1, source) > last));
    }
  }
  return rows;
}

}  // namespace ergon
