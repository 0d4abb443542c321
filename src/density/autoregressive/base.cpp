#include "density/autoregressive/base.hpp"

#include "density/packing.hpp"

namespace ergon {

AutoregressiveBase::AutoregressiveBase(AutoregressionParameters parameters, const Tensor& colouring,
                                       const Tensor& centres, std::shared_ptr<Density> mixture)
    : Density(mixture->layout()),
      parameters_(std::move(parameters)),
      mixture_(register_module("mixture", std::move(mixture))),
      colouring_(register_buffer("colouring", colouring.to(at::kFloat))),
      whitening_(register_buffer("whitening", colouring.inverse().to(at::kFloat).contiguous())),
      centres_(register_buffer("centres", centres.to(at::kFloat))),
      log_determinant_(register_buffer(
          "log_determinant", std::get<1>(colouring_.to(at::kDouble).slogdet()).to(at::kFloat))),
      log_shares_(register_buffer("log_shares", at::zeros({2}))) {
  for (const auto& [name, tensor] : parameters_.named())
    *tensor = register_buffer(name, tensor->defined() ? *tensor : at::empty({0}));
}

void AutoregressiveBase::set_mixture_share(double share) {
  log_shares_.copy_(at::tensor({1 - share, share}).log());
}

template <class Part, class... Arguments>
const Part& AutoregressiveBase::derived(std::optional<Part> Derived::* part,
                                        const Arguments&... arguments) const {
  const std::scoped_lock lock(mutex_);
  // Loading and freezing replace the buffers.
  if (!derived_.source.defined() || !derived_.source.is_alias_of(parameters_.weights)) {
    derived_ = {};
    derived_.source = parameters_.weights.detach();
  }
  auto& kept = derived_.*part;
  if (kept) return *kept;
  const AutogradScope normal_tensors;
  return kept.emplace(arguments...);
}

const PackedAutoregression<float>& AutoregressiveBase::floats() const {
  return derived(&Derived::floats, parameters_, layout());
}

Tensor AutoregressiveBase::coloured(const Tensor& x) const {
  if (layout().continuous == 0) return x;
  return Whitening{
      .mean = centres_.to(x.dtype()), .matrix = {}, .inverse = colouring_.to(x.dtype())}
      .z_to_y(x);
}

Tensor AutoregressiveBase::whitened(const Tensor& rows) const {
  if (layout().continuous == 0) return rows;
  return Whitening{
      .mean = centres_.to(rows.dtype()), .matrix = whitening_.to(rows.dtype()), .inverse = {}}
      .y_to_z(rows);
}

Tensor AutoregressiveBase::averaged(const Tensor& networks, const Tensor& mixture) const {
  return at::logaddexp(networks + (log_determinant_ + log_shares_[0]), mixture + log_shares_[1]);
}

Tensor AutoregressiveBase::log_density(const Tensor& x) const {
  if (ExactEnergy::covers(x))
    return averaged(
        derived(&Derived::doubles, parameters_, layout()).terms(coloured(x).contiguous()).sum(1),
        -derived(&Derived::mixture, mixture_->fused_form().value_or(FusedForm()))(x));
  return averaged(derived(&Derived::networks, parameters_, layout()).log_density(coloured(x)),
                  mixture_->log_density(x));
}

Tensor AutoregressiveBase::place(const Tensor& uniforms, const Tensor& normals) const {
  const auto share = log_shares_[1].exp();
  return at::where((uniforms < share).unsqueeze(1),
                   mixture_->place(uniforms / share, normals.slice(1, 0, layout().width())),
                   whitened(derived(&Derived::networks, parameters_, layout()).place(normals)));
}

Tensor AutoregressiveBase::members(const Tensor& x) const {
  const auto rows = as_floats(x);
  return at::stack({floats().terms(coloured(rows).contiguous()).sum(1) + scalar(log_determinant_),
                    -mixture_->energy(rows)},
                   1);
}

Tensor AutoregressiveBase::energy(const Tensor& x) const {
  if (!suits_kernel(x)) return Density::energy(x);
  return -(members(x) + log_shares_).logsumexp(1).to(x.dtype());
}

std::optional<std::pair<Tensor, Tensor>> AutoregressiveBase::energy_and_gradient(
    const Tensor& x) const {
  if (!suits_kernel(x)) return std::nullopt;
  const auto z = as_floats(x);
  const auto of_mixture = mixture_->energy_and_gradient(z);
  if (!of_mixture) return std::nullopt;
  const auto& [mixture, mixture_gradient] = *of_mixture;
  const auto& model = floats().model();
  const auto rows = coloured(z).contiguous();
  const auto count = std::ssize(model.variables);
  const auto terms = at::empty({x.size(0), count}, at::kFloat);
  const auto slopes = at::empty({x.size(0), layout().continuous}, at::kFloat);
  for_groups(x.size(0), [&](std::int64_t first, std::int64_t end) {
    kernel::chain_slopes(model, values_of<float>(rows.slice(0, first, end)),
                         values_of<float>(terms[first]).data(),
                         values_of<float>(slopes[first]).data());
  });
  const auto energy = -averaged(terms.sum(1), -mixture);
  const auto share = (energy - mixture + log_shares_[1]).exp().unsqueeze(1);
  // The networks have no slope in an indicator.
  const auto own =
      at::constant_pad_nd(slopes.mm(as_floats(colouring_).t()), {0, layout().indicators()});
  return std::pair(energy.to(x.dtype()), at::lerp(own, mixture_gradient, share).to(x.dtype()));
}

Tensor AutoregressiveBase::draw(std::int64_t count, Generator& generator,
                                std::optional<at::ScalarType> dtype) const {
  if (!generator.device().is_cpu() || !colouring_.is_cpu())
    return Density::draw(count, generator, dtype);
  const auto by_mixture = (at::rand({count}, generator) < mixture_share()).nonzero().flatten();
  const auto rows = at::full({count, layout().width()}, NAN, at::kFloat);
  // Most normals would go unread: a category takes one.
  const auto normals = at::empty({count, 2, layout().width()}, at::kFloat);
  std::vector<std::int64_t> places;
  for (const auto& own : floats().model().variables) {
    places.push_back(static_cast<std::int64_t>(own.place));
    if (own.is_number()) places.push_back(places.back() + layout().width());
  }
  normals.flatten(1).index_copy_(1, at::tensor(places),
                                 at::randn({count, std::ssize(places)}, generator, at::kFloat));
  std::ignore = floats().terms(rows, normals);
  return whitened(rows)
      .index_copy_(0, by_mixture, mixture_->draw(by_mixture.numel(), generator, at::kFloat))
      .to(dtype.value_or(colouring_.scalar_type()));
}

/// Half of the draws are the mixture's, given all of the observed cells. The rest go down the
/// chain, and so see only the earlier ones, but have the networks' detail. Each is weighed against
/// both.
class AutoregressiveBase::WeightedConditional final : public Conditional {
 public:
  /// The `whitening` is the one that the base undoes.
  WeightedConditional(const AutoregressiveBase& base, const Whitening& whitening)
      : base_(&base), whitening_(whitening), exact_(base.mixture_->conditional(whitening)) {
    const auto indicators = base.layout().indicators();
    const auto scales = whitening.matrix.mm(base.colouring_.to(at::kDouble)).diagonal();
    scales_ = at::constant_pad_nd(scales, {0, indicators}, 1);
    shifts_ = at::constant_pad_nd(base.centres_ - whitening.mean * scales, {0, indicators});
  }

  [[nodiscard]] Draws draw(const Tensor& y, const DrawNoise& noise) const override {
    const auto count = noise.uniforms.size(1);
    const auto chained = count / 2;
    auto exact = exact_->draw(y, {.uniforms = noise.uniforms.slice(1, chained).contiguous(),
                                  .normals = noise.normals.slice(1, chained).contiguous()});
    const auto [is_missing, holed] = by_variables(y);
    const auto rows = as_floats(
        at::cat({holed.unsqueeze(1).expand({-1, chained, -1}), exact.y}, 1) * scales_ + shifts_);
    const auto normals = at::stack({noise.normals, noise.normals.flip(1)}, 2);
    const auto terms =
        base_->floats()
            .terms(rows.flatten(0, 1), as_floats(normals.expand({y.size(0), -1, -1, -1})))
            .view({y.size(0), count, base_->parameters_.order.numel()})
            .to(at::kDouble);
    const auto drawn = at::cat({(rows.slice(1, 0, chained) - shifts_) / scales_, exact.y}, 1);
    const auto completed = at::where(y.isnan().unsqueeze(1), drawn, y.unsqueeze(1));

    const auto mixture = -base_->mixture_->energy(whitening_.y_to_z(completed.flatten(0, 1)))
                              .view({y.size(0), count});
    const double share = static_cast<double>(chained) / static_cast<double>(count);
    const auto by_chain =
        terms.masked_fill(~is_missing.index_select(1, base_->parameters_.order).unsqueeze(1), 0)
            .sum(2) +
        (y.isnan() * scales_.log()).sum(1, /*keepdim=*/true);
    const auto proposed =
        at::logaddexp(by_chain + std::log(share),
                      mixture - exact.log_marginals.unsqueeze(1) + std::log1p(-share));
    // Some of a one-hot variable's columns may have been given as 0.
    const auto& layout = base_->layout();
    const auto contradicts = (drawn != completed).slice(2, layout.continuous).any(2);
    const auto log_weights =
        (base_->averaged(terms.sum(2), mixture) - proposed).masked_fill(contradicts, -INFINITY);
    const auto log_marginals = log_weights.logsumexp(1) - std::log(count);
    return {.y = completed,
            .log_marginals = log_marginals,
            .log_weights = log_weights - log_marginals.unsqueeze(1)};
  }

 private:
  /// Which variables are missing, and `y` with NaN in all of their columns and no others.
  [[nodiscard]] std::pair<Tensor, Tensor> by_variables(const Tensor& y) const {
    const auto& layout = base_->layout();
    const auto coordinates = layout.coordinates_of(y);
    const auto indicators = layout.indicators_of(y);
    const auto is_open =
        layout.totals(indicators).isnan() & (layout.totals(indicators.nan_to_num(0)) == 0);
    return {at::cat({coordinates.isnan(), is_open}, 1),
            at::cat({coordinates, indicators.nan_to_num(0).masked_fill(
                                      is_open.index_select(1, layout.owners()), NAN)},
                    1)};
  }

  const AutoregressiveBase* base_;
  Whitening whitening_;
  std::unique_ptr<Conditional> exact_;
  Tensor scales_;  // From y to what the networks read.
  Tensor shifts_;
};

std::unique_ptr<Conditional> AutoregressiveBase::conditional(const Whitening& whitening) const {
  return std::make_unique<WeightedConditional>(*this, whitening);
}

BaseKind autoregressive_base() {
  return {.name = AutoregressiveBase::kName,
          .make = [](const Layout& layout) -> std::shared_ptr<Density> {
            return std::make_shared<AutoregressiveBase>(
                AutoregressionParameters{.order = at::empty({0}, at::kLong),
                                         .heaps = at::empty({0}, at::kLong)},
                at::eye(layout.continuous), at::zeros({layout.continuous}),
                standard_normal_base(layout));
          },
          .fit = [](const BaseInputs& inputs) -> std::shared_ptr<Density> {
            return fit_autoregressive(inputs);
          },
          .jumps = 2,
          .is_flexible = true,
          .takes_levels = true};
}

}  // namespace ergon
