#include "training/checkpoint.hpp"

#include "core/files.hpp"
#include "core/hash.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr double kShortestInterval = 1;  // Seconds.
constexpr double kMostTimeSaving = 0.05;

}  // namespace

Checkpoint::Checkpoint(const TrainOptions& options, ProgressReporter& reporter)
    : path_(options.checkpoint),
      reporter_(&reporter),
      ranks_(options.team),
      workers_{{"ranks", ranks_.size()},
               {"device", options.device.substr(0, options.device.find(':'))}} {
  if (options.resume && path_.empty())
    throw bad_input("there is nothing to resume from: name a checkpoint file.");
  if (options.resume && std::filesystem::exists(path_))
    stored_ = read_archive(read_file(path_, kLargestModelBytes), path_.string());
}

int Checkpoint::began_at() const {
  if (!is_open()) return kFormatVersion;
  return stored_.description.value("began_at", stored_.description.at("format_version"));
}

void Checkpoint::keep(const std::string& part, const NamedTensors& fitted) {
  if (path_.empty()) return;
  for (const auto& [name, tensor] : fitted) {
    const auto key = fmt::format("{}.{}", part, name);
    if (stored_.tensors.contains(key)) tensor.set_data(stored_.tensors.at(key));
    kept_.tensors[key] = tensor.clone();
  }
}

nlohmann::json Checkpoint::kept(const std::string& part, const nlohmann::json& fitted) {
  const nlohmann::json::json_pointer place("/fitted/" + part);
  return kept_.description[place] = is_open() ? stored_.description.value(place, fitted) : fitted;
}

void Checkpoint::claim(nlohmann::json settings, const std::vector<std::string>& columns,
                       const Tensor& rows) {
  if (path_.empty() && ranks_.size() == 1) return;
  if (!path_.empty() && ranks_.rank() == 0) require_writable(path_);
  const bool is_timed = !settings["time_limit"].is_null();
  identity_ = std::move(settings);
  identity_.update({{"columns", columns}, {"rows", rows.size(0)}});
  // These may differ between the parts of a run.
  for (const auto* name : {"threads", "ranks", "device", "time_limit"}) identity_.erase(name);
  for (const auto& hash : hash_rows(rows.detach().to(at::kCPU, at::kDouble).t(), 0).unbind()) {
    identity_["column_hashes"].push_back(hash.item<std::int64_t>());
  }
  ranks_.require_same(fmt::format("{} {} {}", identity_.dump(), path_.empty(), is_timed),
                      "data or options");
  if (!stored_.description.is_null()) check_stored();
  ranks_.require_same(stored_.description.dump(),
                      "checkpoints, which need a folder that they share");
}

std::vector<std::string> Checkpoint::changes_from(const nlohmann::json& stored) const {
  std::vector<std::string> changes;
  const auto shown = [](const nlohmann::json& value) {
    return value.is_null() ? "unset" : value.dump();
  };
  auto either = stored;
  either.update(identity_);
  for (const auto& [name, unused] : either.items()) {
    const auto before = stored.value(name, nlohmann::json());
    const auto value = identity_.value(name, nlohmann::json());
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

void Checkpoint::check_stored() const {
  if (stored_.description.value("kind", nlohmann::json()) != "checkpoint") {
    throw bad_input("{} is not a checkpoint. Move it away to start afresh.", path_.string());
  }
  if (const auto changes = changes_from(stored_.description.at("identity")); !changes.empty()) {
    throw bad_input(
        "cannot resume from {}: {}. Undo that, or delete the checkpoint to start afresh.",
        path_.string(), fmt::join(changes, "; "));
  }
}

void Checkpoint::on_start(Trainer& trainer) {
  if (!is_open()) return;
  Serialiser state(stored_, Serialiser::Direction::restore, ranks_);
  state.restores_local = stored_.description.at("workers") == workers_;
  trainer.serialise(state);
  reporter_->notice("resumed",
                    state.restores_local ? "Resumed from the checkpoint."
                                         : "Resumed from the checkpoint, with new chains, "
                                           "since the ranks or the device differ.",
                    "training");
}

bool Checkpoint::before_update(Trainer& trainer) {
  if (!path_.empty() && ranks_.any(due_.seconds_left() < 0)) on_end(trainer);
  return true;
}

void Checkpoint::on_end(Trainer& trainer) {
  if (path_.empty()) return;

  const double start = Deadline::now();
  auto archive = kept_;
  archive.description.update({{"kind", "checkpoint"},
                              {"identity", identity_},
                              {"workers", workers_},
                              {"began_at", began_at()}});
  Serialiser state(archive, Serialiser::Direction::save, ranks_);
  trainer.serialise(state);
  if (ranks_.rank() == 0) write_file(path_, write_archive(archive, ""));
  due_ = Deadline(
      std::max(kShortestInterval, ranks_.first(Deadline::now() - start) / kMostTimeSaving));
}

}  // namespace ergon
