#include "scoring/stand_ins.hpp"

#include <numeric>
#include "core/hash.hpp"
#include "scoring/neighbours.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kSeedsInBlock = 128;
constexpr double kCloseEnergy = 0.25;  // Nats.
// The noise is a multiple of the difference between two other draws.
constexpr double kLeastNoise = 0.003;
constexpr double kMostNoise = 3;
constexpr int kBisections = 6;

/// The index of the first of each set of equal rows.
Tensor distinct_rows(const Tensor& rows) {
  const auto [hashes, order] = hash_rows(rows, 0).sort(/*stable=*/std::optional(true), 0);
  return order.masked_select(at::constant_pad_nd(hashes.diff() != 0, {1, 0}, 1));
}

}  // namespace

Tensor group_means(const Tensor& rows, const Tensor& places, std::int64_t size) {
  const auto distinct = distinct_rows(rows);
  const auto points = places.index_select(0, distinct);
  std::vector<std::int64_t> free(points.size(0));
  std::iota(free.begin(), free.end(), 0);
  std::vector<bool> is_taken(free.size());
  std::vector<std::int64_t> members;
  // The outermost rows choose first. Left to the end, they would have only far ones to join.
  const auto order =
      (points - points.mean(0)).square().sum(1).argsort(/*stable=*/true, 0, /*descending=*/true);
  for (const auto& seeds : order.split(kSeedsInBlock)) {
    const auto squares = squared_distances(points.index_select(0, seeds), points);
    for (std::int64_t i = 0; i < seeds.numel() && std::ssize(free) >= size; ++i) {
      if (is_taken[values_of<std::int64_t>(seeds)[i]]) continue;
      const auto own = values_of(squares).subspan(i * points.size(0));
      std::ranges::partial_sort(free, free.begin() + size, {},
                                [&](std::int64_t other) { return own[other]; });
      for (const auto member : std::span(free).first(size)) {
        is_taken[member] = true;
        members.push_back(member);
      }
      free.erase(free.begin(), free.begin() + size);
    }
  }
  return rows.index({distinct.take(at::tensor(members)).view({std::ssize(members) / size, size})})
      .mean(1);
}

Tensor column_draws(const Tensor& x, const Levels& levels, std::int64_t count,
                    Generator& generator) {
  auto columns = x.unbind(1);
  for (std::size_t j = 0; auto& column : columns) {
    const bool is_number = levels[j++].empty();
    auto values = std::get<0>(without_nans(column).sort());
    if (is_number && values.numel() >= kFewestRowsInMean)
      values = values.unfold(0, kFewestRowsInMean, kFewestRowsInMean).mean(1);
    else if (is_number || values.numel() == 0)
      values = values.new_zeros({1});
    const auto uniforms = at::rand({count}, generator, at::kDouble);
    column = is_number ? values.quantile(uniforms)
                       : values.take((uniforms * values.numel()).to(at::kLong));
  }
  return at::stack(columns, 1);
}

Tensor widened_draws(const Tensor& draws, const Tensor& moves,
                     const std::function<Tensor(const Tensor&)>& energy,
                     const Tensor& real_energies, Generator& generator) {
  if (!moves.any().item<bool>() || real_energies.numel() == 0) return draws;
  const auto count = draws.size(0);
  const auto energies = energy(draws);
  const auto wanted = real_energies.take(
      ((energies.argsort().argsort() + 0.5) * real_energies.numel() / count).to(at::kLong));
  const auto too_likely = (energies < wanted - kCloseEnergy).nonzero().flatten();
  if (too_likely.numel() == 0) return draws;

  const auto some = draws.index_select(0, too_likely);
  const auto other = [&] { return random_rows(draws, some.size(0), generator); };
  const auto noise = other().sub_(other()) * moves;
  double stride = std::log(kMostNoise / kLeastNoise) / 2;
  auto log_scales = at::full({some.size(0), 1}, std::log(kLeastNoise) + stride, draws.options());
  for (int i = 0; i < kBisections; ++i) {
    stride /= 2;
    const auto is_short = energy(some + log_scales.exp() * noise) < wanted.take(too_likely);
    log_scales += at::where(is_short, stride, -stride).unsqueeze(1);
  }
  return draws.index_copy(0, too_likely, some + log_scales.exp() * noise);
}

}  // namespace ergon
