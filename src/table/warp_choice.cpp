#include "table/warp_choice.hpp"

#include "density/mixture_em.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kComponents = 8;
constexpr std::int64_t kRowsEach = 50;
constexpr double kClearGain = 0.02;  // Nats a column.

/// The energies of a fifth of the rows, under a mixture that is fitted to the others.
Tensor held_out_energies(const Tensor& rows) {
  Schema whitening(std::vector<Codec>(rows.size(1)));
  whitening.whiten(rows);
  const auto parts =
      whitening.encode(rows).to(at::kFloat).tensor_split(at::IntArrayRef{rows.size(0) / 5});
  auto generator = seeded_generator(0);
  const GaussianMixture mixture(MixtureEm(parts[1]).fit(
      std::clamp<std::int64_t>(rows.size(0) / kRowsEach, 1, kComponents), generator));
  return mixture.energy(parts[0]) - whitening.log_determinant();
}

}  // namespace

bool warps_harm(const Schema& map, const Tensor& y) {
  const auto x = map.y_to_x(y);
  const auto warped = held_out_energies(y) + map.log_determinant() +
                      map.energy_offset(x.slice(0, 0, y.size(0) / 5));
  const auto gains = warped - held_out_energies(x.index_select(1, map.varying()));
  return scalar(gains.mean() - 3 * gains.std() / std::sqrt(gains.numel())) >
         kClearGain * static_cast<double>(y.size(1));
}

}  // namespace ergon
