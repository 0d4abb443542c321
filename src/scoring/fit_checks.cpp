#include "scoring/fit_checks.hpp"

#include <fmt/format.h>

namespace ergon {

CheckResult judge(FitCheck check, double error, double limit, double worst, std::string warning) {
  // A small table is not blamed for what chance can do.
  const double excess = (check.value - 2 * error - limit) / (worst - limit);
  if (excess > 0) check.warning = std::move(warning);
  return {.check = std::move(check), .excess = excess};
}

std::vector<FitCheck> worst_first(std::vector<CheckResult> results) {
  std::ranges::stable_sort(results, std::greater(), &CheckResult::excess);
  std::vector<FitCheck> checks;
  std::ranges::transform(results, std::back_inserter(checks), &CheckResult::check);
  return checks;
}

double error_of_share(double share, std::int64_t count) {
  return std::sqrt(share * (1 - share) / static_cast<double>(count));
}

CheckResult check_copying(const Tensor& held_out, const Tensor& draws, std::string_view noun) {
  constexpr double kNearShare = 0.05;
  constexpr double kManyCopies = 0.1;
  const auto bar = held_out.quantile(kNearShare) + 1e-6;
  const double usual = scalar((held_out <= bar).mean(at::kDouble));
  const double share = scalar((draws <= bar).mean(at::kDouble));
  return judge(
      {.name = "copying", .value = share - usual},
      error_of_share(std::clamp(usual, 0.1, 0.9), held_out.size(0)), kManyCopies, 0.5,
      fmt::format(
          "Its samples copy its training {2}: {0:.0f}% lie as near to one as only {1:.0f}% of "
          "held-out {2} do. Do not share them or the model. Train for fewer `steps`, or add {2}.",
          100 * share, 100 * usual, noun));
}

}  // namespace ergon
