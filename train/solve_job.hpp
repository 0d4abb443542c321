#pragma once

#include "train/command.hpp"
#include "train/operator_spec.hpp"

namespace ergon::cli {

/// What a posterior writes beside its mean, by suffix.
inline constexpr std::array kSpreads{std::pair("std", &Solution::deviation),
                                     std::pair("low", &Solution::low),
                                     std::pair("high", &Solution::high)};

/// What the solve command was asked for.
struct SolveJob {
  /// Into `problem`. `columns` are the observation's, if it has names.
  void read_noise(const std::vector<std::string>& columns);

  /// Throws if `written` would replace any input, even one that an argument names indirectly.
  void protect_inputs(const OperatorSpec& spec, const std::filesystem::path& written) const;

  std::filesystem::path observed;
  std::filesystem::path output;
  std::filesystem::path covariance;
  std::filesystem::path clean;
  std::filesystem::path report;
  std::filesystem::path draws;
  std::string noise;
  TextFormat format;
  InverseProblem problem;
  SolveOptions options;
};

/// A solution whose files are written.
struct Solved {
  Solution solution;
  std::vector<report::Finding> lines = {};
  nlohmann::json json = nlohmann::json::object();  ///< The keys that only this kind of problem has.
};

Solved solve_image(SolveJob job, const ImagePrior& prior, const OperatorSpec& spec,
                   Console& console);
Solved solve_rows(SolveJob job, const Model& model, const OperatorSpec& spec, Console& console);

}  // namespace ergon::cli
