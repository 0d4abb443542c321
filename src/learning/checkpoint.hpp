#pragma once

#include <filesystem>

#include "learning/recipe.hpp"

namespace ergon {

/// A run's checkpoint file. It holds any fitted mixture and the trainer's state, and says which
/// data and settings they belong to. All else is quick to redo from the seed.
class Checkpoint {
 public:
  /// With an empty path, nothing is ever written.
  Checkpoint(std::filesystem::path path, nlohmann::json settings,
             const std::vector<std::string>& columns, const Tensor& rows);

  /// Reads the file, if there is one. Throws if it belongs to other data or settings.
  void open();

  [[nodiscard]] bool is_open() const { return !stored_.tensors.empty(); }
  [[nodiscard]] MixtureParameters stored_mixture() const;
  void restore(Trainer& trainer);

  void save(Trainer& trainer, const std::optional<MixtureParameters>& mixture = std::nullopt);

  /// True about every second, and less often where saving is slow.
  [[nodiscard]] bool is_due() const { return !path_.empty() && due_.seconds_left() < 0; }

 private:
  [[nodiscard]] std::vector<std::string> changes_from(const nlohmann::json& stored) const;

  std::filesystem::path path_;
  nlohmann::json identity_;
  Archive stored_;
  Deadline due_{0};
};

}  // namespace ergon
