#include "sampling/nuts/trajectory.hpp"
#include "sampling/sampler.hpp"

namespace ergon {
namespace {

constexpr double kAcceptance = 0.8;
constexpr int kMostDoublings = 10;
constexpr int kTrainingDoublings = 5;  // Hundreds of chains wait for the longest path.
constexpr int kMostSearchSteps = 60;
constexpr std::int64_t kMostValues = 1 << 16;

Tensor on_cpu(const Tensor& values) { return values.to(at::kCPU, at::kDouble).contiguous(); }

nuts::Values row_of(const Tensor& rows, std::int64_t row) {
  return {values_of(rows).data() + row * rows.size(1), static_cast<std::size_t>(rows.size(1))};
}

void set_row(const Tensor& rows, std::int64_t row, const nuts::Values& values) {
  std::ranges::copy(values, values_of(rows).data() + row * rows.size(1));
}

/// Where Stan's windows for the mass matrix start and end: after a stretch for the step alone, each
/// is twice the last, and another such stretch follows them.
std::vector<std::int64_t> window_edges(std::int64_t warm_up) {
  if (warm_up < 20) return {};
  if (warm_up < 150) return {warm_up * 15 / 100, warm_up - warm_up / 10};
  std::vector<std::int64_t> edges{75};
  for (std::int64_t length = 25; edges.back() + 3 * length <= warm_up - 50; length *= 2)
    edges.push_back(edges.back() + length);
  edges.push_back(warm_up - 50);
  return edges;
}

/// Nesterov's dual averaging of each chain's log step, with Hoffman and Gelman's constants.
class StepAverage {
 public:
  explicit StepAverage(const Tensor& steps)
      : centre_((10 * steps).log()), shortfall_(at::zeros_like(steps)), average_(steps.log()) {}

  /// The steps to try next.
  Tensor learn(const Tensor& acceptance) {
    ++count_;
    shortfall_.lerp_(kAcceptance - acceptance, 1 / (count_ + 10));
    const auto next = (centre_ - shortfall_ * std::sqrt(count_) / 0.05).clamp(-60, 60);
    average_.lerp_(next, std::pow(count_, -0.75));
    return next.exp();
  }

  [[nodiscard]] Tensor settled() const { return average_.exp(); }

 private:
  Tensor centre_;
  Tensor shortfall_;
  Tensor average_;
  double count_ = 0;
};

/// The No-U-Turn sampler. Through a planned warm-up, each chain learns its step, and each problem a
/// diagonal mass matrix. Without one, all chains share a step that adapts as any sampler's does.
class Nuts final : public Sampler {
 public:
  explicit Nuts(const SamplerSettings& settings)
      : Sampler({.step_size = 0.2 * settings.scale,
                 .target_acceptance = kAcceptance,
                 .adaptation_rate = 0.4}),
        warm_up_(settings.adaptive ? settings.warm_up : 0),
        problems_(settings.problems),
        most_doublings_(settings.warm_up > 0 || !settings.adaptive ? kMostDoublings
                                                                   : kTrainingDoublings),
        edges_(window_edges(warm_up_)) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    const auto& x = state.position;
    if (x.size(1) > kMostValues)
      throw bad_input("nuts is for at most {} unknowns, and there are {}. Use the default sampler.",
                      kMostValues, x.size(1));
    state.evaluate(target);
    if (warm_up_ == 0 || !steps_.defined()) {
      steps_ = at::full({x.size(0)}, step_size(), at::kDouble);
      scales_ = at::ones(x.sizes(), at::kDouble);
    }
    if (adaptations_ < warm_up_ && !average_) find_steps(target, state, generator);

    const auto paths = travel(target, state, most_doublings_, generator);
    const auto gradient = at::empty(x.sizes(), at::kDouble);
    const auto energy = at::empty({x.size(0)}, at::kDouble);
    positions_ = at::empty_like(gradient);
    for (std::int64_t chain = 0; const auto& path : paths) {
      set_row(positions_, chain, path.choice().position);
      set_row(gradient, chain, path.choice().gradient);
      values_of(energy)[chain++] = path.choice().energy;
      divergences_ += path.has_diverged() ? 1 : 0;
    }
    acceptance_ = acceptance_of(paths);
    state.energy = energy.to(x.options());
    state.gradient = gradient.to(x.options());
    state.position = positions_.to(x.options());
    return {.acceptance = scalar(acceptance_.mean())};
  }

  void adapt(const StepInfo& info) override {
    divergences_ = 0;
    if (warm_up_ == 0) Sampler::adapt(info);
    if (!average_) return;
    steps_ = average_->learn(acceptance_);
    if (++adaptations_ == warm_up_) {
      steps_ = average_->settled();
      average_.reset();
    } else if (!edges_.empty() && adaptations_ > edges_.front() && adaptations_ <= edges_.back()) {
      window_.push_back(positions_);
      if (std::ranges::binary_search(edges_, adaptations_)) learn_scales();
    }
    tuning().step_size = scalar(steps_.median());
  }

  void describe(ChainDiagnostics& chains) const override { chains.divergences = divergences_; }

 private:
  static Tensor acceptance_of(const std::vector<nuts::Trajectory>& paths) {
    std::vector<double> shares(paths.size());
    std::ranges::transform(paths, shares.begin(), &nuts::Trajectory::acceptance);
    return at::tensor(shares);
  }

  /// A chain that has finished keeps its row, since a row's place says which problem it is for.
  std::vector<nuts::Trajectory> travel(const Target& target, const ChainState& state,
                                       int most_doublings, Generator& generator) const {
    const auto x = on_cpu(state.position).clone();
    Evaluation here{.energy = on_cpu(state.energy), .gradient = on_cpu(state.gradient)};
    std::mt19937_64 seeds(next_seed(generator));
    std::vector<nuts::Trajectory> paths;
    paths.reserve(x.size(0));
    for (std::int64_t chain = 0; chain < x.size(0); ++chain) {
      paths.emplace_back(nuts::Point{.position = row_of(x, chain),
                                     .gradient = row_of(here.gradient, chain),
                                     .energy = values_of(here.energy)[chain]},
                         row_of(scales_, chain), values_of(steps_)[chain], most_doublings, seeds());
    }
    while (!std::ranges::all_of(paths, &nuts::Trajectory::is_done)) {
      for (std::int64_t chain = 0; chain < x.size(0); ++chain)
        set_row(x, chain,
                paths[chain].is_done() ? paths[chain].choice().position : paths[chain].position());
      here = target.evaluate(x.to(state.position.options()));
      here = {.energy = on_cpu(here.energy), .gradient = on_cpu(here.gradient)};
      for (std::int64_t chain = 0; chain < x.size(0); ++chain) {
        if (!paths[chain].is_done())
          paths[chain].arrive(values_of(here.energy)[chain],
                              values_of(here.gradient).subspan(chain * x.size(1), x.size(1)));
      }
    }
    return paths;
  }

  /// Doubles or halves each step, until one leapfrog's acceptance crosses the aim.
  void find_steps(const Target& target, const ChainState& state, Generator& generator) {
    const auto is_short = [&] {
      return acceptance_of(travel(target, state, 1, generator)) > kAcceptance;
    };
    const auto grows = is_short();
    auto searches = at::ones_like(grows);
    for (int i = 0; i < kMostSearchSteps && searches.any().item<bool>(); ++i) {
      steps_ = at::where(searches, steps_ * at::where(grows, 2.0, 0.5), steps_);
      searches &= is_short() == grows;
    }
    average_.emplace(steps_);
  }

  /// Stan shrinks a variance towards 0.001. That is taken of the last one here, so units do not
  /// matter.
  void learn_scales() {
    const auto draws = at::stack(std::exchange(window_, {})).unflatten(1, {-1, problems_});
    const auto count = static_cast<double>(draws.size(0) * draws.size(1));
    const auto variances = draws.var(0).mean(0).repeat({draws.size(1), 1});
    scales_ = variances.lerp(1e-3 * scales_.square(), 5 / (count + 5)).sqrt().contiguous();
    average_.reset();
  }

  std::int64_t warm_up_;
  std::int64_t problems_;
  int most_doublings_;
  std::vector<std::int64_t> edges_;
  std::int64_t adaptations_ = 0;
  std::int64_t divergences_ = 0;
  std::optional<StepAverage> average_;
  std::vector<Tensor> window_;
  // These have a row for each chain, in float64 on the CPU.
  Tensor steps_;
  Tensor scales_;
  Tensor positions_;
  Tensor acceptance_;
};

std::unique_ptr<Sampler> make_nuts(const SamplerSettings& settings) {
  return std::make_unique<Nuts>(settings);
}

}  // namespace

SamplerKind nuts_sampler() { return {.name = kNuts, .make = make_nuts}; }

}  // namespace ergon
