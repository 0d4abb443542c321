#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// A density as a chain of variables, each with a network that reads the ones before it.
namespace ergon::kernel {

inline constexpr std::size_t kUnits = 64;  ///< In each layer.
inline constexpr std::size_t kMostOutputs = 2 * kUnits;
/// Gaussians in a number's mixture. Half are over its value, and half over its normal score.
inline constexpr std::size_t kComponents = 8;
/// A number's outputs are the Gaussians' means and log-precisions, and then the logits of those and
/// of its common values.
inline constexpr std::size_t kFirstLogit = 2 * kComponents;
inline constexpr std::size_t kMostMasses = kMostOutputs - 3 * kComponents;
inline constexpr double kLargestOutput = 12;  ///< Of a logit or a log-precision.
/// A Gaussian that no row needs would widen without end, and its rare draws would be absurd.
inline constexpr double kLeastLogPrecision = -2;

/// Later networks read a number as its value and its normal score, the residual of each, and ramps
/// over the score.
inline constexpr std::size_t kRamps = 8;
inline constexpr std::size_t kFeatures = 4 + kRamps;
inline constexpr double kLargestFeature = 4;
inline constexpr double kRampSpacing = 0.5;  ///< Each rises over twice this.

/// A category, or a number.
struct Variable {
  std::size_t place = 0;   ///< In a row: its coordinate, or its first indicator.
  std::size_t levels = 0;  ///< 0 for a number.
  std::size_t cells = 0;   ///< A number's common values, each an interval.
  /// An earlier category. Off its first level this number is a known noise, and nothing reads it.
  std::optional<std::size_t> heap;

  // Its network's weights are rows of `kUnits`: one for each of `features` and `marks`, and a bias;
  // then a hidden layer, and one for each block of outputs, each with a bias.
  std::size_t first_row = 0;
  std::size_t features = 0;
  std::size_t marks = 0;  ///< The earlier variables' levels and cells.

  [[nodiscard]] bool is_number() const { return levels == 0; }
  /// Mark 0 of a number is for a value in no cell.
  [[nodiscard]] std::size_t own_marks() const { return levels + cells + (cells > 0 ? 1 : 0); }
  /// The cells that have logits.
  [[nodiscard]] std::size_t masses() const { return cells > kMostMasses ? 0 : cells; }
  [[nodiscard]] std::size_t first_logit() const { return is_number() ? kFirstLogit : 0; }
  [[nodiscard]] std::size_t logits() const { return is_number() ? kComponents + masses() : levels; }
  [[nodiscard]] std::size_t outputs() const { return first_logit() + logits(); }
  [[nodiscard]] std::size_t blocks() const { return outputs() > kUnits ? 2 : 1; }
  [[nodiscard]] std::size_t hidden_row() const { return features + marks + 1; }
  [[nodiscard]] std::size_t output_row(std::size_t block) const {
    return hidden_row() + (block + 1) * (kUnits + 1);
  }
  [[nodiscard]] std::size_t rows() const { return output_row(blocks()); }
};

/// Rows are `coordinates` numbers and then indicators. Each array but `weights` and `scores` has a
/// row for each coordinate.
template <class Real>
struct Autoregression {
  std::vector<Variable> variables;  ///< In the chain's order.
  std::size_t coordinates = 0;
  std::size_t width = 0;

  std::span<const Real> weights;
  std::span<const Real> scores;  ///< The normal scores at each row of `knots`.
  std::span<const Real> knots;
  std::span<const Real> edges;  ///< Rising: where each cell starts and ends.
  /// `[coordinates, 2, width + 1]`: the residuals of a value and of a score, as linear functions of
  /// the values or scores up to its own, of the earlier indicators, and of 1.
  std::span<const Real> regressions;
  std::span<const Real> noises;  ///< The mean and the deviation on a heap.
};

/// Rows as the networks read them.
template <class Real>
struct EncodedRows {
  struct Cell {
    std::array<Real, 2> residuals{};
    std::array<Real, 2> log_slopes{};  ///< Of those, in the value.
    Real log_height = 0;               ///< Of a uniform density on its cell.
    std::uint32_t mark = 0;
    bool is_noise = false;
  };

  EncodedRows(const Autoregression<Real>& model, std::size_t count)
      : rows(count),
        features(count * model.coordinates * kFeatures),
        numbers(count * 2 * model.coordinates),
        cells(count * model.variables.size()) {}

  std::size_t rows;
  std::vector<Real> features;  ///< In the chain's order.
  std::vector<Real> numbers;   ///< Each row's values, and then its scores.
  std::vector<Cell> cells;
};

/// Goes down the chain for some `rows`, and writes each variable's log-density to `[N, variables]`
/// `terms`. It draws a variable that starts with NaN, from `[N, 2, width]` `normals`.
void run_chain(const Autoregression<float>& model, std::span<float> rows, const float* normals,
               float* terms);
void run_chain(const Autoregression<double>& model, std::span<double> rows, const double* normals,
               double* terms);

/// The same for complete rows, with the `[N, coordinates]` gradient of their energy.
void chain_slopes(const Autoregression<float>& model, std::span<const float> rows, float* terms,
                  float* gradient);

EncodedRows<float> encode_rows(const Autoregression<float>& model, std::span<const float> rows);

/// One variable's network, at `weights` of its own.
struct NetworkView {
  const Autoregression<float>* model = nullptr;
  std::size_t variable = 0;
  const float* weights = nullptr;
};

/// Writes the log-density of each of the `chosen` rows. The variable must be no noise in any.
void network_terms(const NetworkView& network, const EncodedRows<float>& rows,
                   std::span<const std::uint32_t> chosen, float* terms);
/// Adds the gradient of minus their sum.
void add_network_gradient(const NetworkView& network, const EncodedRows<float>& rows,
                          std::span<const std::uint32_t> chosen, float* gradient);

}  // namespace ergon::kernel
