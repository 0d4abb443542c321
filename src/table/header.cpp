#include "archive/source_text.hpp"
#include "table/model.hpp"
#include "table/schema_code.hpp"

namespace ergon {
namespace {

constexpr std::string_view kCode =
#include "table.txt.inc"
    ;
FusedForm form_of(const TableModel& model) {
  if (const auto* fusable = dynamic_cast<const Fusable*>(model.potential.get())) {
    if (const auto form = fusable->fused_form()) return *form;
  }
  const auto* gaussian = dynamic_cast<const SingleGaussian*>(model.potential.get());
  if (gaussian == nullptr)
    throw source::not_covered(fmt::format(
        "a model with the {} potential{}", model.architecture.potential,
        dynamic_cast<const Fusable*>(model.potential.get()) != nullptr ? " over this base" : ""));
  auto mixture = gaussian->moments().form();
  mixture.log_scales.zero_();
  return {.mixture = mixture};
}

}  // namespace

std::string TableModel::header_code() const {
  const at::NoGradGuard no_grad;
  auto text = schema_code(*schema);
  text += source::array("point_normals", at::special_ndtri(schema->points()));
  // Each term of a residual: its codec, and the column and coefficient that it takes away.
  std::vector<std::int64_t> terms;
  std::vector<double> coefficients;
  for (std::int64_t part = 0; const auto& codec : schema->codecs()) {
    for (std::size_t i = 0; codec.is_residual() && i < codec.sources.size(); ++i) {
      terms.insert(terms.end(), {part, codec.sources[i]});
      coefficients.push_back(codec.coefficients[i]);
    }
    ++part;
  }
  text += source::array("terms", at::tensor(terms)) +
          source::array("coefficients", at::tensor(coefficients));

  const auto form = form_of(*this);
  const auto& [log_scales, factors, offsets, level_weights, groups] = form.mixture;
  const auto inputs = factors.size(2);
  const auto width = schema->layout().width();
  // Components with no weight fill the last panel.
  const std::array<std::int64_t, 2> spare{0, source::spare_in_panel(log_scales.numel())};
  text += source::array("level_weights", groups.empty()
                                             ? at::empty({0})
                                             : at::constant_pad_nd(level_weights.t(), spare));
  const auto lower = at::tril_indices(inputs, inputs + 1, 1);
  const auto rows = at::cat({offsets.unsqueeze(2), factors}, 2).flatten(1);
  text += source::array("log_scales",
                        at::constant_pad_nd(log_scales.to(at::kDouble), spare, -HUGE_VAL));
  text += source::array(
      "triangles", source::in_panels(rows.index_select(1, lower[0] * (inputs + 1) + lower[1])));

  std::vector sizes{width};
  std::vector<std::int64_t> starts{0};
  std::vector<Tensor> weights;
  for (const auto& [weight, bias] : form.layers) {
    sizes.push_back(bias.numel());
    starts.push_back(starts.back() + weights.emplace_back(source::layer(weight, bias)).numel());
  }
  weights.push_back(form.layers.empty() ? at::zeros({width}, at::kDouble) : form.readout);
  return text + source::array("sizes", at::tensor(sizes)) +
         source::array("starts", at::tensor(starts)) + source::array("weights", at::cat(weights)) +
         source::count("widest", std::ranges::max(sizes) + source::kPanel) +
         source::count("waves", form.waves) + source::constant("bound", form.bound) +
         source::constant("excluded_energy", Schema::kExcludedEnergy) +
         source::count("sides", schema->named_buffers()["exclusions"].size(1)) + "\n" +
         std::string(kCode);
}

}  // namespace ergon
