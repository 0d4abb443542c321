#pragma once

#include <nlohmann/json.hpp>

#include "core/preprocess.hpp"
#include "ergon/summary.hpp"
#include "models/registry.hpp"
#include "sampling/sampler.hpp"
#include "store/marginals.hpp"

namespace ergon {

/// The name of a potential that Ergon cannot rebuild, and that stays TorchScript.
inline constexpr std::string_view kScriptPotential = "custom";

/// How a finished model draws: each draw starts at a state from the pool and makes `transitions`
/// transitions, each of `jumps` jumps from the proposal and `steps` MALA steps.
struct DrawingPlan {
  std::int64_t transitions = 1;
  std::int64_t jumps = 3;
  std::int64_t steps = 2;
  double step_size = 0.01;

  /// Long enough that nearly every chain jumps away from its start.
  static DrawingPlan tuned(double step_size, double jump_acceptance);
};

/// For each energy, the share of `sorted` ones that are at least as high, counting itself as one.
Tensor share_as_high(const Tensor& sorted, const Tensor& energies);

/// The parts of a density over a table's rows.
struct TableModel : torch::nn::Module {
  TableModel(std::shared_ptr<Preprocess> map, std::shared_ptr<Potential> energy,
             std::shared_ptr<GaussianMixture> mixture);

  /// In the data's units, with the preprocessing's Jacobian.
  [[nodiscard]] Tensor energy(const Tensor& x) const;
  [[nodiscard]] AutogradTarget target() const;

  /// These also take rows with missing cells, once the model is frozen.
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const;
  [[nodiscard]] Tensor marginal_score(const Tensor& x) const;
  [[nodiscard]] Tensor marginal_p_value(const Tensor& x) const;
  [[nodiscard]] const Marginals& marginals() const { return *marginals_; }

  [[nodiscard]] std::unique_ptr<Sampler> make_drawing_sampler() const;

  /// Ends training. Float64 from here on makes every reader of the model agree, even on a score,
  /// where float32 terms would cancel.
  void freeze();

  std::shared_ptr<Preprocess> preprocess;
  std::shared_ptr<Potential> potential;
  std::shared_ptr<GaussianMixture> proposal;  ///< Fitted to the latent rows.
  Tensor pool;                                ///< Latent states of settled chains.
  Tensor held_out_energies;                   ///< Sorted.
  Tensor held_out_rows;                       ///< Some, to calibrate rows with missing cells.

  std::vector<std::string> columns;
  Architecture architecture;
  DrawingPlan drawing;
  nlohmann::json settings;
  Summary summary;
  std::string archive;  ///< The file's bytes, for a model that came from one.

 private:
  std::shared_ptr<const Marginals> marginals_;
};

}  // namespace ergon
