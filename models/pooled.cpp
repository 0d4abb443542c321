#include "models/filter_bank.hpp"
#include "models/image_registry.hpp"

namespace ergon {
namespace {

constexpr auto kSide = FilterBank::kSide;
constexpr double kPi = std::numbers::pi;
constexpr std::int64_t kWaves = 12;
constexpr std::int64_t kColourWaves = 4;  // For each of the two colour differences.
constexpr std::int64_t kBroadExperts = 8;

Tensor unit_rows(const Tensor& rows) { return rows / rows.norm(2, {1}, /*keepdim=*/true); }

/// The row and column of each tap.
Tensor tap_places() {
  return at::cartesian_prod({at::arange(kSide, at::kFloat), at::arange(kSide, at::kFloat)});
}

/// Rows of two frequencies and a mix of the channels. The frequencies spiral outwards over a
/// quarter of the plane: on brightness, and then a few of them again on each colour difference.
Tensor starting_waves(std::int64_t channels) {
  const auto index = at::arange(kWaves, at::kFloat);
  const auto spiral = at::view_as_real(at::polar(1.1 * kPi * ((index + 0.7) / kWaves).pow(0.9),
                                                 kPi / 2 * (index * std::numbers::phi).frac()));
  std::vector<Tensor> parts;
  parts.reserve(channels);
  for (std::int64_t mix = 0; mix < channels; ++mix)
    parts.push_back(at::constant_pad_nd(
        mix == 0 ? spiral : spiral.slice(0, 1, kWaves, kWaves / kColourWaves), {0, 1}, mix));
  return at::cat(parts);
}

/// Gabor filters. At this phase, half a turn gives each its partner in quadrature.
Tensor gabor_filters(const Tensor& waves) {
  const auto offsets = tap_places() - kSide / 2;
  return (waves.slice(1, 0, 2).mm(offsets.t()) + kPi / 4).cos() *
         (-offsets.square().sum(1) / 6).exp();
}

/// `[waves, 2 × waves]`: how far each is from the others, upright and turned by a quarter.
Tensor squared_distances(const Tensor& waves) {
  const auto parts = waves.unbind(1);
  const auto all = at::cat({waves, at::stack({-parts[1], parts[0], parts[2]}, 1)});
  const auto opposite = all * at::tensor({-1.0F, -1.0F, 1.0F});
  return at::minimum(at::cdist(waves, all), at::cdist(waves, opposite)).square();
}

/// Each expert takes a weighted sum of every filter's squared response. Most start with one pair of
/// filters in quadrature. The broad ones count negatively, so that a response costs less where the
/// local contrast is high. Filters and pools come in all four quarter turns, which leaves a quarter
/// as much to learn.
class Pooled final : public FieldOfExperts {
 public:
  Pooled(std::int64_t channels, Generator& /*generator*/) {
    const auto waves = starting_waves(channels);
    // Images have most power at low frequencies, so a filter must take finer steps there. With no
    // constant term, brightness is free.
    const auto basis = unit_rows(at::kron(cosines(kSide), cosines(kSide)).slice(0, 1));
    const auto steps = tap_places().slice(0, 1).norm(2, 1) / 4;
    basis_ = register_buffer("basis", basis * steps.unsqueeze(1));
    const auto mixes =
        unit_rows(cosines(channels)).index_select(0, waves.select(1, 2).to(at::kLong));
    shapes_ = register_parameter(
        "shapes",
        (unit_rows(gabor_filters(waves).mm(basis.t())) / steps).unsqueeze(1) * mixes.unsqueeze(2));
    log_norms_ =
        register_parameter("log_norms", at::full({waves.size(0)}, std::log(25) / kLogRate));
    const auto distances = squared_distances(waves);
    const auto centres = at::linspace(0, waves.size(0) - 1, kBroadExperts).round().to(at::kLong);
    log_pools_ = register_parameter(
        "log_pools", at::cat({(distances / -0.15).clamp_min(-5) + 1,
                              (distances.index_select(0, centres) / -1.5).clamp_min(-2) - 1.5}) /
                         kLogRate);
    log_weights_ =
        register_parameter("log_weights", (0.005 + 0.006 * waves.norm(2, 1)).log() / kLogRate);
    broad_logits_ = register_parameter("broad_logits", at::full({kBroadExperts}, -3 / kLogRate));
  }

  [[nodiscard]] FilterBank filter_bank() const override {
    const auto taps = shapes_.matmul(basis_);
    const auto gains = (kLogRate * log_norms_).exp() / taps.flatten(1).norm(2, 1);
    const auto upright = (taps * gains.view({-1, 1, 1})).unflatten(2, {kSide, kSide});
    const auto half = at::cat({upright, upright.rot90(1, {2, 3})});
    const auto shares = (kLogRate * log_pools_).exp();
    const auto weights = (kLogRate * log_weights_).exp();
    // The broad experts weigh less than the others in all, so the energy has a floor.
    const auto odds = (kLogRate * broad_logits_).exp();
    return {.filters = at::cat({half, half.flip({2, 3})}),
            .pools = at::cat({shares, shares.roll(upright.size(0), 1)}).repeat({1, 2}),
            .weights = at::cat({weights, -weights.sum() * odds / (1 + odds.sum())}).repeat(2)};
  }

 private:
  Tensor basis_;
  Tensor shapes_;
  Tensor log_norms_;
  Tensor log_pools_;
  Tensor log_weights_;
  Tensor broad_logits_;
};

}  // namespace

ImagePotentialKind pooled_potential() {
  return {.name = "pooled",
          .make = make_image_potential<Pooled>,
          .is_local = true,
          .objective = "map",
          .crop = 42,
          .batch = 6,
          .steps = 3500,
          .learning_rate = 0.01,
          .other_learning_rate = 1e-3,  // At more, its weights swing, since chains lag behind them.
          .dither = 0.035};
}

}  // namespace ergon
