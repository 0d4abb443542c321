#include "sequence/model.hpp"

#include "core/limits.hpp"

namespace ergon {
namespace {

using nlohmann::json;

constexpr std::size_t kListedFeatures = 200;

/// An attribute may be any bytes, but a description is UTF-8.
std::string as_utf8(const std::string& bytes) {
  return json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
}

template <class Value>
std::vector<Value> integers_in(const Tensor& stored) {
  const auto values = values_of<std::int64_t>(stored);
  return {values.begin(), values.end()};
}

void check_features(const ChainModel& model) {
  const auto& [labels, starts, slots] = model.features;
  TORCH_CHECK(labels >= 1 && labels <= kMostLabels && slots.size() == model.weights.size() &&
              slots.size() <= kMostFeatures);
  TORCH_CHECK(starts.size() == model.attributes.size() + 2 && starts[0] == 0 &&
              starts.back() == std::ssize(slots) && std::ranges::is_sorted(starts));
  for (std::size_t a = 0; a + 1 < starts.size(); ++a) {
    const auto own = std::span(slots).subspan(starts[a], starts[a + 1] - starts[a]);
    if (own.empty()) continue;
    const bool is_state = std::cmp_less(own[0], labels) && a < model.attributes.size();
    TORCH_CHECK(std::ranges::adjacent_find(own, std::greater_equal()) == own.end() &&
                std::cmp_greater_equal(own[0], is_state ? 0 : labels) &&
                std::cmp_less(own.back(), is_state ? labels : labels * (labels + 1)));
  }
}

std::shared_ptr<StateNetwork> rebuild_network(const Archive& stored, std::size_t labels) {
  auto widths = stored.description.at("architecture").at("hidden").get<std::vector<std::int64_t>>();
  if (widths.empty()) return nullptr;
  widths.insert(widths.begin(), stored.tensor("network.scales").numel());
  widths.push_back(static_cast<std::int64_t>(labels));
  for (std::size_t i = 1; i < widths.size(); ++i)
    TORCH_CHECK(stored.tensor(fmt::format("network.weight{}", i - 1)).sizes() ==
                at::IntArrayRef({widths[i - 1], widths[i]}));
  return StateNetwork::frozen(widths, stored.tensors, "network.");
}

}  // namespace

void ChainModel::prepare() {
  laid_out = chains::Weights(features);
  laid_out.set(weights);
  if (feature_template.empty()) return;
  patterns.emplace(feature_template, "the model's template")
      .require_columns(template_columns, "Its data");
}

NamedFeature name_feature(const ChainModel& model, std::size_t feature) {
  const auto& [labels, starts, slots] = model.features;
  const std::size_t attribute =
      std::ranges::upper_bound(starts, static_cast<std::int64_t>(feature)) - starts.begin() - 1;
  const std::size_t slot = slots[feature];
  return {.attribute = attribute < model.attributes.size()
                           ? as_utf8(model.attributes.names()[attribute])
                           : "",
          .from = slot < labels ? "" : model.labels.names()[slot / labels - 1],
          .label = model.labels.names()[slot % labels],
          .weight = model.weights[feature]};
}

std::vector<NamedFeature> strongest_features(const ChainModel& model, std::size_t count,
                                             const std::function<bool(std::size_t slot)>& keep) {
  std::vector<std::pair<double, std::int64_t>> ranked;
  for (std::int64_t f = 0; f < model.features.starts[model.attributes.size()]; ++f) {
    if (keep(model.features.slots[f])) ranked.emplace_back(-std::abs(model.weights[f]), f);
  }
  std::vector<NamedFeature> strongest(std::min(count, ranked.size()));
  std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(strongest));
  for (std::size_t i = 0; i < strongest.size(); ++i)
    strongest[i] = name_feature(model, ranked[i].second);
  return strongest;
}

json ChainModel::own_description() const {
  json parameters = {{"features", json::array()}, {"transitions", json::object()}};
  for (const auto& [attribute, from, label, weight] :
       strongest_features(*this, kListedFeatures, [](std::size_t) { return true; })) {
    auto& entry = parameters["features"].emplace_back(
        json{{"attribute", attribute}, {"label", label}, {"weight", weight}});
    if (!from.empty()) entry["from"] = from;
  }
  for (std::size_t f = features.starts[attributes.size()]; f < weights.size(); ++f) {
    const auto move = name_feature(*this, f);
    parameters["transitions"][move.from][move.label] = move.weight;
  }
  auto hidden = json::array();
  for (std::size_t i = 1; network && i < network->layers().size(); ++i)
    hidden.push_back(network->layers()[i].weight.size(0));
  return {{"kind", "chain"},
          {"labels", labels.names()},
          {"attributes", attributes.size()},
          {"features", weights.size()},
          {"architecture",
           {{"hidden", hidden},

            {"template", feature_template},
            {"template_columns", template_columns}}},
          {"parameters", parameters}};
}

NamedTensors ChainModel::tensors() const {
  std::vector<std::uint8_t> text;
  std::vector<std::int64_t> ends;
  for (const auto& name : attributes.names()) {
    text.insert(text.end(), name.begin(), name.end());
    ends.push_back(std::ssize(text));
  }
  NamedTensors all{{"attribute_text", at::tensor(text)},
                   {"attribute_ends", at::tensor(ends)},
                   {"starts", at::tensor(features.starts)},
                   {"slots", at::tensor(features.slots).to(at::kLong)},
                   {"weights", at::tensor(weights)}};
  if (!network) return all;
  for (const auto& [name, tensor] : tensors_of(*network)) all["network." + name] = tensor;
  return all;
}

std::shared_ptr<ChainModel> ChainModel::rebuild(const Archive& stored) {
  auto model = std::make_shared<ChainModel>();
  for (const auto& label : stored.description.at("labels"))
    model->labels.add(label.get<std::string>());
  const auto bytes = values_of<std::uint8_t>(stored.tensor("attribute_text"));
  const std::string text(bytes.begin(), bytes.end());
  std::size_t start = 0;
  for (const auto end : values_of<std::int64_t>(stored.tensor("attribute_ends"))) {
    model->attributes.add(std::string_view(text).substr(start, end - start));
    start = end;
  }
  model->features = {.labels = model->labels.size(),
                     .starts = integers_in<std::int64_t>(stored.tensor("starts")),
                     .slots = integers_in<std::int32_t>(stored.tensor("slots"))};
  model->weights = to_vector(stored.tensor("weights"));
  check_features(*model);

  const auto& architecture = stored.description.at("architecture");
  model->network = rebuild_network(stored, model->labels.size());

  model->feature_template = architecture.at("template");
  model->template_columns = architecture.at("template_columns");
  model->prepare();
  return model;
}

}  // namespace ergon
