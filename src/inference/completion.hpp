#pragma once

#include "sampling/target.hpp"

namespace ergon {

/// S ways to complete each of N rows, drawn from a proposal. Weighing them by any latent energy
/// gives that energy's conditionals and marginals.
struct Completions {
  Tensor y;           ///< `[N, S, D]`
  Tensor z;           ///< `[N · S, D]` latent rows.
  Tensor log_shares;  ///< `[N, 1 or S]`: logs of what each adds to the proposal's marginal.
  const Density* proposal = nullptr;

  /// `[N, S]`: −log of each draw's conditional density, and of S.
  [[nodiscard]] Tensor log_offsets() const {
    return log_shares + proposal->energy(z).view({y.size(0), y.size(1)});
  }
  /// `[N, S]` log-weights, whose sum over a row is its marginal, exp(−energy).
  [[nodiscard]] Tensor log_weights(const Target& target) const;
};

/// Draws the missing cells of rows of y, from a proposal that has a conditional.
class Completer {
 public:
  /// `latent_type` is the dtype that targets take. `proposal` must outlive this.
  Completer(const Density& proposal, const Whitening& whitening, at::ScalarType latent_type);

  [[nodiscard]] Completions propose(const Tensor& y, const DrawNoise& noise) const;

  // These two need the conditional to be exact.
  /// A Markov transition that leaves the target's conditionals as they are: each row of `z`, a
  /// completion of the same row of `y`, competes by weight with `candidates_each` new ones.
  [[nodiscard]] Tensor refresh(const Target& target, const Tensor& y, const Tensor& z,
                               std::int64_t candidates_each, Generator& generator) const;

  /// Latent completions that are close to draws from the target's conditionals.
  [[nodiscard]] Tensor draw(const Target& target, const Tensor& y, Generator& generator) const;

  [[nodiscard]] const Conditional& conditional() const { return *conditional_; }

 private:
  [[nodiscard]] Tensor to_latent(const Tensor& y) const;

  const Density* proposal_;
  Whitening whitening_;
  std::unique_ptr<Conditional> conditional_;
  at::ScalarType latent_type_;
};

}  // namespace ergon
