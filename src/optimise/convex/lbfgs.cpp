#include "optimise/convex/lbfgs.hpp"

#include <lbfgs.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <memory>

namespace ergon {
namespace {

/// What the C library's callbacks share. An exception must not pass through it.
struct Run {
  const Minimisation* problem = nullptr;
  std::size_t size = 0;
  std::optional<StopReason> reason = std::nullopt;
  std::exception_ptr error = nullptr;
};

double evaluate(void* instance, const double* x, double* gradient, int padded, double /*step*/) {
  auto& run = *static_cast<Run*>(instance);
  std::fill(gradient + run.size, gradient + padded, 0);
  try {
    if (!run.error) return run.problem->evaluate({x, run.size}, {gradient, run.size});
  } catch (...) {
    run.error = std::current_exception();
  }
  return std::numeric_limits<double>::max();
}

int judge(void* instance, const double* x, const double* /*gradient*/, double objective,
          double /*x_norm*/, double /*gradient_norm*/, double /*step*/, int /*size*/,
          int /*iteration*/, int /*evaluations*/) {
  auto& run = *static_cast<Run*>(instance);
  try {
    run.reason = run.problem->judge({x, run.size}, objective);
  } catch (...) {
    run.error = std::current_exception();
  }
  return run.reason || run.error ? 1 : 0;
}

}  // namespace

std::optional<StopReason> minimise(std::span<double> x, const Minimisation& problem) {
  lbfgs_parameter_t settings;
  lbfgs_parameter_init(&settings);
  settings.m = problem.memory;
  settings.epsilon = 1e-14;  // The judge decides, but a zero gradient has no direction.

  // A vectorised build of the library wants its own alignment, and whole vectors.
  const int padded = static_cast<int>(x.size() / 8 + 1) * 8;
  const std::unique_ptr<double, decltype(&lbfgs_free)> point(lbfgs_malloc(padded), lbfgs_free);
  if (!point) throw std::bad_alloc();
  std::fill(std::ranges::copy(x, point.get()).out, point.get() + padded, 0);

  Run run{.problem = &problem, .size = x.size()};
  const int status = lbfgs(padded, point.get(), nullptr, evaluate, judge, &run, &settings);
  if (run.error) std::rethrow_exception(run.error);
  if (status == LBFGSERR_OUTOFMEMORY) throw std::bad_alloc();
  std::copy_n(point.get(), x.size(), x.begin());
  return run.reason;
}

}  // namespace ergon
