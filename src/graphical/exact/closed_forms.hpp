#pragma once

#include "ergon/notice.hpp"
#include "ergon/options.hpp"
#include "graphical/exact/graphical_model.hpp"

// Directed models, whose estimates follow from one pass over the rows.
namespace ergon::graphs {

enum class Estimator : std::uint8_t { mle, map, mean };

struct Node {
  std::size_t variable = 0;
  Scope parents = {};
};

struct DirectedFit {
  GraphicalModel model;
  Tables counts = {};
  double log_likelihood = 0;  ///< A row's mean, if no cell is missing.
  std::int64_t free_parameters = 0;
  Notices notices = {};
};

/// `nodes` has parents first. Each is fitted to the rows that have it and its parents.
DirectedFit fit_network(const Variables& variables, const std::vector<Node>& nodes,
                        const Rows& rows, Estimator estimator, const Prior& prior);

/// A multivariate normal, as each variable's regression on those before it, from the whole rows.
DirectedFit fit_gaussian(const Variables& variables, const Rows& rows, Estimator estimator,
                         const Prior& prior);

}  // namespace ergon::graphs
