#include "inverse/row_prior.hpp"

#include "archive/parts.hpp"
#include "core/errors.hpp"
#include "table/model.hpp"

namespace ergon {
namespace {

/// A model that has its own score, at x = centre + z · widths.
class Standardised final : public Target {
 public:
  Standardised(const StoredModel& model, AutogradTarget::Function decode, Tensor widths)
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

  const StoredModel* model_;
  AutogradTarget::Function decode_;
  Tensor widths_;
};

}  // namespace

RowPrior::RowPrior(const Model& model, std::int64_t count, Generator& generator) {
  for (std::size_t j = 0; j < model.columns().size(); ++j) {
    if (!model.levels()[j].empty())
      throw bad_input(
          "solve needs a continuous model, but the column {:?} is categorical. Use impute.",
          model.columns()[j]);
  }
  const auto rows = Parts::of(model).sample(count, generator);
  if (const auto* table = dynamic_cast<const TableModel*>(&Parts::of(model))) {
    target = std::make_unique<AutogradTarget>(*table->potential);
    quick_target = make_target(*table->potential);
    decode = [table](const Tensor& z) { return table->schema->decode(z); };
    energy_offset = [table](const Tensor& x) { return table->schema->energy_offset(x); };
    proposal = table->proposal;
    draws = table->schema->encode(rows);
    return;
  }
  const auto centre = rows.mean(0);
  const auto widths = rows.std(at::IntArrayRef{0});
  decode = [widths, centre](const Tensor& z) { return centre + z * widths; };
  energy_offset = [](const Tensor& x) { return at::zeros({x.size(0)}, x.options()); };
  quick_target = target = std::make_unique<Standardised>(Parts::of(model), decode, widths);
  draws = (rows - centre) / widths;
}

}  // namespace ergon
