#include "archive/row_model.hpp"

namespace ergon {
namespace {

/// A model that has its own score, at x = centre + z · widths.
class Standardised final : public Target {
 public:
  Standardised(const RowModel& model, AutogradTarget::Function decode, Tensor widths)
      : model_(&model), decode_(std::move(decode)), widths_(std::move(widths)) {}

  [[nodiscard]] Tensor energy(const Tensor& z) const override {
    return model_->marginal_energy(point(z)) + 0 * z.sum(1);
  }

  [[nodiscard]] Evaluation evaluate(const Tensor& z) const override {
    return {.energy = energy(z), .gradient = -model_->marginal_score(point(z)) * widths_};
  }

 private:
  /// The model would take NaN for a missing cell.
  [[nodiscard]] Tensor point(const Tensor& z) const {
    return decode_(z.nan_to_num(0, 0, 0)).contiguous();
  }

  const RowModel* model_;
  AutogradTarget::Function decode_;
  Tensor widths_;
};

}  // namespace

Tensor RowModel::p_value(const Tensor& x, const Tensor& energies) const {
  if (energies.defined() && !x.isnan().any().item<bool>())
    return share_as_high(held_out_energies, energies);
  return by_completeness(
      x,
      [&](const Tensor& rows) { return share_as_high(held_out_energies, marginal_energy(rows)); },
      [&](const Tensor& rows) { return incomplete_p_value(rows); });
}

Tensor RowModel::best(const Tensor& /*x*/) const {
  throw bad_input("best: only a CRF has labels. Use impute.");
}

LatentSpace RowModel::latent_space(const Tensor& draws) const {
  const auto centre = draws.mean(0);
  const auto widths = draws.std(at::IntArrayRef{0});
  const auto decode = [=](const Tensor& z) { return centre + z * widths; };
  const auto target = std::make_shared<Standardised>(*this, decode, widths);
  return {.target = target,
          .quick_target = target,
          .encode = [=](const Tensor& x) { return (x - centre) / widths; },
          .decode = decode,
          .energy_offset = [](const Tensor& x) { return at::zeros({x.size(0)}, x.options()); }};
}

nlohmann::json RowModel::describe() const {
  auto description = StoredModel::describe();
  description.update({{"columns", columns},
                      {"categories", levels},
                      {"log_z", summary.log_z.value},
                      {"log_z_error", summary.log_z.error}});
  return description;
}

}  // namespace ergon
