#include "legacy/models.hpp"

namespace ergon {

void upgrade(Archive& archive) {
  if (archive.description.at("format_version") >= 3) return;
  auto& tensors = archive.tensors;
  if (auto rows = tensors.extract("held_out_rows")) tensors["references"] = rows.mapped();
  const auto kind = archive.description.at("kind");
  if (kind == "table") {
    for (const auto* name : {"last_dates", "dated_by", "later_costs", "stand_ins"})
      tensors[std::string("preprocess.") + name] = at::empty({0}, at::kDouble);
  }
  if (kind == "log") {
    const auto& rates = archive.tensor("rates");
    tensors["floors"] = at::full_like(rates, -1e300);
    tensors["ceilings"] = at::full_like(rates, 1e300);
    tensors["spans"] = at::zeros_like(rates);
    tensors["training_length"] = at::ones({1}, at::kDouble);
  }
}

bool holds_rows(const nlohmann::json& description) {
  if (description.at("format_version") >= 3 || description.at("settings").contains("no_rows"))
    return false;
  const auto& kind = description.at("kind");
  if (kind != "image") return kind != "log" && kind != "chain";
  const auto& potential = description.at("architecture").at("potential");
  return potential != "conv" && potential != "custom";
}

}  // namespace ergon
