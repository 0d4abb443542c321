#pragma once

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

  /// Turns `[N]` uniforms and `[N, D]` standard normals into draws. It is traced too.
  [[nodiscard]] virtual Tensor place(const Tensor& uniforms, const Tensor& normals) const = 0;

  /// Null if there is no closed form. Only a model's proposal must have one.
  [[nodiscard]] virtual std::unique_ptr<Conditional> conditional(const Whitening& /*map*/) const {
    return nullptr;
  }

  [[nodiscard]] std::optional<FusedForm> fused_form() const override { return std::nullopt; }

  Tensor forward(const Tensor& x) final { return -log_density(x); }

  // These use the kernel where there is a fused form, and leave no autograd history.
  [[nodiscard]] Tensor energy(const Tensor& x) const;
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator,
                            std::optional<at::ScalarType> dtype = std::nullopt) const;

 private:
  [[nodiscard]] at::ScalarType type() const;

  Layout layout_;
};

/// What `--base` names.
struct BaseKind {
  std::string_view name;
  /// Fits it to whitened float32 `rows`, to which `mixture` is fitted already. A model is loaded by
  /// fitting to placeholders, and then replacing each buffer.
  std::shared_ptr<Density> (*fit)(const Tensor& rows, const std::shared_ptr<Density>& mixture,
                                  Generator& generator) = nullptr;
  std::int64_t jumps = 8;    ///< For each update: more from a base whose jumps are seldom accepted.
  bool is_flexible = false;  ///< Whether it leaves a network only the detail to learn.
  bool takes_levels = false;  ///< Whether it follows the layout of `mixture`, indicators included.
};

std::vector<BaseKind> base_kinds();

}  // namespace ergon
