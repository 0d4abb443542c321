#include "report/graph_view.hpp"

#include <numbers>

namespace ergon::report {
namespace {

using nlohmann::json;

constexpr std::size_t kMostNodes = 300;
constexpr std::size_t kMostEdges = 400;
constexpr std::size_t kMostDots = 5000;
constexpr std::size_t kMostBars = 20;
constexpr double kSide = 560;
constexpr double kMargin = 50;

using Edge = Dependencies::Edge;

/// A dense graph stays on a circle. A sparse one relaxes until distances on the page are like
/// those along its edges, by stress majorisation.
Tensor lay_out(std::int64_t count, const std::vector<Edge>& edges) {
  const auto angles =
      at::arange(count, at::kDouble) * (2 * std::numbers::pi / static_cast<double>(count));
  auto places = at::stack({angles.sin(), -angles.cos()}, 1);
  if (count > 4 && std::ssize(edges) <= 2 * count) {
    auto hops = at::full({count, count}, INFINITY, at::kDouble).fill_diagonal_(0);
    for (const auto& edge : edges) hops[edge.from][edge.to] = hops[edge.to][edge.from] = 1;
    for (std::int64_t via = 0; via < count; ++via)
      hops = hops.minimum(hops[via].unsqueeze(1) + hops[via]);
    hops = hops.clamp_max(scalar(hops.nan_to_num(0, 0).max()) + 1);
    // Classical scaling starts it near the best of the stress's many minima.
    const auto squares = hops.square() - hops.square().mean(0);
    const auto [values, vectors] =
        at::linalg_eigh((squares.mean(1, /*keepdim=*/true) - squares) / 2);
    places = 0.1 * places + vectors.slice(1, -2) * values.slice(0, -2).abs().sqrt();
    const auto weights = hops.pow(-2).fill_diagonal_(0).unsqueeze(2);
    for (int round = 0; round < 200; ++round) {
      const auto apart = places.unsqueeze(1) - places;
      const auto wanted =
          places + apart * hops.unsqueeze(2) / (apart.norm(2, {2}, /*keepdim=*/true) + 1e-9);
      places = places.lerp((weights * wanted).sum(1) / weights.sum(1), 0.8);
    }
  }
  places = places - (places.amin(0) + places.amax(0)) / 2;
  return kSide / 2 + places * ((kSide / 2 - kMargin) / scalar(places.abs().max()));
}

std::string number(double value) { return fmt::format("{:.1f}", value); }

}  // namespace

json draw_graph(const Dependencies& dependencies) {
  const auto& [names, edges, directed] = dependencies;

  if (edges.empty() || names.size() > kMostNodes) return nullptr;
  const auto places = lay_out(std::ssize(names), edges);
  const auto at = places.accessor<double, 2>();
  const auto shown = directed ? edges.size() : std::min(edges.size(), kMostEdges);
  json graph = {
      {"directed", directed}, {"large", names.size() > 12}, {"hidden", edges.size() - shown}};
  for (std::int64_t v = 0; v < std::ssize(names); ++v)
    graph["nodes"].push_back(
        {{"name", names[v]}, {"x", number(at[v][0])}, {"y", number(at[v][1])}});

  const auto finite =
      std::ranges::find_if(edges, [](const Edge& edge) { return std::isfinite(edge.strength); });
  const double strongest = finite == edges.end() ? 1 : finite->strength + 1e-12;
  for (const auto& [from, to, strength] : std::span(edges).first(shown)) {
    const double share = directed ? 0.15 : std::min(1.0, strength / strongest);
    graph["edges"].push_back({{"path", fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", at[from][0],
                                                   at[from][1], at[to][0], at[to][1])},
                              {"width", number(0.3 + share * (names.size() > 20 ? 3 : 7))},
                              {"from", names[from]},
                              {"to", names[to]},
                              {"infinite", std::isinf(strength)},
                              {"strength", fmt::format("{:.3g}", strength)}});
  }
  return graph;
}

json compare_margins(const Model& model, const std::vector<Margin>& margins) {
  json view = {{"dots", json::array()}, {"bars", json::array()}};
  std::size_t cells = 0;
  for (const auto& margin : margins) cells += margin.data.size();
  std::size_t seen = 0;
  double gap = 0;
  for (const auto& [columns, data, fitted] : margins) {
    if (std::ranges::max(data) == 0) continue;
    const auto& levels = model.levels()[columns[0]];
    json bars = {{"name", model.columns()[columns[0]]},
                 {"more", levels.size() - std::min(levels.size(), kMostBars)}};
    for (std::size_t i = 0; i < data.size(); ++i) {
      gap = std::max(gap, std::abs(data[i] - fitted[i]));
      if (seen++ % (1 + cells / kMostDots) == 0) view["dots"].push_back({data[i], fitted[i]});
      if (columns.size() == 1 && i < kMostBars)
        bars["levels"].push_back({{"name", levels[i]},
                                  {"data", number(100 * data[i])},
                                  {"model", number(100 * fitted[i])}});
    }
    if (bars.contains("levels")) view["bars"].push_back(bars);
  }

  view["gap"] = fmt::format("{:.2g}", gap);
  return view;
}

}  // namespace ergon::report
