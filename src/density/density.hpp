#pragma once

#include "core/deadline.hpp"
#include "core/ranks.hpp"
#include "density/conditional.hpp"
#include "density/fused_form.hpp"
#include "ergon/potential.hpp"

namespace ergon {

/// A fixed, normalised density q with exact draws, whose `forward` is −log q. It serves as a
/// potential's base, and as the proposal for jumps and for importance sampling. Its numbers are
/// registered buffers, in float32 while training and float64 in a finished model.
class Density : public Potential, public Fusable {
 public:
  explicit Density(Layout layout) : layout_(std::move(layout)) {}
  explicit Density(std::int64_t dimension) : layout_{.continuous = dimension} {}

  [[nodiscard]] const Layout& layout() const { return layout_; }

  /// Of `[N, D]` rows. It is differentiated and traced, as a potential's `forward` is.
  [[nodiscard]] virtual Tensor log_density(const Tensor& x) const = 0;

  /// Turns `[N]` uniforms and `[N, normal_count()]` standard normals into draws. It is traced too.
  [[nodiscard]] virtual Tensor place(const Tensor& uniforms, const Tensor& normals) const = 0;
  [[nodiscard]] virtual std::int64_t normal_count() const { return layout_.width(); }

  /// Whether it is an average that the mixture is in. It is then the better source of jumps and of
  /// completions, and must have a conditional.
  [[nodiscard]] virtual bool includes_mixture() const { return false; }

  /// Null if it has none. A model's proposal must have an exact one.
  [[nodiscard]] virtual std::unique_ptr<Conditional> conditional(const Whitening& /*map*/) const {
    return nullptr;
  }

  [[nodiscard]] std::optional<FusedForm> fused_form() const override { return std::nullopt; }

  /// Whether it is a density for each of N contexts. Row i of whatever it takes or draws then has
  /// context i mod N, so rows come N at a time.
  [[nodiscard]] virtual bool has_contexts() const { return false; }

  Tensor forward(const Tensor& x) final { return -log_density(x); }

  using Potential::energy;
  // These use the kernel where there is a fused form, and leave no autograd history.
  [[nodiscard]] virtual Tensor energy(const Tensor& x) const;
  [[nodiscard]] virtual Tensor draw(std::int64_t count, Generator& generator,
                                    std::optional<at::ScalarType> dtype = std::nullopt) const;
  /// Nothing where it would take autograd.
  [[nodiscard]] virtual std::optional<std::pair<Tensor, Tensor>> energy_and_gradient(
      const Tensor& x) const;

 private:
  [[nodiscard]] at::ScalarType type() const;

  Layout layout_;
};

/// Called between pieces of a fit, with the number done and the most that there can be. Return
/// false to settle for the best so far.
using FitReport = std::function<bool(std::int64_t done, std::int64_t total)>;

/// What is known of a coordinate before whitening.
struct CoordinateShape {
  /// The variable of levels that says whether its cell is on a heap, or −1. It is then only noise.
  std::int64_t heap = -1;
  double noise_mean = 0;
  double noise_deviation = 1;
  std::vector<double> edges = {};  ///< Rising: where each common value starts and ends.
};

/// What a base is fitted to. Most need only the first three.
struct BaseInputs {
  Tensor rows;                       ///< Whitened and complete, in float32.
  std::shared_ptr<Density> mixture;  ///< Fitted to those already.
  Generator generator;

  Tensor validation = {};
  std::int64_t distinct_rows =
      0;  ///< If the rest repeat those, at other places within their steps.
  std::optional<Whitening> whitening = std::nullopt;
  std::vector<CoordinateShape> shapes = {};
  bool may_decline = false;  ///< Whether to give null, unless it clearly gains on the mixture.
  Ranks ranks = {};
  Deadline deadline = {};  ///< To plan for, if it is finite.
  FitReport report = nullptr;
};

/// What `--base` names.
struct BaseKind {
  std::string_view name;
  /// A blank one, whose buffers loading then replaces.
  std::shared_ptr<Density> (*make)(const Layout& layout) = nullptr;
  std::shared_ptr<Density> (*fit)(const BaseInputs& inputs) = nullptr;
  std::int64_t jumps = 8;    ///< For each update: more from a base whose jumps are seldom accepted.
  bool is_flexible = false;  ///< Whether it leaves a network only the detail to learn.
  /// With a context, a network gives each row a mixture of at most so many Gaussians. If 0, it
  /// gives one, and this base is fitted to the standardised residuals to shape it.
  std::int64_t components = 0;
  bool takes_levels = false;  ///< Whether it follows the layout of `mixture`, indicators included.
};

std::vector<BaseKind> base_kinds();

/// For rows that have no mixture yet, and no levels.
std::shared_ptr<Density> fit_base(const BaseKind& kind, const Tensor& rows, Generator& generator);

std::shared_ptr<Density> make_base(std::string_view name, const Layout& layout);
std::shared_ptr<Density> standard_normal_base(const Layout& layout);

}  // namespace ergon
