#include "sampling/tempering.hpp"

#include "core/device.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFirstRungs = 8;
constexpr std::int64_t kFewestRungs = 2;
constexpr std::int64_t kMostRungs = 48;
constexpr std::int64_t kMostLadderValues = 1 << 14;  // In one chain's.
constexpr double kGapLength = 0.6;  // −log of the share of swaps that the spacing aims at.
constexpr double kDefaultSpread = 4;
constexpr std::int64_t kFreshJumps = 8;  // Enough to cross from a base to its bounded correction.

/// The rungs lead from β = 0, which takes fresh draws of the reference, to just short of the
/// target. Even and odd pairs swap in turn, so that states travel steadily along the ladder, and
/// the rungs are spaced to swap equally often (Syed, Bouchard-Côté, Deligiannidis and Doucet,
/// 2022).
class Ladder final : public SamplerAround {
 public:
  Ladder(std::unique_ptr<Sampler> local, std::string_view rungs, SamplerSettings settings)
      : SamplerAround(std::move(local)), rung_sampler_(rungs), settings_(std::move(settings)) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    fit_to(state.position);
    auto* const base = target.base_in_context();
    auto& reference = base != nullptr ? *base : *settings_.reference;
    std::vector states{reference.draw(state.position.size(0), generator, states_.scalar_type())};
    Tempered tempered(reference, target);
    for (auto& rung : std::span(rungs_).subspan(1)) {
      ChainState own{.position = states_[std::ssize(states)]};
      tempered.beta = rung.beta;
      // The rung's states were of other contexts.
      if (base != nullptr) jump(tempered, *base, kFreshJumps, own.position = states[0], generator);
      rung.info = rung.sampler->step(tempered, own, generator);
      states.push_back(own.position);
    }
    const auto info = local().step(target, state, generator);
    states.push_back(state.position);
    const auto all = at::stack(states);
    exchange(all, target.energy_over(reference, all.flatten(0, 1)).view({all.size(0), -1}),
             generator);
    states_ = all.slice(0, 0, -1);
    state.move_to(all[-1].clone());
    return info;
  }

  void adapt(const StepInfo& info) override {
    local().adapt(info);
    if (rungs_.empty()) return;
    for (auto& rung : std::span(rungs_).subspan(1)) rung.sampler->adapt(rung.info);
    log_sums_.reset();
    summed_sweeps_ = 0;
    if (sweeps_ >= std::clamp<std::int64_t>(++adaptations_ / 4, 10, 50)) respace();
  }

  void describe(ChainDiagnostics& chains) const override {
    if (!log_sums_.defined()) return;
    chains.swap_rates.clear();
    for (const auto& rung : rungs_) chains.swap_rates.push_back(swap_rate(rung));
    if (settings_.problems > 1 || log_sums_.size(1) < 2) return;
    // Stepping stones: Z is the product of each rung's mean weight towards the next. Chains are
    // independent, so their spread gives the error.
    const auto count = static_cast<double>(log_sums_.size(1));
    const auto totals =
        log_sums_.logsumexp(1) - std::log(count * static_cast<double>(summed_sweeps_));
    const Estimate log_z{.value = scalar(totals.sum()),
                         .error = scalar(log_sums_.softmax(1).sum(0).std()) * std::sqrt(count)};
    if (std::isfinite(log_z.value + log_z.error)) chains.tempered_log_z = log_z;
  }

  [[nodiscard]] std::optional<Tensor> memory() const override {
    if (rungs_.empty()) return at::empty({0}, at::kDouble);
    std::vector<double> numbers;
    for (const auto count : {states_.size(0), states_.size(1), sweeps_, adaptations_})
      numbers.push_back(static_cast<double>(count));
    for (const auto& rung : rungs_)
      numbers.insert(numbers.end(), {rung.beta, rung.sampler->tuning().step_size, rung.swaps});
    return at::cat({at::tensor(numbers), states_.flatten().to(at::kCPU, at::kDouble)});
  }

  void recall(const Tensor& memory) override {
    if (memory.numel() == 0) return;
    const auto count = [&](std::int64_t place) { return std::llround(scalar(memory[place])); };
    sweeps_ = count(2);
    adaptations_ = count(3);
    rungs_.clear();
    for (const auto& numbers : memory.narrow(0, 4, 3 * count(0)).view({-1, 3}).unbind())
      rungs_.emplace_back(make_rung(scalar(numbers[0]), scalar(numbers[1]))).swaps =
          scalar(numbers[2]);
    states_ = memory.slice(0, 4 + 3 * count(0)).view({count(0), count(1), -1});
  }

 private:
  struct Rung {
    double beta = 0;
    std::unique_ptr<Sampler> sampler;
    StepInfo info = {};
    double swaps = 0;  // The chance of one with the next rung, summed over `sweeps_`.
  };

  [[nodiscard]] Rung make_rung(double beta, std::optional<double> step_size) const {
    auto settings = settings_;
    settings.step_size = step_size;
    settings.adaptive = true;
    Rung rung{.beta = beta, .sampler = make_sampler(rung_sampler_, settings)};
    // A hot rung's step has far to go.
    rung.sampler->tuning().adaptation_rate *= 2;
    return rung;
  }

  [[nodiscard]] double swap_rate(const Rung& rung) const {
    return rung.swaps / static_cast<double>(sweeps_);
  }
  [[nodiscard]] double beta_at(std::size_t rung) const {
    return rung < rungs_.size() ? rungs_[rung].beta : 1;
  }

  static std::int64_t affordable(std::int64_t rungs, std::int64_t width) {
    return std::clamp(rungs, kFewestRungs,
                      std::clamp(kMostLadderValues / width, 2 * kFewestRungs, kMostRungs));
  }

  /// The rungs are independent of the chains, so any ladder may serve any chain of its problem.
  void fit_to(const Tensor& x) {
    if (!settings_.reference)
      settings_.reference = round_gaussian(at::zeros_like(x[0]), kDefaultSpread * settings_.scale);
    // In training it is the ladder's own, and follows the chains to their device and back.
    if (device_of(*settings_.reference) != x.device()) settings_.reference->to(x.device());
    if (rungs_.empty()) {
      const auto count = affordable(kFirstRungs, x.size(1));
      for (const double beta : to_vector((at::arange(count, at::kDouble) / count).pow(4)))
        rungs_.push_back(make_rung(beta, std::nullopt));
      states_ = x.expand({count, -1, -1});
    }
    states_ = states_.to(x.options());
    if (states_.size(1) == x.size(0)) return;
    states_ = states_.index_select(
        1, at::arange(x.size(0), x.options().dtype(at::kLong)) % states_.size(1));
    log_sums_.reset();
    summed_sweeps_ = 0;
  }

  /// Swaps within `[rungs + 1, N, D]` states, whose energies over the reference's are `excess`.
  void exchange(const Tensor& states, const Tensor& excess, Generator& generator) {
    std::vector<double> widths;
    widths.reserve(rungs_.size());
    for (std::size_t k = 0; k < rungs_.size(); ++k) widths.push_back(beta_at(k + 1) - beta_at(k));
    const auto gaps = at::tensor(widths).to(excess.options()).unsqueeze(1);
    const auto energies = excess.nan_to_num(HUGE_VAL, HUGE_VAL, HUGE_VAL);

    const auto log_weights = (-gaps * energies.slice(0, 0, -1)).to(at::kCPU, at::kDouble);
    log_sums_ = log_sums_.defined() ? log_sums_.logaddexp(log_weights) : log_weights;
    ++summed_sweeps_;
    const auto chances =
        to_vector((gaps * energies.diff(1, 0)).clamp_max(0).exp().nan_to_num(0).mean(1).cpu());
    for (std::size_t k = 0; k < rungs_.size(); ++k) rungs_[k].swaps += chances[k];
    ++sweeps_;

    for (const std::int64_t first : {0, 1}) {
      const auto log_ratios = (gaps * energies.diff(1, 0)).slice(0, first, std::nullopt, 2);
      const auto swaps =
          at::rand(log_ratios.sizes(), generator, log_ratios.options()).log() < log_ratios;
      for (const auto& [values, moves] :
           {std::pair(energies, swaps), std::pair(states, swaps.unsqueeze(2))}) {
        const auto hotter = values.slice(0, first, -1, 2);
        const auto colder = values.slice(0, first + 1, std::nullopt, 2);
        const auto pair = at::stack({hotter, colder});
        const auto swapped = at::where(moves, pair.flip(0), pair);
        hotter.copy_(swapped[0]);
        colder.copy_(swapped[1]);
      }
    }
  }

  /// Each new rung takes the states and the step of the nearest old one.
  void respace() {
    std::vector<double> places{0};
    for (const auto& rung : rungs_)
      places.push_back(places.back() - std::log(std::clamp(swap_rate(rung), 0.01, 0.999)));
    auto count = std::ssize(rungs_);
    const double wanted = places.back() / kGapLength;
    if (std::abs(std::log(wanted / static_cast<double>(count))) > 0.2)
      count = affordable(std::llround(std::min(wanted, 1.5 * static_cast<double>(count))),
                         states_.size(2));

    std::vector<Rung> spaced;
    std::vector<std::int64_t> sources;
    for (const double place : to_vector(at::arange(count, at::kDouble) / count * places.back())) {
      const std::size_t below = std::ranges::upper_bound(places, place) - places.begin() - 1;
      const double share = (place - places[below]) / (places[below + 1] - places[below]);
      const double beta =
          below == 0 ? share * share * beta_at(1)
                     : beta_at(below) * std::pow(beta_at(below + 1) / beta_at(below), share);
      const auto source =
          std::clamp<std::size_t>(below + (share > 0.5 ? 1 : 0), 1, rungs_.size() - 1);
      spaced.push_back(make_rung(place == 0 ? 0 : std::max(beta, 1e-30),
                                 rungs_[source].sampler->tuning().step_size));
      sources.push_back(static_cast<std::int64_t>(source));
    }
    rungs_ = std::move(spaced);
    states_ = states_.index_select(0, at::tensor(sources).to(states_.device()));
    sweeps_ = 0;
  }

  std::string rung_sampler_;
  SamplerSettings settings_;
  std::vector<Rung> rungs_;
  Tensor states_;            // `[rungs, N, D]`
  std::int64_t sweeps_ = 0;  // At this spacing.
  std::int64_t adaptations_ = 0;
  Tensor log_sums_;  // `[rungs, N]`: of each chain's weights towards the next rung.
  std::int64_t summed_sweeps_ = 0;
};

std::unique_ptr<Sampler> make_tempered(const SamplerSettings& settings) {
  return with_tempering(make_sampler("mala", settings), "mala", settings);
}

}  // namespace

std::unique_ptr<Sampler> with_tempering(std::unique_ptr<Sampler> local, std::string_view rungs,
                                        SamplerSettings settings) {
  return std::make_unique<Ladder>(std::move(local), rungs, std::move(settings));
}

SamplerKind tempered_sampler() {
  return {.name = kTempered, .make = make_tempered, .moves_levels = true};
}

}  // namespace ergon
