#pragma once

#include <filesystem>

#include "training/trainer.hpp"

namespace ergon {

/// A run's checkpoint file. It holds the trainer's state and whatever was fitted before training,
/// and says which data and settings they belong to.
class Checkpoint final : public TrainingHook {
 public:
  /// Reads the file if the run resumes. With no path in `options`, nothing is ever written.
  /// `reporter` must outlive this.
  Checkpoint(const TrainOptions& options, ProgressReporter& reporter);

  /// Throws if the file belongs to other data or settings.
  void claim(nlohmann::json settings, const std::vector<std::string>& columns, const Tensor& rows);

  [[nodiscard]] bool is_open() const { return !stored_.tensors.empty(); }
  [[nodiscard]] nlohmann::json stored_identity() const {
    return stored_.description.value("identity", nlohmann::json::object());
  }

  // The weights make sense only with what was fitted before them. So a resumed run takes that from
  // the file, whatever it would fit now.
  /// Saves these tensors with the trainer's state, after giving them any stored values.
  void keep(const std::string& part, const NamedTensors& fitted);
  /// The same for a description.
  [[nodiscard]] nlohmann::json kept(const std::string& part, const nlohmann::json& fitted);

  /// Restores any stored state. Then it saves about every second, and less often where that is
  /// slow.
  void on_start(Trainer& trainer) override;
  bool before_update(Trainer& trainer) override;
  void on_end(Trainer& trainer) override;

  /// The format version that the run began under. Version 1 prepares its data in another way.
  [[nodiscard]] int began_at() const;
  /// For a run that could not be repeated.
  void disable() { path_.clear(); }

 private:
  void check_stored() const;
  [[nodiscard]] std::vector<std::string> changes_from(const nlohmann::json& stored) const;

  std::filesystem::path path_;
  ProgressReporter* reporter_;
  Ranks ranks_;
  nlohmann::json workers_;  // What the chains and random numbers are tied to.
  nlohmann::json identity_;
  Archive stored_;
  Archive kept_{.description = nlohmann::json::object(), .tensors = {}};
  Deadline due_{0};
};

}  // namespace ergon
