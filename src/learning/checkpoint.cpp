#include "learning/checkpoint.hpp"

#include "core/files.hpp"
#include "core/hash.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr double kShortestInterval = 1;  // Seconds.
constexpr double kMostTimeSaving = 0.05;

}  // namespace

Checkpoint::Checkpoint(std::filesystem::path path, nlohmann::json settings,
                       const std::vector<std::string>& columns, const Tensor& rows)
    : path_(std::move(path)) {
  if (path_.empty()) return;
  require_writable(path_);
  identity_ = std::move(settings);
  identity_.update({{"columns", columns}, {"rows", rows.size(0)}});
  // These may differ between the parts of a run.
  identity_.erase("threads");
  identity_.erase("time_limit");
  for (const auto& hash : hash_rows(rows.detach().to(at::kCPU, at::kDouble).t(), 0).unbind()) {
    identity_["column_hashes"].push_back(hash.item<std::int64_t>());
  }
}

std::vector<std::string> Checkpoint::changes_from(const nlohmann::json& stored) const {
  std::vector<std::string> changes;
  const auto shown = [](const nlohmann::json& value) {
    return value.is_null() ? "unset" : value.dump();
  };
  for (const auto& [name, value] : identity_.items()) {
    const auto before = stored.value(name, nlohmann::json());
    if (name != "column_hashes" && before != value) {
      changes.push_back(fmt::format("{} was {} and is now {}", name, shown(before), shown(value)));
    }
  }
  if (stored.at("columns") != identity_["columns"] || stored.at("rows") != identity_["rows"])
    return changes;
  for (std::size_t j = 0; j < identity_["columns"].size(); ++j) {
    if (stored.at("column_hashes").at(j) == identity_["column_hashes"][j]) continue;
    changes.push_back(
        fmt::format("the data in column {} has changed", identity_["columns"][j].dump()));
  }
  return changes;
}

void Checkpoint::open() {
  if (path_.empty()) throw bad_input("there is nothing to resume from: name a checkpoint file.");
  if (!std::filesystem::exists(path_)) return;
  stored_ = read_archive(read_file(path_, kLargestModelBytes), path_.string());
  if (stored_.description.value("kind", nlohmann::json()) != "checkpoint") {
    throw bad_input("{} is not a checkpoint. Move it away to start afresh.", path_.string());
  }
  if (const auto changes = changes_from(stored_.description.at("identity")); !changes.empty()) {
    throw bad_input(
        "cannot resume from {}: {}. Undo that, or delete the checkpoint to start afresh.",
        path_.string(), fmt::join(changes, "; "));
  }
}

MixtureParameters Checkpoint::stored_mixture() const {
  const auto& tensors = stored_.tensors;
  return {.weights = tensors.at("mixture.weights"),
          .means = tensors.at("mixture.means"),
          .covariances = tensors.at("mixture.covariances")};
}

void Checkpoint::restore(Trainer& trainer) {
  State state(stored_, State::Direction::restore);
  trainer.exchange(state);
}

void Checkpoint::save(Trainer& trainer, const std::optional<MixtureParameters>& mixture) {
  if (path_.empty()) return;
  const double start = Deadline::now();
  Archive archive{.description = {{"kind", "checkpoint"}, {"identity", identity_}}, .tensors = {}};
  if (mixture)
    archive.tensors = {{"mixture.weights", mixture->weights},
                       {"mixture.means", mixture->means},
                       {"mixture.covariances", mixture->covariances}};
  State state(archive, State::Direction::save);
  trainer.exchange(state);
  write_file(path_, write_archive(archive, ""));
  due_ = Deadline(std::max(kShortestInterval, (Deadline::now() - start) / kMostTimeSaving));
}

}  // namespace ergon
