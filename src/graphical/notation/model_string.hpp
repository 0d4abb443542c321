#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ergon::notation {

/// A node of a directed graph. Only a BIF file gives the levels and the probabilities.
struct NamedNode {
  std::string name;
  std::vector<std::string> parents = {};
  std::vector<std::string> levels = {};
  std::vector<double> probabilities =
      {};  ///< The node's level varies fastest, then the last parent's.
};

using Network = std::vector<NamedNode>;

/// Reads bnlearn's `[A][B|A][C|A:B]`. A backslash makes the next character part of a name.
Network parse_model_string(std::string_view text);

std::string to_model_string(const Network& network);
std::vector<std::string> names_of(const Network& network);

/// The nodes' places, with parents first. Throws for a repeated or unknown name, or a cycle.
std::vector<std::size_t> parents_first(const Network& network);

}  // namespace ergon::notation
