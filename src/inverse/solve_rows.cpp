#include "core/limits.hpp"
#include "inference/diagnostics.hpp"
#include "inverse/preconditioned.hpp"
#include "inverse/solver.hpp"
#include "rows/model.hpp"
#include "sampling/tempering.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlock = 64;  // Problems at once.
constexpr std::int64_t kCandidates = 2048;
constexpr std::int64_t kStarts = 12;
constexpr std::int64_t kLowestStarts = 3;
constexpr std::int64_t kRoughSteps = 200;  // From every start. Only the best then goes on.
constexpr double kRoughTolerance = 1e-3;
constexpr double kTolerance = 1e-5;  // Any lower, and L-BFGS crawls along a network's creases.
constexpr double kGradientTolerance = 1e-13;  // Plain descent gains little while still far off.
constexpr std::int64_t kChains = 16;
constexpr std::int64_t kPathSteps = 6;
constexpr std::int64_t kRungSteps = 3;
constexpr std::int64_t kJumps = 4;
constexpr std::int64_t kWindows = 6;
constexpr std::int64_t kWindowLength = 15;

class RowSolver {
 public:
  RowSolver(const Model& model, const SolveOptions& options)
      : options_(&options),
        weight_(options.prior_weight.value_or(1)),
        generator_(seeded_generator(options.seed)),
        draws_(model.stored().to<Joint>("be a prior").sample(kCandidates, generator_)),
        prior_(model.stored().to<Joint>("be a prior").latent_space(draws_)) {
    // A rule may leave a cell empty.
    draws_ = prior_.encode(at::where(draws_.isnan(), std::get<0>(draws_.nanmedian(0)), draws_));
    rows_ = prior_.decode(draws_);
    energies_ = prior_.quick_target->energy(draws_) + offset_for_map(rows_);
  }

  [[nodiscard]] Tensor example() const { return rows_[0]; }

  Solution solve(const Misfit& misfit, std::int64_t most_draw_values, const Progress& progress) {
    progress_ = progress;
    const auto misfits = misfit.for_each_problem(rows_).nan_to_num(INFINITY);
    auto solution = find_map(misfit, misfits);
    if (options_->posterior && std::isfinite(solution.objective))
      sample(misfit, likely_draws(misfits, kChains), most_draw_values, solution);
    return solution;
  }

 private:
  /// At each evaluation, since a block of problems can take a minute.
  void tell() const {
    if (options_->progress && !options_->progress(progress_))
      throw Error(Error::Kind::interrupted, "interrupted.");
  }

  /// A spike is the highest point for a long way round, however little it holds. So where x has
  /// spikes the MAP is that of z, in which each is as wide as it is likely.
  [[nodiscard]] Tensor offset_for_map(const Tensor& x) const {
    return prior_.has_spikes ? at::zeros({x.size(0)}, x.options()) : prior_.energy_offset(x);
  }

  /// Different draws from the prior for each problem, each chosen in proportion to its likelihood.
  Tensor likely_draws(const Tensor& misfits, std::int64_t count) {
    return least(misfits + at::empty_like(misfits).exponential_(1, generator_).log(), count);
  }

  /// `keys` has a row for each problem, and a column for each draw.
  [[nodiscard]] Tensor least(const Tensor& keys, std::int64_t count) const {
    return draws_.index_select(0,
                               std::get<1>(keys.topk(count, 1, /*largest=*/false)).t().flatten());
  }

  /// `misfits` are those of the prior's draws.
  Solution find_map(const Misfit& misfit, const Tensor& misfits) {
    const PosteriorTarget target(*prior_.target, weight_, [&](const Tensor& z) {
      tell();
      const auto x = prior_.decode(z);
      return misfit(x) + weight_ * offset_for_map(x);
    });
    // Likely draws alone can all miss a narrow dip.
    const auto starts =
        at::cat({least((misfits + weight_ * energies_).nan_to_num(INFINITY), kLowestStarts),
                 likely_draws(misfits, kStarts - kLowestStarts)});
    const auto rough =
        descend(target, starts, kRoughTolerance, std::min(kRoughSteps, options_->steps / 2));
    const auto best = rough.energy.view({kStarts, -1}).nan_to_num(INFINITY, INFINITY).argmin(0);
    const auto found = descend(
        target, rough.x.index_select(0, best * misfit.problems() + at::arange(misfit.problems())),
        options_->method == "gradient" ? kGradientTolerance : kTolerance,
        options_->steps - rough.steps);
    return {.estimate = prior_.decode(found.x),
            .prior_weight = weight_,
            .steps = rough.steps + found.steps,
            .stop_reason = found.stop_reason,
            .objective = scalar(found.energy.sum())};
  }

  /// Any levels stay as they are in each start.
  [[nodiscard]] Minimum descend(const Target& target, const Tensor& starts, double tolerance,
                                std::int64_t most_steps) const {
    if (prior_.layout.continuous == 0)
      return {.x = starts, .energy = target.energy(starts), .stop_reason = StopReason::converged};
    const HeldLevels held(target, prior_.layout.indicators_of(starts));
    auto settings = as_chosen({.memory = 12, .tolerance = tolerance, .first_move = 0.1}, *options_);
    settings.most_steps = most_steps;
    auto found = minimise(held, prior_.layout.coordinates_of(starts), settings);
    found.x = held.joined(found.x);
    return found;
  }

  /// Jumps and swaps alone move any levels.
  [[nodiscard]] std::unique_ptr<Sampler> make_chains(std::string_view name,
                                                     const Preconditioner& map,
                                                     std::int64_t problems) const {
    SamplerSettings settings{.steps = kPathSteps, .warm_up = kLongWarmUp, .problems = problems};
    std::unique_ptr<Sampler> sampler = std::make_unique<Preconditioned>(
        make_sampler(name == kTempered ? defaults::kPosteriorSampler : name, settings), map,
        prior_.layout);
    settings.steps = kRungSteps;
    settings.layout = prior_.layout;
    settings.reference = prior_.proposal;
    if (name == kTempered) sampler = with_tempering(std::move(sampler), "mala", settings);
    return with_jumps(std::move(sampler), prior_.proposal, prior_.proposal ? kJumps : 0);
  }

  void precondition(Preconditioner& map, Sampler& sampler, const Target& target,
                    ChainState& state) {
    const auto gradient = [&] {
      return prior_.layout.coordinates_of(target.evaluate(state.position).gradient);
    };
    std::vector gradients(1, gradient());
    for (std::int64_t window = 0; window < kWindows; ++window) {
      map.whiten(at::cat(std::exchange(gradients, {})));
      for (std::int64_t i = 0; i < kWindowLength; ++i) {
        warm_up(sampler, target, state, 1, generator_);
        if (i >= kWindowLength / 3) gradients.push_back(gradient());
      }
    }
  }

  void sample(const Misfit& misfit, const Tensor& starts, std::int64_t most_draw_values,
              Solution& solution) {
    // Latent rows carry the Jacobian once, whatever the weight.
    const PosteriorTarget target(*prior_.quick_target, weight_, [&](const Tensor& z) {
      tell();
      const auto x = prior_.decode(z);
      return weight_ == 1 ? misfit(x) : misfit(x) + (weight_ - 1) * prior_.energy_offset(x);
    });
    ChainState state{.position = starts};
    const auto name = options_->sampler.value_or(defaults::kPosteriorSampler);
    // These two learn about the coordinates, so the default sampler settles those first.
    const bool learns = name == kNuts || name == kTempered;
    Preconditioner map(misfit.problems(), prior_.layout.continuous);
    auto sampler = make_chains(learns ? defaults::kPosteriorSampler : name, map, misfit.problems());
    if (prior_.layout.continuous > 0) precondition(map, *sampler, target, state);
    if (learns) sampler = make_chains(name, map, misfit.problems());
    if (learns) warm_up(*sampler, target, state, kLongWarmUp, generator_);

    const auto count = options_->draws.value_or(defaults::kDraws);
    Draws draws(misfit.problems(), count, most_draw_values);
    for (std::int64_t i = 0; i < count; ++i) {
      const auto info = sampler->step(target, state, generator_);
      solution.chains.acceptance += info.acceptance / static_cast<double>(count);
      solution.chains.jump_acceptance += info.jump_acceptance / static_cast<double>(count);
      draws.add(prior_.decode(state.position), target.energy(state.position));
    }
    solution.chains.step_size = sampler->tuning().step_size;
    sampler->describe(solution.chains);
    solution.chains.tempered_log_z.reset();  // The misfit is not normalised.
    draws.summarise(options_->level, solution);
  }

  const SolveOptions* options_;
  double weight_;
  Generator generator_;
  Tensor draws_;  // From the prior, as latent rows.
  LatentSpace prior_;
  Tensor rows_;  // The same, decoded.
  Tensor energies_;
  Progress progress_;
};

Solution join(const std::vector<Solution>& blocks) {
  auto all = blocks[0];
  for (const auto& block : std::span(blocks).subspan(1)) {
    all.objective += block.objective;
    all.steps = std::max(all.steps, block.steps);
    if (block.stop_reason != StopReason::converged) all.stop_reason = block.stop_reason;
    all.chains = worst_of(all.chains, block.chains);
  }
  for (const auto part : {&Solution::estimate, &Solution::deviation, &Solution::low,
                          &Solution::high, &Solution::draws}) {
    std::vector<Tensor> pieces;
    for (const auto& block : blocks) {
      if ((block.*part).defined())
        pieces.push_back(part == &Solution::draws ? block.draws.slice(0, 0, all.draws.size(0))
                                                  : block.*part);
    }
    if (pieces.size() == blocks.size()) all.*part = at::cat(pieces, -2);
  }
  return all;
}

}  // namespace

Solution solve(const Model& prior, const InverseProblem& problem, const SolveOptions& options) {
  check_solve(options);
  if (!problem.observed.defined() || problem.observed.dim() != 2 || problem.observed.numel() == 0)
    throw bad_input("the observations must be [N, M], with a row for each problem.");
  if (options.sampler == defaults::kImagePosteriorSampler)
    throw bad_input("`sampler = annealed` is for images, and this model is of a table's rows.");
  if (!problem.shape.empty())
    throw bad_input("a shape is for an unknown image, and this model is of a table's rows.");
  for (std::size_t j = 0; j < prior.columns().size(); ++j) {
    if (!prior.levels()[j].empty())
      throw bad_input(
          "solve needs a continuous model, but the column {:?} is categorical. Use impute.",
          prior.columns()[j]);
  }
  const AutogradScope autograd;
  RowSolver solver(prior, options);
  const Misfit misfit(problem, problem.observed, solver.example());

  const auto count = misfit.problems();
  const auto block = std::clamp<std::int64_t>((1 << 12) / problem.observed.size(1), 1, kBlock);
  std::vector<Solution> blocks;
  for (std::int64_t first = 0; first < count; first += block) {
    const auto part = misfit.slice(first, first + block);
    blocks.push_back(solver.solve(part, 1 + kMostDrawValues / count * part.problems(),
                                  {.stage = "solving rows", .done = first, .total = count}));
  }
  auto solution = join(blocks);
  solution.misfit = misfit.mean_square(solution.estimate);
  judge(solution);
  return solution;
}

}  // namespace ergon
