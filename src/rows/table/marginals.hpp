#pragma once

#include "ergon/model.hpp"
#include "inference/completion.hpp"

namespace ergon {

struct TableModel;

/// What a finished model says of rows with missing cells, by importance sampling from its proposal.
/// `x` is float64 in the data's units. A row's result does not depend on the rows beside it.
class Marginals {
 public:
  /// `model` must outlive this.
  explicit Marginals(const TableModel& model);

  /// Of the observed cells, with the model's own log Z.
  [[nodiscard]] Tensor energy(const Tensor& x) const;

  /// NaN in the missing cells.
  [[nodiscard]] Tensor score(const Tensor& x) const;

  /// From fewer draws.
  [[nodiscard]] Tensor ranking_energy(const Tensor& x) const;

  [[nodiscard]] Imputation impute(const Tensor& x, double level) const;

  /// Each missing cell replaced by a draw.
  [[nodiscard]] Tensor complete(const Tensor& x, Generator& generator) const;

  /// `[N, count, columns]`. Unlike `complete`, it keeps a total that is there.
  [[nodiscard]] Tensor completions(const Tensor& x, std::int64_t count, Generator& generator) const;

  /// `count` completions of the one row `x`.
  [[nodiscard]] Tensor sample(const Tensor& x, std::int64_t count, Generator& generator) const;

 private:
  struct Drawn {
    Tensor rows;     ///< `[N, S, columns]`, with the observed cells as they are.
    Tensor weights;  ///< `[N, S]`, summing to 1 over each row.
    Tensor z;
    Tensor energies;  ///< `[N]`, of the observed cells.
  };

  /// So many rows can be held with `draws` completions each.
  [[nodiscard]] std::int64_t block_rows(std::int64_t draws) const;

  [[nodiscard]] const Completer& closest() const { return weighted_ ? *weighted_ : completer_; }

  /// If its gaps `are_known`, and not just asked for, they are evidence for a rule about gaps. The
  /// `seed` chooses among pooled levels.
  [[nodiscard]] Drawn draw(const Tensor& x, const DrawNoise& noise, bool are_known = false,
                           std::uint64_t seed = 0) const;

  /// `[N, count, columns]` completions, each the winner among `each` candidates of its own.
  [[nodiscard]] Tensor choose(const Tensor& x, std::int64_t count, std::int64_t each,
                              bool are_known, Generator& generator) const;

  /// `[N, 2]`: with its standard error.
  [[nodiscard]] Tensor estimate_energy(const Tensor& x, std::int64_t draws) const;

  const TableModel* model_;
  std::unique_ptr<Target> target_;
  bool is_wide_;  // Then each draw costs so much that it takes the quick proposal, and fewer draws.
  Completer completer_;                // Its conditionals are exact.
  std::optional<Completer> weighted_;  // From a base that is closer to the model.
};

}  // namespace ergon
