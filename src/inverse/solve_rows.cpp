#include "archive/row_model.hpp"
#include "core/limits.hpp"
#include "inverse/solver.hpp"
#include "sampling/adaptation.hpp"
#include "sampling/levels.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlock = 64;  // Problems at once.
constexpr std::int64_t kCandidates = 2048;
constexpr std::int64_t kStarts = 12;
constexpr std::int64_t kChains = 16;
constexpr std::int64_t kPathSteps = 6;
constexpr std::int64_t kWindows = 6;
constexpr std::int64_t kWindowLength = 15;

/// A target in coordinates u, where each problem's rows are z = u R.
class Rescaled final : public Target {
 public:
  Rescaled(const Target& inner, std::int64_t problems, std::int64_t size)
      : inner_(&inner),
        roots_(at::eye(size, at::kDouble).repeat({problems, 1, 1})),
        inverses_(roots_) {}

  [[nodiscard]] Tensor to_z(const Tensor& u) const { return times(u, roots_); }
  [[nodiscard]] Tensor to_u(const Tensor& z) const { return times(z, inverses_); }

  [[nodiscard]] Tensor energy(const Tensor& u) const override { return inner_->energy(to_z(u)); }

  [[nodiscard]] Evaluation evaluate(const Tensor& u) const override {
    auto result = inner_->evaluate(to_z(u));
    result.gradient = times(result.gradient.contiguous(), roots_.mT());
    return result;
  }

  /// The gradients' covariance is the mean curvature. Unlike the draws' own, it is not inflated by
  /// the distance between modes.
  void whiten(const Tensor& gradients) {
    const auto each = by_problem(gradients.nan_to_num(0, 0, 0));
    const auto curvature = each.mT().bmm(each) / each.size(1);
    const auto own =
        curvature.diagonal(0, 1, 2).diag_embed() + 1e-9 * at::eye(each.size(2), at::kDouble);
    const double shrinkage =
        std::min(1.0, 0.1 * static_cast<double>(each.size(2)) / static_cast<double>(each.size(1)));
    inverses_ = inverses_.bmm(at::linalg_cholesky(curvature.lerp(own, shrinkage)));
    roots_ = inverses_.inverse();
  }

 private:
  [[nodiscard]] Tensor by_problem(const Tensor& rows) const {
    return rows.view({-1, roots_.size(0), rows.size(1)}).transpose(0, 1);
  }
  [[nodiscard]] Tensor times(const Tensor& rows, const Tensor& matrices) const {
    return by_problem(rows).bmm(matrices).transpose(0, 1).reshape(rows.sizes());
  }

  const Target* inner_;
  Tensor roots_;
  Tensor inverses_;
};

class RowSolver {
 public:
  RowSolver(const Model& model, const SolveOptions& options)
      : options_(&options),
        weight_(options.prior_weight.value_or(1)),
        generator_(seeded_generator(options.seed)),
        draws_(model.stored().sample(kCandidates, generator_)),
        prior_(model.stored().latent_space(draws_)) {
    draws_ = prior_.encode(draws_);
  }

  [[nodiscard]] Tensor example() const { return prior_.decode(draws_.slice(0, 0, 1))[0]; }

  Solution solve(const Misfit& misfit, std::int64_t most_draw_values) {
    auto solution = find_map(misfit);
    if (options_->posterior && std::isfinite(solution.objective))
      sample(misfit, most_draw_values, solution);
    return solution;
  }

 private:
  /// Different draws from the prior for each problem, each chosen in proportion to its likelihood.
  Tensor likely_draws(const Misfit& misfit, std::int64_t count) {
    const auto misfits = misfit.for_each_problem(prior_.decode(draws_)).nan_to_num(INFINITY);
    const auto keys = misfits + at::empty_like(misfits).exponential_(1, generator_).log();
    return draws_.index_select(0,
                               std::get<1>(keys.topk(count, 1, /*largest=*/false)).t().flatten());
  }

  Solution find_map(const Misfit& misfit) {
    const PosteriorTarget target(*prior_.target, weight_, [&](const Tensor& z) {
      const auto x = prior_.decode(z);
      return misfit(x) + weight_ * prior_.energy_offset(x);
    });
    // Any levels stay as they are in each start.
    const auto starts = likely_draws(misfit, kStarts);
    const HeldLevels held(target, prior_.layout.indicators_of(starts));
    auto found =
        prior_.layout.continuous == 0
            ? Minimum{.x = starts.slice(1, 0, 0),
                      .energy = target.energy(starts),
                      .stop_reason = StopReason::converged}
            : minimise(held, prior_.layout.coordinates_of(starts),
                       as_chosen({.memory = 12, .tolerance = 1e-13, .first_move = 0.1}, *options_));
    found.x = held.joined(found.x);
    const auto [lowest, start] =
        found.energy.view({kStarts, -1}).nan_to_num(INFINITY, INFINITY).min(0);
    return {.estimate = prior_.decode(
                found.x.index_select(0, start * misfit.problems() + at::arange(misfit.problems()))),
            .prior_weight = weight_,
            .steps = found.steps,
            .stop_reason = found.stop_reason,
            .objective = scalar(lowest.sum())};
  }

  void sample(const Misfit& misfit, std::int64_t most_draw_values, Solution& solution) {
    // Latent rows carry the Jacobian once, whatever the weight.
    const PosteriorTarget target(*prior_.quick_target, weight_, [&](const Tensor& z) {
      const auto x = prior_.decode(z);
      return weight_ == 1 ? misfit(x) : misfit(x) + (weight_ - 1) * prior_.energy_offset(x);
    });
    auto z = likely_draws(misfit, kChains);
    // Jumps alone move any levels.
    const auto& layout = prior_.layout;
    HeldLevels held(target, layout.indicators_of(z));
    Rescaled rescaled(held, misfit.problems(), layout.continuous);
    const auto sampler = make_sampler(options_->sampler.value_or(defaults::kPosteriorSampler),
                                      {.steps = kPathSteps});
    const auto advance = [&] {
      const double jumps = prior_.proposal ? jump(target, *prior_.proposal, 4, z, generator_) : 0;
      if (layout.continuous == 0) return StepInfo{.jump_acceptance = jumps};
      held.indicators = layout.indicators_of(z);
      ChainState state{.position = rescaled.to_u(layout.coordinates_of(z).contiguous())};
      const auto info = sampler->step(rescaled, state, generator_);
      z = held.joined(rescaled.to_z(state.position));
      return StepInfo{.acceptance = info.acceptance, .jump_acceptance = jumps};
    };

    std::vector gradients(1, held.evaluate(layout.coordinates_of(z)).gradient.contiguous());
    for (std::int64_t window = 0; window < kWindows && layout.continuous > 0; ++window) {
      rescaled.whiten(at::cat(std::exchange(gradients, {})));
      for (std::int64_t i = 0; i < kWindowLength; ++i) {
        adapt(sampler->tuning(), advance());
        if (i >= kWindowLength / 3)
          gradients.push_back(
              rescaled.evaluate(rescaled.to_u(layout.coordinates_of(z).contiguous())).gradient);
      }
    }

    const auto count = options_->draws.value_or(defaults::kDraws);
    Draws draws(misfit.problems(), count, most_draw_values);
    for (std::int64_t i = 0; i < count; ++i) {
      const auto info = advance();
      solution.chains.acceptance += info.acceptance / static_cast<double>(count);
      solution.chains.jump_acceptance += info.jump_acceptance / static_cast<double>(count);
      draws.add(prior_.decode(z), target.energy(z));
    }
    solution.chains.step_size = sampler->tuning().step_size;
    draws.summarise(options_->level, solution);
  }

  const SolveOptions* options_;
  double weight_;
  Generator generator_;
  Tensor draws_;  // From the prior, as latent rows.
  LatentSpace prior_;
};

/// The diagnostics are the worst block's.
Solution join(const std::vector<Solution>& blocks) {
  auto all = blocks[0];
  for (const auto& block : std::span(blocks).subspan(1)) {
    all.objective += block.objective;
    all.steps = std::max(all.steps, block.steps);
    if (block.stop_reason != StopReason::converged) all.stop_reason = block.stop_reason;
    const double fewest =
        std::min(all.chains.effective_sample_size, block.chains.effective_sample_size);
    if (block.chains.r_hat > all.chains.r_hat) all.chains = block.chains;
    all.chains.effective_sample_size = fewest;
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
  const Misfit misfit(problem, problem.observed.detach().to(at::kCPU, at::kDouble),
                      solver.example());

  const auto count = misfit.problems();
  const auto block = std::clamp<std::int64_t>((1 << 12) / problem.observed.size(1), 1, kBlock);
  std::vector<Solution> blocks;
  for (std::int64_t first = 0; first < count; first += block) {
    if (options.progress &&
        !options.progress({.stage = "solving rows", .done = first, .total = count}))
      throw Error(Error::Kind::interrupted, "interrupted.");
    const auto part = misfit.slice(first, first + block);
    blocks.push_back(solver.solve(part, 1 + kMostDrawValues / count * part.problems()));
  }
  auto solution = join(blocks);
  solution.misfit = misfit.mean_square(solution.estimate);
  judge(solution);
  return solution;
}

}  // namespace ergon
