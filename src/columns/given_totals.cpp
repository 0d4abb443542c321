#include "columns/given_totals.hpp"

#include <algorithm>
#include <numeric>

namespace ergon {
namespace {

constexpr double kOffStepEnergy = 20;  // Such a draw counts only if there is no other.

/// The first of a one-hot group is a residual too, but with no decimals.
bool is_total(const Transform& transform) {
  return transform.is<Remainder>() && transform.decimals >= 0;
}

const LinearSum& terms_of(const Transform& total) { return std::get<Remainder>(total.part).sum; }

const Transform& last_transform_of(const Schema& schema, std::int64_t column) {
  return *std::ranges::find(schema.transforms().rbegin(), schema.transforms().rend(), column,
                            &Transform::column);
}

/// Of a column that may be any number, 0.
double step_of(const Transform& transform) {
  if (transform.is<DatePart>()) return 0;
  if (!transform.has_coordinate()) return transform.unit;
  return transform.rounding.snaps ? transform.rounding.step : 0;
}

/// The finest first, since that is likeliest to be left a valid value.
std::vector<std::size_t> terms_by_step(const Schema& schema, const Transform& total) {
  std::vector<std::size_t> order(terms_of(total).sources.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return step_of(last_transform_of(schema, terms_of(total).sources[i]));
  });
  return order;
}

}  // namespace

Tensor has_open_total(const Schema& schema, const Tensor& x) {
  auto is_open = at::zeros({x.size(0)}, at::kBool);
  for (const auto& transform : schema.transforms()) {
    if (is_total(transform))
      is_open |= x.index_select(1, at::tensor(terms_of(transform).sources)).isnan().any(1) &
                 ~x.select(1, transform.column).isnan();
  }
  return is_open;
}

WeightedRows meet_totals(const Schema& schema, const Target& target, const Conditional& proposal,
                         const Tensor& x, const Tensor& drawn) {
  const auto draws = drawn.size(1);
  const auto given = x.repeat_interleave(draws, 0);
  const auto rows = at::where(given.isnan(), drawn.flatten(0, 1), given);
  auto is_free = given.isnan();
  // The remainders are those that were drawn. What is then not used as drawn is integrated out.
  auto kept_parts = schema.parts_of(rows);
  const auto drawn_parts = schema.parts_of(drawn.flatten(0, 1));
  const auto& part_columns = schema.tables().at("part_columns");
  auto log_weights = at::zeros({rows.size(0)}, at::kDouble);
  for (std::int64_t part = -1; const auto& total : schema.transforms()) {
    ++part;
    if (!is_total(total)) continue;
    const auto is_given = ~given.select(1, total.column).isnan();
    auto is_open =
        is_given & given.index_select(1, at::tensor(terms_of(total).sources)).isnan().any(1);
    const auto remainder = drawn_parts.select(1, part);
    const auto gap = schema.parts_of(rows).select(1, part) - remainder;
    kept_parts.select(1, part).copy_(
        at::where(is_open | ~is_given, remainder, kept_parts.select(1, part)));
    for (const auto i : terms_by_step(schema, total)) {
      const auto column = terms_of(total).sources[i];
      const auto solves = is_open & is_free.select(1, column);
      const auto term = rows.select(1, column);
      term.copy_(at::where(
          solves, (term + gap / terms_of(total).coefficients[i]).round(total.decimals) + 0.0,
          term));
      const auto& transform = last_transform_of(schema, column);
      if (const double step = step_of(transform); step > 0 && transform.has_coordinate()) {
        const auto steps = (term - transform.rounding.origin) / step;
        log_weights +=
            solves * at::where((steps - steps.round()).abs() < 0.02,
                               std::log(std::max(1.0, step / total.unit)), -kOffStepEnergy);
      }
      kept_parts.masked_fill_(solves.unsqueeze(1) & (part_columns == column), NAN);
      is_open &= ~solves;
    }
    kept_parts.select(1, part).masked_fill_(is_open, NAN);
    // A later total may not undo this one.
    for (const auto column : terms_of(total).sources)
      is_free.select(1, column).logical_and_(~is_given);
  }
  // A total that is missing follows its terms, which another's may have moved.
  const auto moved = schema.parts_of(rows) - drawn_parts;
  for (std::int64_t part = 0; const auto& total : schema.transforms()) {
    if (const auto cells = rows.select(1, total.column); is_total(total))
      cells.copy_(at::where(given.select(1, total.column).isnan(),
                            (cells - moved.select(1, part)).round(total.decimals), cells));
    ++part;
  }

  const auto middle = at::full({1, schema.layout().continuous}, 0.5, at::kDouble);
  const auto log_proposal = [&](const Schema::Encoded& some) {
    return proposal.log_marginals(some.y) - some.offsets;
  };
  const auto [y, offsets] = schema.x_to_y(rows, middle);
  log_weights -= target.energy(schema.y_to_z(y)) + offsets +
                 log_proposal(schema.parts_to_y(kept_parts, middle));
  return {.rows = rows.view_as(drawn),
          .log_weights = log_weights.view({-1, draws}) +
                         (log_proposal(schema.observed(x)) - std::log(draws)).unsqueeze(1)};
}

}  // namespace ergon
