#include "inference/completion.hpp"

#include <cmath>

namespace ergon {

Tensor Completions::log_weights(const Target& target) const {
  return log_shares - target.energy_over(*proposal, z).view({y.size(0), y.size(1)});
}

Completer::Completer(const Density& proposal, const Whitening& whitening,
                     at::ScalarType latent_type)
    : proposal_(&proposal),
      whitening_(whitening),
      conditional_(proposal.conditional(whitening)),
      latent_type_(latent_type) {}

Tensor Completer::to_latent(const Tensor& y) const {
  return whitening_.y_to_z(y.flatten(0, -2)).to(latent_type_);
}

Completions Completer::propose(const Tensor& y, const DrawNoise& noise) const {
  const auto [completed, log_marginals, log_weights] = conditional_->draw(y, noise);
  const auto log_shares = (log_marginals - std::log(completed.size(1))).unsqueeze(1);
  return {.y = completed,
          .z = to_latent(completed),
          .log_shares = log_weights.defined() ? log_shares + log_weights : log_shares,
          .proposal = proposal_};
}

Tensor Completer::refresh(const Target& target, const Tensor& y, const Tensor& z,
                          std::int64_t candidates_each, Generator& generator) const {
  const auto rows = y.size(0);
  const auto noise = DrawNoise::independent(rows, candidates_each, y.size(1), generator);
  const auto fresh =
      to_latent(conditional_->draw(y, noise).y).view({rows, candidates_each, y.size(1)});
  const auto candidates = at::cat({z.unsqueeze(1), fresh}, 1).flatten(0, 1);
  const auto log_weights =
      -target.energy_over(*proposal_, candidates).view({rows, candidates_each + 1});
  // The largest log-weight plus Gumbel noise is a draw in proportion to the weights.
  const auto gumbel = -at::empty_like(log_weights).exponential_(1, generator).log();
  const auto winners = (log_weights.nan_to_num(-INFINITY, -INFINITY) + gumbel).argmax(1);
  return candidates.index_select(0, at::arange(rows) * (candidates_each + 1) + winners);
}

Tensor Completer::draw(const Target& target, const Tensor& y, Generator& generator) const {
  auto z = to_latent(conditional_->complete(y, generator));
  for (int round = 0; round < 3; ++round) z = refresh(target, y, z, 8, generator);
  return z;
}

}  // namespace ergon
