#include "report/parameters.hpp"

#include <fmt/ranges.h>

namespace ergon::report {
namespace {

using nlohmann::json;
using Lines = std::vector<std::string>;

constexpr std::size_t kMostLines = 24;
constexpr std::size_t kMostItems = 12;

/// An object as `a 1, b 2`, or a list as `1, 2`.
std::string listed(const json& values, std::string_view link = " ") {
  Lines items;
  for (const auto& [name, value] : values.items()) {
    if (items.size() == kMostItems) return fmt::format("{}, ...", fmt::join(items, ", "));
    const auto text = value.is_string()
                          ? value.get<std::string>()
                          : fmt::format("{:.7g}", value.is_null() ? NAN : value.get<double>());
    items.push_back(values.is_object() ? fmt::format("{}{}{}", name, link, text) : text);
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

Lines moment_lines(const json& parameters, const Lines& columns) {
  const std::string spread = parameters.contains("variance") ? "variance" : "covariance";
  Lines lines;
  for (std::size_t j = 0; j < columns.size(); ++j)
    lines.push_back(fmt::format("{}: mean {}, {} {}", columns[j], listed(parameters["mean"][j]),
                                spread, listed(parameters[spread][j])));
  return lines;
}

Lines node_lines(const json& nodes) {
  Lines lines;
  for (const auto& [name, node] : nodes.items()) {
    for (const auto& row : node["table"]) {
      auto& line = lines.emplace_back(
          row["given"].empty() ? name : fmt::format("{} | {}", name, listed(row["given"], " = ")));
      if (row.contains("probabilities")) {
        line += ": " + listed(row["probabilities"]);
        continue;
      }
      line += ": " + listed(row["intercept"]);
      for (const auto& [parent, slope] : row["coefficients"].items())
        line += fmt::format(" {} {:.7g} {}", slope < 0 ? '-' : '+', std::abs(slope.get<double>()),
                            parent);
      line += ", deviation " + listed(row["deviation"]);
    }
  }
  return lines;
}

/// The strongest features, and then the strongest transitions.
Lines feature_lines(const json& parameters) {
  Lines lines;
  for (const auto& feature : parameters["features"]) {
    if (lines.size() == kMostItems) break;
    const auto from = feature.contains("from") ? listed(feature["from"]) + " -> " : "";
    lines.push_back(fmt::format("{:+.6f}  {}{}: {}", feature["weight"].get<double>(), from,
                                listed(feature["label"]), listed(feature["attribute"])));
  }
  std::multimap<double, std::string, std::greater<>> moves;
  const auto transitions = parameters.value("transitions", json::object());
  for (const auto& [from, row] : transitions.items()) {
    for (const auto& [to, weight] : row.items())
      moves.emplace(std::abs(weight.get<double>()),
                    fmt::format("{:+.6f}  {} -> {}", weight.get<double>(), from, to));
  }
  for (auto move = moves.begin(); move != moves.end() && lines.size() < kMostLines; ++move)
    lines.push_back(move->second);
  return lines;
}

/// The interactions, strongest first.
Lines term_lines(const json& terms) {
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& term : terms) {
    if (term["columns"].size() < 2) continue;
    const double strength = term["strength"].is_null() ? NAN : term["strength"].get<double>();
    ranked.emplace(std::isnan(strength) ? INFINITY : strength,
                   fmt::format("{}", fmt::join(term["columns"].get<Lines>(), ":")));
  }
  Lines lines;
  for (const auto& [strength, name] : ranked)
    lines.push_back(fmt::format("{} has strength {:.4g}", name, strength));
  return lines;
}

}  // namespace

std::string parameters_text(const json& description) {
  const auto parameters = description.value("parameters", json::object());
  Lines lines;
  if (parameters.contains("mean")) lines = moment_lines(parameters, description["columns"]);
  if (parameters.contains("nodes")) lines = node_lines(parameters["nodes"]);
  if (parameters.contains("features")) lines = feature_lines(parameters);
  if (parameters.contains("terms"))
    std::ranges::copy(term_lines(parameters["terms"]), std::back_inserter(lines));
  if (parameters.contains("probabilities")) {
    for (const auto& [name, shares] : parameters["probabilities"].items())
      lines.push_back(name + ": " + listed(shares));
  }
  if (const auto count = lines.size(); count > kMostLines) {
    lines.resize(kMostLines);
    lines.back() =
        fmt::format("and {} more lines, which info --json gives", count - kMostLines + 1);
  }
  return lines.empty() ? "" : fmt::format("Parameters   {}\n", fmt::join(lines, "\n             "));
}

}  // namespace ergon::report
