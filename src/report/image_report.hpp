#pragma once

#include "ergon/solve.hpp"
#include "report/report.hpp"
#include "report/verdict.hpp"

namespace ergon::report {

/// A prior's page: its filters, its weights and some samples.
std::string render(const ImagePrior& prior, const Options& options);

/// How a solve went, for a terminal or a page.
std::vector<Finding> findings(const Solution& solution);

/// A solution's page. `pictures` has the observation, if it is an image, and any clean image.
std::string render(const ImagePrior& prior, const Solution& solution,
                   const std::vector<std::pair<std::string, at::Tensor>>& pictures,
                   const std::vector<Finding>& lines, const std::string& title);

}  // namespace ergon::report
