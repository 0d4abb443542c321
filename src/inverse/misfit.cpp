#include "inverse/misfit.hpp"

#include "core/errors.hpp"
#include "core/user_code.hpp"

namespace ergon {
namespace {

/// Under this mean count, the likelihood goes on as a parabola, so that a search may pass through
/// zero.
constexpr double kLeastMean = 0.1;

/// A complex value becomes two, along a last axis.
Tensor as_reals(const Tensor& values) {
  return values.is_complex() ? at::view_as_real(values.resolve_conj()) : values;
}

/// Twice what the log-likelihood falls short of its best by, which is about a squared residual.
Tensor deviances(const Tensor& means, const Tensor& counts) {
  const auto safe = means.clamp_min(kLeastMean);
  const auto under = means - safe;
  return 2 * (safe - counts + at::xlogy(counts, counts) - counts * safe.log() +
              (1 - counts / safe) * under) +
         (counts + kLeastMean) * (under / kLeastMean).square();
}

std::vector<std::int64_t> without_ones(at::IntArrayRef shape) {
  auto sizes = shape.vec();
  std::erase(sizes, 1);
  return sizes;
}

}  // namespace

Misfit::Misfit(const InverseProblem& problem, const Tensor& observed, const Tensor& example)
    : forward_(problem.forward),
      batch_shape_(example.sizes().vec()),
      observed_(as_reals(observed).reshape({observed.size(0), -1}).detach().to(example.options())) {
  batch_shape_.insert(batch_shape_.begin(), -1);
  if (observed.isinf().any().item<bool>())
    throw bad_input(
        "the observation has an infinite value. Write NaN for one that was not measured.");
  if (observed.isnan().all().item<bool>())
    throw bad_input("the observation has no measured value.");

  const auto pair = at::stack({example, example}).requires_grad_();
  const auto predicted = forward_ ? call_users("the operator", forward_, pair) : pair;
  if (!predicted.defined() || predicted.dim() == 0 || predicted.size(0) != 2)
    throw bad_input(
        "the operator must keep the first axis, which counts the unknowns, but {} gave {}.",
        c10::str(pair.sizes()), predicted.defined() ? c10::str(predicted.sizes()) : "nothing");
  if (without_ones(predicted[0].sizes()) != without_ones(observed[0].sizes()))
    throw bad_input("the operator maps an unknown of {} to {}, but an observation is {}.",
                    c10::str(example.sizes()), c10::str(predicted[0].sizes()),
                    c10::str(observed[0].sizes()));
  if (predicted.is_complex() != observed.is_complex())
    throw bad_input("{}", observed.is_complex()
                              ? "the observation is complex, but the operator's result is real."
                              : "the operator's result is complex, but the observation is real. "
                                "Give both of its parts, as a complex array.");
  if (!predicted.requires_grad()) throw bad_input("the operator must be differentiable.");
  gains_ = (~observed.isnan())
               .cpu()
               .reshape({observed.size(0), -1})
               .repeat_interleave(observed.is_complex() ? 2 : 1, 1)
               .to(example.dtype());
  observed_ = observed_.masked_fill(gains_ == 0, 0);
  set_noise(problem, observed);
}

void Misfit::set_counts(double peak) {
  if (!(peak > 0) || std::isinf(peak))
    throw bad_input("Poisson noise needs a peak that is finite and above 0, but it is {}.", peak);
  if (const double least = scalar(observed_.min()); least < 0)
    throw bad_input(
        "the observation has a negative count, {:g}, which Poisson noise cannot give. Give the "
        "counts as they were, before any background was taken off.",
        least);
  const auto is_whole = [](const Tensor& values) {
    return values.allclose(values.round(), 1e-5, 1e-3);
  };
  // Simulations often divide the counts by the peak again.
  if (is_whole(observed_)) {
    observed_ = observed_ / peak;
  } else if (!is_whole(observed_ * peak)) {
    throw bad_input(
        "Poisson noise needs counts, but the observation is not whole numbers, nor those over the "
        "peak, {:g}.",
        peak);
  }
  peak_ = peak;
  typical_noise_ =
      std::sqrt(std::max(scalar(observed_.sum() / gains_.sum()) * peak, kLeastMean)) / peak;
}

void Misfit::set_noise(const InverseProblem& problem, const Tensor& observed) {
  if (std::ranges::count(std::array{problem.noise.has_value(), problem.deviations.defined(),
                                    problem.covariance.defined(), problem.peak.has_value()},
                         true) != 1)
    throw bad_input(
        "the noise needs one of a standard deviation, one for each value, a covariance, or a peak "
        "count.");
  if (problem.peak) {
    if (observed.is_complex())
      throw bad_input("Poisson noise needs counts, but the observation is complex.");
    set_counts(*problem.peak);
    return;
  }
  const auto size = observed_.size(1);
  if (problem.covariance.defined()) {
    const auto covariance = problem.covariance.to(at::kDouble);
    if (covariance.sizes() != at::IntArrayRef{size, size})
      throw bad_input("the noise's covariance is {}, but an observation has {} values.",
                      c10::str(covariance.sizes()), size);
    if (scalar(gains_.min()) == 0)
      throw bad_input(
          "a covariance needs every value to be measured, but the observation has gaps.");
    const auto [root, fault] = at::linalg_cholesky_ex(covariance);
    if (fault.item<int>() != 0 ||
        !covariance.allclose(covariance.t(), 1e-5, 1e-9 * scalar(covariance.abs().max())))
      throw bad_input("the noise's covariance must be symmetric and positive definite.");
    whitening_ = root.inverse().t().to(observed_.dtype());
    typical_noise_ = scalar(covariance.diag().log().mean().div(2).exp());
    return;
  }

  const auto deviations =
      problem.noise ? at::tensor(*problem.noise) : problem.deviations.to(at::kDouble);
  const auto shape = without_ones(deviations.sizes());
  if (!shape.empty() && shape != without_ones(observed[0].sizes()) &&
      shape != without_ones(observed.sizes()))
    throw bad_input("the noise's deviations are {}, but an observation is {}.",
                    c10::str(deviations.sizes()), c10::str(observed[0].sizes()));
  const auto is_measured = gains_ > 0;
  // The two parts of a complex value have one deviation.
  const auto parts = observed.is_complex() && !shape.empty() ? 2 : 1;
  const auto each = deviations.flatten()
                        .repeat_interleave(parts)
                        .view({-1, shape.empty() ? 1 : size})
                        .expand_as(gains_);
  const auto used = each.masked_select(is_measured);
  if (const auto bad = used.masked_select(~((used > 0) & used.isfinite())); bad.numel() > 0)
    throw bad_input(
        "the noise must be finite and above 0, but it is {}. For exact data, give a small one.",
        scalar(bad[0]));
  gains_ = at::where(is_measured, 1 / each, 0).to(observed_.dtype());
  typical_noise_ = scalar(used.log().mean().exp());
}

Misfit Misfit::slice(std::int64_t first, std::int64_t end) const {
  auto part = *this;
  part.observed_ = observed_.slice(0, first, end);
  part.gains_ = gains_.slice(0, first, end);
  return part;
}

Tensor Misfit::predict(const Tensor& x) const {
  return forward_ ? as_reals(forward_(x.reshape(batch_shape_))).to(x.dtype()) : x;
}

Tensor Misfit::sum_squares(const Tensor& predicted) const {
  if (peak_ > 0) return (deviances(peak_ * predicted, peak_ * observed_) * gains_).sum(2);
  const auto residuals = (predicted - observed_) * gains_;
  return (whitening_.defined() ? residuals.matmul(whitening_) : residuals).square().sum(2);
}

Tensor Misfit::operator()(const Tensor& x) const {
  return sum_squares(predict(x).reshape({-1, problems(), observed_.size(1)})).flatten() / 2;
}

Tensor Misfit::for_each_problem(const Tensor& x) const {
  const at::NoGradGuard no_grad;
  return sum_squares(predict(x).reshape({-1, 1, observed_.size(1)})).t() / 2;
}

double Misfit::largest_from(const Tensor& x) const {
  const at::NoGradGuard no_grad;
  return scalar(predict(x).nan_to_num(0).abs().max());
}

double Misfit::gain(const Tensor& x) const {
  constexpr double kMove = 0.01;
  const at::NoGradGuard no_grad;
  auto generator = seeded_generator(0);
  const auto move = kMove * at::randn(x.sizes(), generator, x.options());
  return scalar((predict(x + move) - predict(x)).nan_to_num(0).norm() / move.norm());
}

double Misfit::mean_square(const Tensor& x) const {
  const at::NoGradGuard no_grad;
  return 2 * scalar((*this)(x).sum() / (gains_ > 0).sum());
}

}  // namespace ergon
