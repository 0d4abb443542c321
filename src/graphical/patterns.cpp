#include "graphical/patterns.hpp"

namespace ergon {
namespace {

std::vector<bool> hidden_in(const double* row, std::size_t width) {
  std::vector<bool> hidden(width);
  for (std::size_t v = 0; v < width; ++v) hidden[v] = std::isnan(row[v]);
  return hidden;
}

}  // namespace

void visit_by_pattern(const graphs::GraphicalModel& model, const Tensor& x,
                      const std::function<void(graphs::Posterior&, const RowVisit&)>& visit) {
  const auto rows = x.contiguous();
  std::map<std::vector<bool>, std::vector<RowVisit>> patterns;
  for (std::int64_t i = 0; i < rows.size(0); ++i) {
    const auto* row = rows.const_data_ptr<double>() + i * rows.size(1);
    patterns[hidden_in(row, rows.size(1))].push_back({.index = i, .row = row});
  }
  for (const auto& [hidden, visits] : patterns) {
    graphs::Posterior posterior(model, hidden);
    for (const auto& one : visits) visit(posterior, one);
  }
}

}  // namespace ergon
