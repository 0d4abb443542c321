#pragma once

#include "ergon/summary.hpp"
#include "inference/completion.hpp"
#include "learning/objective.hpp"
#include "learning/prepared_data.hpp"

namespace ergon {

/// Quick likelihoods during training. The contrastive loss cannot serve: it hovers near zero in
/// good runs and bad ones. Each check weighs the same draws, so most of its noise cancels between
/// one check and the next.
class Monitor {
 public:
  Monitor(const PreparedData& data, GaussianMixture& proposal, const Completer& completer,
          Generator& generator);

  /// `chains` guard against mass that the draws miss, which would flatter the likelihoods.
  [[nodiscard]] Reading measure(std::int64_t step, const Target& target,
                                const Tensor& chains) const;

 private:
  struct Rows {
    Rows(const WatchedRows& watched, const Completer& completer, Generator& generator);

    /// In the data's units, with missing cells marginalised.
    [[nodiscard]] double mean_energy(const Target& target) const;

    Tensor complete;
    Completions incomplete;
    double energy_offset;
  };

  Rows training_;
  Rows validation_;
  std::unique_ptr<Target> proposal_;
  Tensor draws_;
  Tensor draw_energies_;
};

}  // namespace ergon
