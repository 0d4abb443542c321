#pragma once

#include <nlohmann/json.hpp>

#include "columns/schema.hpp"
#include "density/exact_energy.hpp"
#include "models/registry.hpp"
#include "rows/model.hpp"
#include "rows/table/marginals.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

/// How a finished model draws: each draw starts at a state from the pool and makes `transitions`
/// transitions, each of `jumps` jumps from the proposal and any `steps` MALA steps, with a move of
/// the levels.
struct SamplingPlan {
  std::int64_t transitions = 1;
  std::int64_t jumps = 3;
  std::int64_t steps = 2;
  double step_size = 0.01;

  /// Long enough that nearly every chain jumps away from its start.
  static SamplingPlan tuned(double step_size, double jump_acceptance);
};

/// Gives `twin`, a density of the same kind as `source`, with its tensors on `device`.
std::shared_ptr<Density> with_tensors_of(const Density& source, std::shared_ptr<Density> twin,
                                         at::Device device);

/// The parts of a density over a table's rows.
struct TableModel final : RowModel, Joint, Chained, Completing, torch::nn::Module {
  TableModel() { scores_unseen_levels = true; }

  void assemble(std::shared_ptr<Schema> map, std::shared_ptr<Potential> energy,
                std::shared_ptr<Density> density);

  /// In the data's units, with the preprocessing's Jacobian.
  [[nodiscard]] Tensor energy(const Tensor& x) const;
  [[nodiscard]] AutogradTarget target() const;

  static std::shared_ptr<TableModel> rebuild(const Archive& stored);

  [[nodiscard]] const Rules& rules() const override { return schema->rules(); }

  // These need the model to be frozen.
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override;
  [[nodiscard]] Tensor marginal_score(const Tensor& x) const override;
  [[nodiscard]] Evaluation evaluate_roughly(const Tensor& x) const override;
  [[nodiscard]] Tensor sample(std::int64_t count, Generator& generator) const override {
    return rules().with_gaps(sample_whole(count, generator));
  }
  /// The same, with a value even in a cell that a rule leaves empty.
  [[nodiscard]] Tensor sample_whole(std::int64_t count, Generator& generator) const;
  [[nodiscard]] Samples sample_by(std::string_view sampler, std::int64_t count,
                                  const ProgressCallback& progress,
                                  Generator& generator) const override;
  [[nodiscard]] Tensor sample_given(const Tensor& given, std::int64_t count,
                                    Generator& generator) const override {
    return marginals_->sample(given, count, generator);
  }
  [[nodiscard]] Tensor completions(const Tensor& x, std::int64_t count,
                                   Generator& generator) const override {
    return marginals_->completions(x, count, generator);
  }
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override {
    return marginals_->impute(x, level);
  }
  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] std::string script() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] LatentSpace latent_space(const Tensor& draws) const override;
  [[nodiscard]] Notices imputation_doubts(const Tensor& x) const override;
  [[nodiscard]] Tensor smooth_columns() const override;
  [[nodiscard]] std::vector<Margin> margins() const override;
  bool move_to(at::Device device) override;
  [[nodiscard]] const Marginals& marginals() const { return *marginals_; }

  /// What chains jump from: the potential's own base if that includes the mixture, or `proposal`.
  [[nodiscard]] std::shared_ptr<Density> jump_source() const;

  /// The potential's own base, if its draws are nearly the model's. Their weights then take only
  /// the network. Otherwise `proposal`.
  [[nodiscard]] const Density& quick_proposal() const {
    return close_base_ ? *close_base_ : *proposal;
  }

  [[nodiscard]] std::unique_ptr<Sampler> make_sampler_for_draws(at::Device device = at::kCPU) const;

  /// Ends training. Float64 from here on makes every reader of the model agree, even on a score,
  /// where float32 terms would cancel.
  void freeze();

  void adopt(std::shared_ptr<Neighbours> fitted) {
    if (fitted) neighbours = register_module("neighbours", std::move(fitted));
  }

  std::shared_ptr<Schema> schema;
  std::shared_ptr<Potential> potential;
  std::shared_ptr<Density> proposal;  ///< A mixture, fitted to the latent rows.
  Tensor pool;                        ///< Latent states of settled chains.
  Architecture architecture;
  SamplingPlan drawing;
  std::vector<std::pair<std::int64_t, std::int64_t>>
      never_together;  ///< Columns that no row had both of.

 protected:
  [[nodiscard]] NamedTensors own_tensors() const override;
  [[nodiscard]] Tensor residual_values(const Tensor& x) const override;
  [[nodiscard]] Tensor ranking_energy(const Tensor& x) const override {
    return marginals_->ranking_energy(x);
  }
  [[nodiscard]] bool estimates_references() const override {
    return std::ssize(columns) > kNarrowRow;
  }

 private:
  static constexpr std::int64_t kDrawBlock = 16384;
  static constexpr std::int64_t kCellsInBlock = 1 << 14;
  static constexpr std::int64_t kFewestInBlock = 64;

  /// Null if the potential has none.
  [[nodiscard]] std::shared_ptr<Density> base() const;
  [[nodiscard]] std::shared_ptr<Density> proposal_on(at::Device device) const;

  /// Latent draws.
  [[nodiscard]] Tensor draw_from_pool(const Target& target, std::int64_t count,
                                      Generator& generator) const;

  std::optional<ExactEnergy> exact_;
  std::shared_ptr<Density> apart_;  // A base that `exact_` leaves out.
  std::shared_ptr<const Density> close_base_;
  std::shared_ptr<Density> host_base_;  // Missing cells are drawn on the CPU, wherever the base is.
  std::shared_ptr<const Marginals> marginals_;
};

}  // namespace ergon
