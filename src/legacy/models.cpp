#include "legacy/models.hpp"

#include "columns/schema.hpp"
#include "core/text/names.hpp"
#include "scoring/tail.hpp"

namespace ergon {
namespace {

/// In format 1, every column that varies is one continuous coordinate.
std::vector<Transform> version1_transforms(const Archive& stored) {
  const auto read = [&](const char* name) {
    return to_vector(stored.tensor(fmt::format("preprocess.{}", name)));
  };
  std::vector<Transform> transforms;
  for (const double value : read("constants"))
    transforms.push_back(Transform::constant(std::ssize(transforms), value));
  const auto centres = read("centres");
  const auto widths = read("widths");
  const auto warped = read("warped");
  for (std::size_t i = 0; const double place : read("varying")) {
    const auto column = std::llround(place);
    transforms.at(column) = {
        .column = column,
        .warp = {.centre = centres.at(i), .width = widths.at(i), .bends = warped.at(i) > 0}};
    ++i;
  }
  return transforms;
}

void rename(NamedTensors& tensors, const std::string& old_name, const std::string& name) {
  if (auto found = tensors.extract(old_name)) tensors[name] = found.mapped();
}

void upgrade_table(Archive& archive) {
  auto& tensors = archive.tensors;
  if (archive.description["format_version"] == 1) {
    const Schema schema(version1_transforms(archive));
    archive.description["schema"] = schema.transforms();
    for (const std::string name : {"points", "exclusions"})
      tensors["preprocess." + name] = tensors_of(schema).at(name);
  }
  for (const std::string name : {"last_dates", "dated_by", "later_costs", "stand_ins"})
    tensors["preprocess." + name] = at::empty({0}, at::kDouble);
}

void upgrade_log(Archive& archive) {
  auto& tensors = archive.tensors;
  const auto rates = archive.tensor("rates");
  tensors["floors"] = at::full_like(rates, -1e300);
  tensors["ceilings"] = at::full_like(rates, 1e300);
  tensors["spans"] = at::zeros_like(rates);
  tensors["training_length"] = at::ones({1}, at::kDouble);
  tensors["references"] =
      at::empty({0, std::ssize(archive.description.at("columns"))}, at::kDouble);
  for (const std::string name :
       {"totals.steps", "totals.is_timed", "totals.restarts", "calendar.means", "calendar.spreads",
        "calendar.lead", "calendar.doubts"})
    tensors[name] = at::empty({0}, at::kDouble);
  tensors["totals.places"] = at::empty({0}, at::kLong);
  tensors["calendar.cycles"] = at::empty({0, 5}, at::kDouble);
  tensors["diffusion"] = at::zeros_like(rates);
  const auto watched = rates.numel() + archive.tensor("categories").numel();
  for (const std::string name : {"centres", "bases", "wanders", "cyclic", "idles"})
    tensors["pager." + name] = at::zeros({watched}, at::kDouble);
  // It has no peaks of its columns' nine symptoms, so it pages by its anomaly alone.
  tensors["pager.peaks"] =
      at::constant_pad_nd(at::full({3, 9 * watched}, 1e150, at::kDouble), {0, 1}, 4.0);
  tensors["pager.counts"] = at::tensor({1e4, 1e4, 13e4});
  const auto scales = archive.tensor("shift_scales");
  for (std::int64_t view = 0; view < std::min<std::int64_t>(scales.size(0), 2); ++view)
    tensors[fmt::format("calibration.shift{}.scales", view)] = scales[view];
  rename(tensors, "tails", "calibration.tails");
  archive.description.update(
      {{"statistics", {"energy", "shift", "variance"}}, {"views", scales.size(0)}});
}

void upgrade_predictor(Archive& archive) {
  auto& tensors = archive.tensors;
  rename(tensors, "input_landmarks", "input_centroids");
  for (const auto& [name, tensor] : NamedTensors(tensors)) {
    if (name.starts_with("input_")) rename(tensors, name, "context.inputs." + name.substr(6));
  }
  tensors["calibration.tails"] = archive.tensor("misfit_tail").unsqueeze(0);
  archive.description["context"] = {"inputs"};
}

}  // namespace

void upgrade(Archive& archive) {
  auto& description = archive.description;
  if (description.at("format_version") >= 3) return;
  auto& summary = description.at("summary");
  summary["notice_codes"] = std::vector<std::string>(summary.at("notices").size());
  if (summary.value("/chains/draws"_json_pointer, 0) == 0) summary["chains"] = nullptr;
  rename(archive.tensors, "held_out_rows", "references");

  const std::string kind = description.at("kind");
  if (is_listed(" image chain ", kind)) return;
  description.update(
      {{"statistics", {"energy"}}, {"views", 1}, {"context", nlohmann::json::array()}});
  if (kind == "table") upgrade_table(archive);
  if (kind == "log") upgrade_log(archive);
  if (kind == "predictor") upgrade_predictor(archive);
  if (!archive.tensors.contains("calibration.tails"))
    archive.tensors["calibration.tails"] =
        fit_tail(archive.tensor("held_out_energies")).unsqueeze(0);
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
