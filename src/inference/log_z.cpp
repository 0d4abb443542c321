#include "inference/log_z.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/limits.hpp"
#include "sampling/tempering.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kImportanceDraws = 1 << 15;
constexpr double kFineError = 0.003;  // Above this, four times the draws are worth their time.
constexpr std::int64_t kAnnealedChains = 1024;
constexpr std::int64_t kBridgeDraws = 8192;
constexpr double kTrustedError = 0.1;
constexpr double kTrustedMissedMass = 0.5;  // Several times the bridge estimate's own noise.

Tensor log_weights(const Target& target, const Density& proposal, const Tensor& x) {
  return -target.energy_over(proposal, x);
}

/// The trapezoid rule in t, where x = sinh t: fine near the data, yet reaching out to ±75.
double integrate(const Target& target, std::int64_t dimension, std::int64_t points) {
  constexpr double kReach = 5;
  const auto t = at::linspace(-kReach, kReach, points, at::kDouble);
  const auto axes = at::cartesian_prod(std::vector<Tensor>(dimension, t)).view({-1, dimension});
  const auto log_volumes = (axes.cosh() * (2 * kReach / static_cast<double>(points - 1))).log();
  return scalar((log_volumes.sum(1) - target.energy(axes.sinh().to(at::kFloat))).logsumexp(0));
}

std::optional<Estimate> better_quadrature(const Target& target, const Layout& layout,
                                          const Estimate& sampled) {
  if (layout.width() > 2 || layout.has_levels()) return std::nullopt;
  // A grid can step over a narrow peak, and then falls short of the sampled estimate.
  const auto grid = quadrature(target, layout.width());
  const double margin = 4 * (sampled.error + grid.error);
  if (grid.value > sampled.value + (grid.error < sampled.error ? -margin : margin)) return grid;
  return std::nullopt;
}

}  // namespace

Estimate importance_sampling(const Target& target, const Density& proposal, std::int64_t draws,
                             Generator& generator) {
  return log_mean_weight(log_weights(target, proposal, proposal.draw(draws, generator)));
}

Estimate annealed_importance_sampling(const Target& target, Density& proposal, std::int64_t chains,
                                      std::int64_t temperatures, Generator& generator,
                                      const Deadline& deadline) {
  Tempered tempered(proposal, target);
  const auto sampler = make_sampler("mala", {.steps = 3, .layout = proposal.layout()});
  ChainState state{.position = proposal.draw(chains, generator),
                   .log_weight = at::zeros({chains}, at::kDouble)};

  for (std::int64_t i = 1; i <= temperatures; ++i) {
    // The weights vary most at the start, where the chains are furthest from the target.
    if (deadline.has_passed()) i = temperatures;
    const double next = std::pow(static_cast<double>(i) / static_cast<double>(temperatures), 2);
    state.log_weight += (next - tempered.beta) * log_weights(target, proposal, state.position);
    tempered.beta = next;
    state.move_to(state.position);
    warm_up(*sampler, tempered, state, 1, generator);
  }
  return log_mean_weight(state.log_weight);
}

Estimate quadrature(const Target& target, std::int64_t dimension) {
  const std::int64_t points = dimension == 1 ? 20000 : 400;
  const double fine = integrate(target, dimension, points);
  const double coarse = integrate(target, dimension, points * 5 / 8);
  // Energies are float32, whatever the grid.
  return {.value = fine, .error = std::abs(fine - coarse) + 1e-5};
}

double bridge_sampling(const Tensor& proposal_log_weights, const Tensor& chain_log_weights) {
  // Meng and Wong's optimal bridge: the log Z at which a logistic classifier of the two samples
  // makes as many errors each way. The balance falls as log Z rises, so bisection finds it.
  const double log_odds = std::log(static_cast<double>(chain_log_weights.numel()) /
                                   static_cast<double>(proposal_log_weights.numel()));
  double low = scalar(proposal_log_weights.median()) - 10;
  double high = scalar(at::cat({chain_log_weights, proposal_log_weights}).max()) + 10;
  for (int i = 0; i < 40 && high - low > 1e-3; ++i) {
    const double middle = (low + high) / 2;
    const auto balance = (proposal_log_weights + (log_odds - middle)).sigmoid().sum() -
                         ((middle - log_odds) - chain_log_weights).sigmoid().sum();
    (scalar(balance) > 0 ? low : high) = middle;
  }
  return (low + high) / 2;
}

LogZ judge_log_z(const Estimate& estimate, const std::string& method, double check) {
  LogZ result{.value = estimate.value, .error = estimate.error, .method = method, .doubt = {}};
  if (!(estimate.error <= kTrustedError)) {
    result.doubt = fmt::format("its error is above {} nats", kTrustedError);
  } else if (!(std::abs(check - estimate.value) < kTrustedMissedMass)) {
    result.doubt = check < estimate.value ? "the estimate found mass that the chains missed"
                                          : "the chains found mass that the estimate missed";
  }
  result.trusted = result.doubt.empty();
  return result;
}

void check_against_tempering(LogZ& log_z, const ChainDiagnostics& chains) {
  if (!log_z.trusted || !chains.mixed || !chains.tempered_log_z) return;
  const auto [value, error] = *chains.tempered_log_z;
  if (std::abs(value - log_z.value) < kTrustedMissedMass + 4 * error) return;
  log_z.trusted = false;
  log_z.doubt = fmt::format("tempering gives {:.2f}", value);
}

LogZ estimate_log_z(const Target& target, Density& proposal, const Tensor& chains,
                    Generator& generator, const Deadline& deadline) {
  const double start = Deadline::now();
  const auto fewest =
      kBridgeDraws / (deadline.has_passed() && chains.size(1) > 2 * kWideRow ? 4 : 1);
  const double bridge =
      bridge_sampling(log_weights(target, proposal, proposal.draw(fewest, generator)),
                      log_weights(target, proposal, chains));
  const auto draws = deadline.has_passed() ? fewest : kImportanceDraws;
  auto estimate = importance_sampling(target, proposal, draws, generator);
  std::string method = "importance sampling";
  // A temperature costs about ten energies for each chain.
  const double seconds_a_temperature =
      (Deadline::now() - start) * 10 * kAnnealedChains / static_cast<double>(draws);
  if (estimate.error > kFineError && !deadline.has_passed() &&
      deadline.seconds_left() > 4 * (Deadline::now() - start))
    estimate = importance_sampling(target, proposal, 4 * kImportanceDraws, generator);
  const auto misses_mass = [&] { return !(bridge - estimate.value < kTrustedMissedMass); };

  if (const auto grid = better_quadrature(target, proposal.layout(), estimate)) {
    estimate = *grid;
    method = "quadrature";
  }

  // Among many columns the long run would take several times as long as training did.
  const bool is_wide = chains.size(1) > kWideRow;
  const auto annealed_chains =
      kAnnealedChains / (proposal.layout().continuous > 4 * kWideRow ? 4 : 1);
  const double longest =
      std::clamp(1024.0 * kWideRow / static_cast<double>(chains.size(1)), 256.0, 1024.0);
  for (const double wanted : {128.0, longest}) {
    const auto temperatures =
        std::llround(std::min(wanted, deadline.seconds_left() / seconds_a_temperature));
    const bool is_costly = is_wide && wanted > 128;
    const bool is_done =
        estimate.error <= (is_costly ? kTrustedError : kWantedLogZError) && !misses_mass();
    const bool is_hopeless =
        is_costly && estimate.error * std::sqrt(128 / wanted) > 1.5 * kTrustedError;
    if (is_done || is_hopeless || temperatures < 16 || deadline.has_passed()) break;
    const auto annealed = annealed_importance_sampling(target, proposal, annealed_chains,
                                                       temperatures, generator, deadline);
    if (annealed.error < estimate.error || misses_mass()) {
      estimate = annealed;
      method = "annealed importance sampling";
    }
  }

  return judge_log_z(estimate, method, bridge);
}

}  // namespace ergon
