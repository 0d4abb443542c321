#pragma once

#include "inference/completion.hpp"
#include "rows/table/prepared_data.hpp"
#include "training/objective.hpp"

namespace ergon {

/// Quick likelihoods during training. The contrastive loss cannot serve: it hovers near zero in
/// good runs and bad ones. Each check weighs the same draws, so most of its noise cancels between
/// one check and the next.
class LikelihoodMonitor {
 public:
  /// `start` is the potential at any weights. `proposal` must outlive this.
  LikelihoodMonitor(const PreparedData& data, std::unique_ptr<Target> start,
                    const Density& proposal, const Completer& completer, const Ranks& ranks,
                    Generator& generator);

  /// For a network that no base bounds: a bad update can dig a well where no draw or chain goes.
  void look_far_out();

  /// `chains` guard against mass that the draws miss, which would flatter the likelihoods.
  [[nodiscard]] Metrics measure(std::int64_t step, const Target& target, const Tensor& chains);

 private:
  /// Rows that every check weighs. Each rank takes its share, and only the terms that training
  /// moves.
  class FixedRows {
   public:
    FixedRows(const Tensor& rows, const Target& start, const Ranks& ranks);
    [[nodiscard]] Tensor energies(const Target& target) const;

   private:
    Ranks ranks_;
    Tensor own_;
    Tensor fixed_energies_;
  };

  struct Watched {
    Watched(const MonitoredRows& watched, const Completions& drawn, const Target& start,
            const Ranks& ranks);

    /// Latent ones, for the complete rows and then the others, with missing cells marginalised.
    [[nodiscard]] Tensor energies(const Target& target) const;

    FixedRows complete;
    FixedRows completions;
    Tensor log_offsets;
    double energy_offset;
  };

  struct Draws {
    FixedRows rows;
    Tensor proposal_energies;
  };

  /// Of some blocks of draws, which are made when they are first needed.
  Tensor log_weights(const Target& target, std::size_t first, std::size_t end);

  Ranks ranks_;
  std::unique_ptr<Target> start_;
  const Density* proposal_;
  std::uint64_t seed_;
  Watched training_;
  Watched validation_;
  Tensor validation_energies_;  // Under the proposal, for the first complete rows.
  std::vector<Draws> draws_;
  std::optional<Draws> far_draws_;
};

}  // namespace ergon
