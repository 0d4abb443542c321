#include <atomic>

#include "core/errors.hpp"
#include "density/autoregressive/base.hpp"
#include "density/autoregressive/network_fit.hpp"
#include "density/autoregressive/plan.hpp"
#include "density/packing.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRows = 100;
constexpr std::int64_t kUsualVariables = 64;  // The work and the weights grow with their square.
constexpr std::int64_t kMostVariables = 256;
constexpr std::int64_t kMostValidationRows = 5000;
constexpr std::int64_t kMostCells = 4'000'000;  // Each is about 80 bytes once it is encoded.

constexpr double kEpochs = 40;
constexpr double kFewestSteps = 400;
constexpr double kMostSteps = 20000;
constexpr double kPilotShare = 0.15;  // Of the steps, to compare orders by.
constexpr double kFewestPilotSteps = 300;
constexpr double kAmpleRows = 30000;  // With more, the free network nearly always wins.
/// Where only a network or two still learn at the end, a run so many times as long costs little. A
/// wavy relation needs it.
constexpr double kLongerRun = 8;
constexpr double kMostGoingOn = 2;
constexpr double kRowsToGoOn = 5000;
constexpr double kChecks = 20;               // Of the validation rows, in a whole run.
constexpr std::int64_t kLongestRound = 100;  // In steps. Between rounds a run can stop.
/// After this share of the run, a trial stops that is so many nats behind the other.
constexpr double kFairShare = 0.3;
constexpr double kClearLead = 0.02;

/// In nats a row, past two standard errors. The mixture is quicker, and its correction gains more.
constexpr double kWorthwhileGain = 0.05;
constexpr double kLargestGain = 20;  // One wild row must not decide.

/// Their costs differ, so each thread takes the next as it comes free.
void each_on_threads(std::vector<NetworkFit>& fits, const std::function<void(NetworkFit&)>& work) {
  std::atomic<std::size_t> taken = 0;
  at::parallel_for(0, at::get_num_threads(), 1, [&](std::int64_t, std::int64_t) {
    for (std::size_t i = taken++; i < fits.size(); i = taken++) work(fits[i]);
  });
}

/// Each pair of `fits` is one variable's trials.
void stop_laggards(std::vector<NetworkFit>& fits) {
  for (std::size_t i = 0; i < fits.size(); ++i) {
    if (fits[i].best_likelihood() < fits[i ^ 1U].best_likelihood() - kClearLead) fits[i].stop();
  }
}

/// Trains all of the networks in rounds. Each rank takes some of the variables.
class Training {
 public:
  Training(const BaseInputs& inputs, Tensor training, Tensor validation, std::uint64_t seed)
      : inputs_(&inputs),
        training_(std::move(training)),
        validation_(std::move(validation)),
        rows_(static_cast<double>(std::min(
            training_.size(0), inputs.distinct_rows > 0 ? inputs.distinct_rows : INT64_MAX))),
        batch_(rows_ < 2000 ? 64 : 128),
        seed_(seed) {}

  /// Whichever does best in a short run.
  AutoregressionParameters choose(const std::vector<AutoregressionParameters>& starts) {
    if (starts.size() == 1) return starts[0];
    std::vector<double> likelihoods;
    for (const auto& start : starts) {
      const PackedAutoregression<float> pilot(run(start, /*is_pilot=*/true),
                                              inputs_->mixture->layout());
      likelihoods.push_back(
          inputs_->ranks.first(scalar(pilot.terms(validation_).clamp_min(-kLargestGain).sum())));
    }
    return starts[std::ranges::max_element(likelihoods) - likelihoods.begin()];
  }

  AutoregressionParameters run(AutoregressionParameters parameters, bool is_pilot = false) {
    const PackedAutoregression<float> packed(parameters, inputs_->mixture->layout());
    const auto& model = packed.model();
    const auto rows =
        kernel::encode_rows(model, values_of<float>(at::cat({training_, validation_})));
    const auto& ranks = inputs_->ranks;
    const std::size_t trials = is_pilot || rows_ > kAmpleRows ? 1 : 2;
    std::vector<NetworkFit> fits;
    std::vector<std::size_t> first_rows;
    // The last cost most, so they go first.
    for (auto v = std::ssize(model.variables) - 1 - ranks.rank(); v >= 0; v -= ranks.size()) {
      first_rows.push_back(model.variables[v].first_row);
      for (std::size_t trial = 0; trial < trials; ++trial)
        fits.emplace_back(model, v, rows, training_.size(0), settings(trial == 1, seed_ + v));
    }
    run_rounds(fits, trials,
               is_pilot ? std::max(kPilotShare, kFewestPilotSteps / usual_steps()) : 1);

    if (!is_pilot && rows_ >= kRowsToGoOn) {
      const auto learning =
          ranks.sum(static_cast<double>(std::ranges::count_if(fits, &NetworkFit::is_learning)));
      for (auto& fit : fits) {
        if (!fit.is_learning()) fit.stop();
      }
      if (learning > 0 && learning <= kMostGoingOn) run_rounds(fits, trials, kLongerRun);
    }

    parameters.weights = at::zeros_like(parameters.weights);
    for (std::size_t i = 0; const auto first : first_rows) {
      const auto own = std::span(fits).subspan(trials * i++, trials);
      std::ranges::copy(
          values_of<float>(
              std::ranges::max_element(own, {}, &NetworkFit::best_likelihood)->best_weights()),
          &values_of<float>(parameters.weights)[first * kernel::kUnits]);
    }
    ranks.sum(parameters.weights);
    return parameters;
  }

 private:
  [[nodiscard]] double usual_steps() const {
    return std::clamp(rows_ * kEpochs / static_cast<double>(batch_), kFewestSteps, kMostSteps);
  }

  /// A sharp relation wants a free network, and a faint one a network that ignores most of its
  /// inputs. So each variable tries both. Like a prior, a penalty matters less with more rows.
  [[nodiscard]] NetworkFit::Settings settings(bool is_sparse, std::uint64_t seed) const {
    const double scale = std::sqrt(10000 / rows_);
    return {.batch = batch_,
            .rate = is_sparse ? 5e-3 : 7e-3,
            .decay = scale * (is_sparse ? 0.1 : 0.03),
            .lasso = scale * (is_sparse ? 1 : 0.03),
            .seed = seed};
  }

  /// Each variable has so many `trials` in a row. Every rank takes as many rounds.
  void run_rounds(std::vector<NetworkFit>& fits, std::size_t trials, double share) {
    const auto deadline = inputs_->deadline.after_share(share < 1 ? share / 2 : 0.95);
    const double seconds = deadline.seconds_left();
    // A time limit may allow for more.
    const double steps = share * usual_steps() * (std::isfinite(seconds) && share == 1 ? 3 : 1);
    const auto each =
        std::min<std::int64_t>(kLongestRound, std::llround(std::ceil(steps / kChecks)));
    const double checks_in_all = kChecks * std::min(share, 1.0);
    for (double progress = 0; goes_on_ && progress < 1;) {
      const double by_time =
          std::isfinite(seconds) ? inputs_->ranks.first(1 - deadline.seconds_left() / seconds) : 0;
      const double next =
          std::min(1.0, std::max(by_time, progress + static_cast<double>(each) / steps));
      goes_on_ =
          !inputs_->report || inputs_->report(share < 1 ? 0 : std::llround(100 * progress), 100);
      const bool checks = !goes_on_ || std::floor(next * checks_in_all + 1e-9) >
                                           std::floor(progress * checks_in_all + 1e-9);
      each_on_threads(fits, [&](NetworkFit& fit) {
        if (goes_on_) fit.advance(each, progress, next);
        if (checks) fit.check();
      });
      if (trials == 2 && next > kFairShare) stop_laggards(fits);
      progress = next;
    }
  }

  const BaseInputs* inputs_;
  Tensor training_;
  Tensor validation_;
  double rows_;  // That are distinct.
  std::size_t batch_;
  std::uint64_t seed_;
  bool goes_on_ = true;
};

/// The mixture's share in the likeliest average, by EM. `members` are `[N, 2]` log-densities.
double best_share(const Tensor& members, double least) {
  const auto odds = (members.select(1, 1) - members.select(1, 0)).to(at::kDouble).nan_to_num(0);
  double share = 0.5;
  for (int round = 0; round < 100; ++round)
    share = std::clamp(scalar((odds + std::log(share / (1 - share))).sigmoid().mean()), least,
                       1 - least);
  return share;
}

}  // namespace

bool suits_autoregression(const Layout& layout, std::int64_t rows) {
  const auto variables = layout.continuous + std::ssize(layout.groups);
  return variables > 1 && variables <= kUsualVariables && rows >= kFewestRows;
}

std::shared_ptr<AutoregressiveBase> fit_autoregressive(const BaseInputs& inputs) {
  const auto& layout = inputs.mixture->layout();
  const auto variables = layout.continuous + std::ssize(layout.groups);
  if (variables > kMostVariables)
    throw bad_input(
        "the autoregressive base takes at most {} columns, and these come to {}. Leave some out, "
        "or leave `base` unset.",
        kMostVariables, variables);
  const auto held_out = inputs.validation.defined() ? 0 : inputs.rows.size(0) / 5;
  const auto validation = (held_out > 0 ? inputs.rows.slice(0, 0, held_out) : inputs.validation)
                              .slice(0, 0, kMostValidationRows);
  const auto rows = inputs.rows.slice(0, held_out, held_out + kMostCells / variables);
  auto generator = inputs.generator;
  const auto plan = plan_autoregression(rows, inputs, generator);
  Training training(inputs, plan.coloured(rows), plan.coloured(validation), next_seed(generator));
  auto base = std::make_shared<AutoregressiveBase>(training.run(training.choose(plan.starts)),
                                                   plan.colouring, plan.centres, inputs.mixture);

  const auto members = base->members(validation);
  // About one row's weight keeps the mixture's tails.
  const double least = 1 / static_cast<double>(rows.size(0) + 1);
  base->set_mixture_share(
      inputs.ranks.first(inputs.may_decline ? best_share(members, least) : least));
  const auto gains = (-base->energy(validation) - members.select(1, 1)).clamp_max(kLargestGain);
  const double error = scalar(gains.std()) / std::sqrt(gains.numel());
  const bool is_worthwhile = inputs.ranks.first(scalar(gains.mean()) - 2 * error) > kWorthwhileGain;
  return is_worthwhile || !inputs.may_decline ? base : nullptr;
}

}  // namespace ergon
