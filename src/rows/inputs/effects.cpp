// How much each input moves a predictor's estimates.

#include "core/blocks.hpp"
#include "rows/inputs/model.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kUsualValues = 8;  // Of each input.

}  // namespace

Forecast Predictor::rough_forecast(const Tensor& x, const Tensor& log_shares) const {
  auto parts = in_blocks(x.size(0), 128, [&](const auto& cut) {
    const auto rows = network->own() != nullptr ? given(cut(x), cut(log_shares))
                                                : base_given(cut(x), cut(log_shares));
    const auto block = target_map->forecast({*network, rows}, {});
    return std::vector{block.estimates, block.probabilities};
  });
  return {.estimates = parts[0], .quantiles = {}, .probabilities = parts[1]};
}

Tensor Predictor::moves(const Forecast& from, const Forecast& to) const {
  auto all = to.estimates - from.estimates;
  for (std::int64_t t = 0, first = 0; const auto j : values_of<std::int64_t>(targets)) {
    if (const auto count = std::ssize(levels[j]); count > 0) {
      const auto likeliest = first + to.estimates.narrow(1, t, 1).to(at::kLong);
      all.narrow(1, t, 1).copy_((to.probabilities - from.probabilities).gather(1, likeliest));
      first += count;
    }
    ++t;
  }
  return all;
}

Tensor Predictor::with_other(const Tensor& x, std::int64_t input, const Tensor& cells) const {
  const auto& map = input_map();
  const auto is_in_span =
      (map.columns != map.others) & ((map.columns == input) | (map.others == input));
  auto rows = x.clone();
  rows.narrow(1, input, 1).copy_(cells.masked_fill(is_in_span.any(), NAN));
  return rows;
}

Tensor Predictor::effects(const Tensor& x) const {
  const auto places = input_places();
  auto all = x.new_zeros({x.size(0), targets.numel(), std::ssize(places)});
  if (x.size(0) == 0) return all;
  // A number's usual values are the means of equal shares of it, and a category's are levels.
  const auto shares = std::get<0>(references.sort(0)).tensor_split(kUsualValues);
  const auto own = rough_forecast(x);
  for (std::int64_t i = 0; const auto j : places) {
    for (const auto& share : shares) {
      const auto cells = share.select(1, j);
      const auto usual = levels[j].empty() ? cells.nanmean() : cells.nanmedian();
      all.select(2, i) += moves(rough_forecast(with_other(x, j, usual.view({1, 1}))), own);
    }
    ++i;
  }
  return all / kUsualValues;
}

}  // namespace ergon
