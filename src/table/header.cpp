#include "archive/source_text.hpp"
#include "table/model.hpp"

namespace ergon {
namespace {

constexpr std::string_view kCode =
#include "table.txt.inc"
    ;
constexpr std::int64_t kPanel = 8;  // As in table.txt.

/// `[outputs, n]` as `[panels, n, kPanel]`, so that a panel's sums can stay in registers.
Tensor in_panels(const Tensor& matrix) {
  const auto spare = (kPanel - matrix.size(0) % kPanel) % kPanel;
  return at::constant_pad_nd(matrix.to(at::kDouble), {0, 0, 0, spare})
      .unflatten(0, {-1, kPanel})
      .mT();
}

FusedForm form_of(const TableModel& model) {
  if (const auto* fusable = dynamic_cast<const Fusable*>(model.potential.get())) {
    if (const auto form = fusable->fused_form()) return *form;
  }
  const auto* gaussian = dynamic_cast<const SingleGaussian*>(model.potential.get());
  if (gaussian == nullptr)
    throw source::not_covered(
        fmt::format("a model with the {} potential", model.architecture.potential));
  auto mixture = gaussian->moments().form();
  mixture.log_scales.zero_();
  return {.mixture = mixture};
}

}  // namespace

std::string TableModel::header_code() const {
  const at::NoGradGuard no_grad;
  std::string text;
  const auto map = schema->named_buffers();
  for (const auto* name : {"varying", "constants", "tolerances", "centres", "widths", "warped",
                           "mean", "whitening", "log_determinant"})
    text += source::array(name, map[name]);

  const auto form = form_of(*this);
  const auto& [log_scales, factors, offsets] = form.mixture;
  const auto inputs = factors.size(2);
  const auto lower = at::tril_indices(inputs, inputs + 1, 1);
  const auto rows = at::cat({offsets.unsqueeze(2), factors}, 2).flatten(1);
  text += source::array("log_scales", log_scales);
  text += source::array("triangles",
                        in_panels(rows.index_select(1, lower[0] * (inputs + 1) + lower[1])));

  std::vector sizes{inputs};
  std::vector<std::int64_t> starts{0};
  std::vector<Tensor> weights;
  for (const auto& [weight, bias] : form.layers) {
    sizes.push_back(bias.numel());
    starts.push_back(
        starts.back() +
        weights.emplace_back(in_panels(at::cat({bias.unsqueeze(1), weight}, 1)).flatten()).numel());
  }
  weights.push_back(form.layers.empty() ? at::zeros({inputs}, at::kDouble) : form.readout);
  return text + source::array("sizes", at::tensor(sizes)) +
         source::array("starts", at::tensor(starts)) + source::array("weights", at::cat(weights)) +
         fmt::format("inline constexpr std::size_t waves = {};\n", form.waves) +
         fmt::format("inline constexpr double bound = {};\n", source::number(form.bound)) +
         fmt::format("inline constexpr double new_value_penalty = {};\n",
                     source::number(Schema::kNewValuePenalty)) +
         "\n" + std::string(kCode);
}

}  // namespace ergon
