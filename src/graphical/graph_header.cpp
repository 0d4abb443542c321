#include "archive/source_text.hpp"
#include "graphical/graph_model.hpp"

namespace ergon {

std::string GraphModel::header_code() const {
  constexpr std::string_view kCode =
#include "graph.txt.inc"
      ;
  const auto append = [](std::vector<std::int64_t>& to, const graphs::Factor& factor,
                         std::size_t offset, std::size_t step) {
    to.insert(to.end(), {static_cast<std::int64_t>(offset), std::ssize(factor.scope)});
    for (std::size_t i = 0; i < factor.scope.size(); ++i)
      to.insert(to.end(), {static_cast<std::int64_t>(factor.scope[i]),
                           static_cast<std::int64_t>(factor.strides[i] * step)});
  };
  std::vector<std::int64_t> factors;
  for (const auto& factor : graphical.graph.factors()) append(factors, factor, factor.offset, 1);
  std::vector<std::int64_t> regressions;
  std::vector<double> lines;
  for (const auto& node : graphical.regressions) {
    append(regressions, node.given, lines.size(), node.parents.size() + 2);
    regressions.insert(regressions.end(),
                       {static_cast<std::int64_t>(node.child), std::ssize(node.parents)});
    regressions.insert(regressions.end(), node.parents.begin(), node.parents.end());
    lines.insert(lines.end(), node.coefficients.begin(), node.coefficients.end());
  }
  return source::array("tables", at::tensor(graphical.tables)) +
         source::array("factors", at::tensor(factors)) + source::array("lines", at::tensor(lines)) +
         source::array("regressions", at::tensor(regressions)) + "\n" + std::string(kCode);
}

}  // namespace ergon
