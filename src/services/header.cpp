#include <c10/util/hash.h>

#include "archive/parts.hpp"
#include "archive/source_text.hpp"
#include "core/errors.hpp"
#include "ergon/export.hpp"
#include "graphical/graph_model.hpp"
#include "table/model.hpp"

namespace ergon {
namespace {

constexpr std::string_view kFrame =
#include "frame.txt.inc"
    ;
constexpr std::string_view kTableCode =
#include "table.txt.inc"
    ;
constexpr std::string_view kGraphCode =
#include "graph.txt.inc"
    ;

constexpr std::int64_t kPanel = 8;  // As in table.txt.

Error not_covered(std::string_view what) {
  return bad_input(
      "{} cannot be a header, which holds only Gaussian mixtures with or without Ergon's own "
      "network, closed forms, Bayesian networks and random fields. The model file is TorchScript: "
      "load it with torch::jit::load.",
      what);
}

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
    throw not_covered(fmt::format("a model with the {} potential", model.architecture.potential));
  auto mixture = gaussian->moments().form();
  mixture.log_scales.zero_();
  return {.mixture = mixture};
}

std::string table_data(const TableModel& model) {
  const at::NoGradGuard no_grad;
  std::string text;
  const auto map = model.schema->named_buffers();
  for (const auto* name : {"varying", "constants", "tolerances", "centres", "widths", "warped",
                           "mean", "whitening", "log_determinant"})
    text += source::array(name, map[name]);

  const auto form = form_of(model);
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
                     source::number(Schema::kNewValuePenalty));
}

std::string graph_data(const graphs::GraphicalModel& model) {
  const auto append = [](std::vector<std::int64_t>& to, const graphs::Factor& factor,
                         std::size_t offset, std::size_t step) {
    to.insert(to.end(), {static_cast<std::int64_t>(offset), std::ssize(factor.scope)});
    for (std::size_t i = 0; i < factor.scope.size(); ++i)
      to.insert(to.end(), {static_cast<std::int64_t>(factor.scope[i]),
                           static_cast<std::int64_t>(factor.strides[i] * step)});
  };
  std::vector<std::int64_t> factors;
  for (const auto& factor : model.graph.factors()) append(factors, factor, factor.offset, 1);
  std::vector<std::int64_t> regressions;
  std::vector<double> lines;
  for (const auto& node : model.regressions) {
    append(regressions, node.given, lines.size(), node.parents.size() + 2);
    regressions.insert(regressions.end(),
                       {static_cast<std::int64_t>(node.child), std::ssize(node.parents)});
    regressions.insert(regressions.end(), node.parents.begin(), node.parents.end());
    lines.insert(lines.end(), node.coefficients.begin(), node.coefficients.end());
  }
  return source::array("tables", at::tensor(model.tables)) +
         source::array("factors", at::tensor(factors)) + source::array("lines", at::tensor(lines)) +
         source::array("regressions", at::tensor(regressions));
}

std::string computation(const StoredModel& model) {
  if (const auto* table = dynamic_cast<const TableModel*>(&model))
    return table_data(*table) + "\n" + std::string(kTableCode);
  if (const auto* graph = dynamic_cast<const GraphModel*>(&model))
    return graph_data(graph->graphical) + "\n" + std::string(kGraphCode);
  throw not_covered("a CRF");
}

std::string names(const std::vector<std::string>& list) {
  std::string items;
  for (const auto& name : list) items += "\n    " + source::text(name) + ",";
  return items;
}

}  // namespace

std::string to_header(const Model& model, std::string_view name_space) {
  source::require_namespace(name_space);
  const auto& parts = Parts::of(model);
  const auto& log_z = parts.summary.log_z;
  std::vector<std::string> categories;
  std::vector<std::size_t> starts{0};
  for (const auto& levels : parts.levels) {
    categories.insert(categories.end(), levels.begin(), levels.end());
    starts.push_back(categories.size());
  }
  const auto code = computation(parts);
  return fmt::format(
      fmt::runtime(kFrame), fmt::arg("namespace", name_space),
      fmt::arg("guard", c10::sha1(fmt::format("{} {}", name_space, code)).str()),
      fmt::arg("column_count", parts.columns.size()), fmt::arg("columns", names(parts.columns)),
      fmt::arg("category_count", categories.size()), fmt::arg("categories", names(categories)),
      fmt::arg("first_categories", fmt::join(starts, ", ")),
      fmt::arg("reference", source::array("reference_energies", parts.held_out_energies)),
      fmt::arg("computation", code),
      fmt::arg("log_prob", log_z.trusted ? fmt::format("{{ return -energy(row) - double({}); }}",
                                                       source::number(log_z.value))
                                         : "= delete;  // This model's log Z cannot be trusted."));
}

}  // namespace ergon
