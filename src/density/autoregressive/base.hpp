#pragma once

#include <mutex>

#include "density/autoregressive/networks.hpp"
#include "density/exact_energy.hpp"
#include "density/gaussian_mixture.hpp"

namespace ergon {

/// A network for each variable gives its distribution from the variables before it. Whitening mixes
/// the columns, so the networks undo it. They are averaged with a Gaussian mixture, which knows
/// smooth shapes from fewer rows, and has the tails.
class AutoregressiveBase final : public Density {
 public:
  static constexpr std::string_view kName = "autoregressive";

  /// The networks read the coordinates z · `colouring` + `centres`.
  AutoregressiveBase(AutoregressionParameters parameters, const Tensor& colouring,
                     const Tensor& centres, std::shared_ptr<Density> mixture);

  void set_mixture_share(double share);
  [[nodiscard]] double mixture_share() const { return scalar(log_shares_[1].exp()); }

  [[nodiscard]] Tensor log_density(const Tensor& x) const override;
  [[nodiscard]] Tensor place(const Tensor& uniforms, const Tensor& normals) const override;
  [[nodiscard]] std::int64_t normal_count() const override { return 2 * layout().width(); }
  [[nodiscard]] bool includes_mixture() const override { return true; }
  [[nodiscard]] std::unique_ptr<Conditional> conditional(const Whitening& whitening) const override;

  [[nodiscard]] Tensor energy(const Tensor& x) const override;
  [[nodiscard]] std::optional<std::pair<Tensor, Tensor>> energy_and_gradient(
      const Tensor& x) const override;
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator,
                            std::optional<at::ScalarType> dtype) const override;

  /// `[N, 2]`: the networks' log-density and the mixture's, in float32.
  [[nodiscard]] Tensor members(const Tensor& x) const;

 private:
  class WeightedConditional;

  /// What is derived from the buffers, when it is first needed.
  struct Derived {
    Tensor source;
    std::optional<PackedAutoregression<float>> floats;
    std::optional<PackedAutoregression<double>> doubles;
    std::optional<ExactEnergy> mixture;
    std::optional<AutoregressiveNetworks> networks;
  };

  template <class Part, class... Arguments>
  const Part& derived(std::optional<Part> Derived::* part, const Arguments&... arguments) const;
  [[nodiscard]] const PackedAutoregression<float>& floats() const;
  [[nodiscard]] bool suits_kernel(const Tensor& x) const {
    return x.is_cpu() && colouring_.is_cpu();
  }

  [[nodiscard]] Tensor coloured(const Tensor& x) const;
  [[nodiscard]] Tensor whitened(const Tensor& rows) const;
  [[nodiscard]] Tensor averaged(const Tensor& networks, const Tensor& mixture) const;

  AutoregressionParameters parameters_;
  std::shared_ptr<Density> mixture_;
  Tensor colouring_;
  Tensor whitening_;
  Tensor centres_;
  Tensor log_determinant_;
  Tensor log_shares_;  // Of the networks, and of the mixture.

  mutable std::mutex mutex_;
  mutable Derived derived_;
};

/// Whether it is worth trying unasked.
bool suits_autoregression(const Layout& layout, std::int64_t rows);

/// Null if the inputs allow it to decline, and it gains too little on the mixture.
std::shared_ptr<AutoregressiveBase> fit_autoregressive(const BaseInputs& inputs);

}  // namespace ergon
