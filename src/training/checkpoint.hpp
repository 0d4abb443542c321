#pragma once

#include <filesystem>

#include "training/trainer.hpp"

namespace ergon {

/// A run's checkpoint file. It holds the trainer's state and whatever else was slow to fit, and
/// says which data and settings they belong to. All else is quick to redo from the seed.
class Checkpoint final : public TrainingHook {
 public:
  /// Reads the file if the run resumes. With no path in `options`, nothing is ever written.
  /// `reporter` must outlive this.
  Checkpoint(const TrainOptions& options, ProgressReporter& reporter);

  /// Throws if the file belongs to other data or settings.
  void claim(nlohmann::json settings, const std::vector<std::string>& columns, const Tensor& rows);

  [[nodiscard]] bool is_open() const { return !stored_.tensors.empty(); }
  [[nodiscard]] const NamedTensors& stored() const { return stored_.tensors; }

  /// Restores any stored state. Then it saves about every second, and less often where that is
  /// slow.
  void on_start(Trainer& trainer) override;
  bool before_update(Trainer& trainer) override;
  void on_end(Trainer& trainer) override;

  /// The format version that the run began under. Version 1 prepares its data in another way.
  [[nodiscard]] int began_at() const;
  /// A run goes on as it began, though defaults may have changed since its format version.
  [[nodiscard]] TrainOptions with_its_defaults(TrainOptions options) const;
  /// Likewise the columns that it read. None unless `options` resume such a run.
  static std::vector<std::string> columns_of_earlier_format(const TrainOptions& options);

  /// For a run that could not be repeated.
  void disable() { path_.clear(); }

  NamedTensors fitted;  ///< Saved with the trainer's state.

 private:
  void check_stored() const;
  [[nodiscard]] std::vector<std::string> changes_from(const nlohmann::json& stored) const;

  std::filesystem::path path_;
  ProgressReporter* reporter_;
  Ranks ranks_;
  nlohmann::json workers_;  // What the chains and random numbers are tied to.
  nlohmann::json identity_;
  Archive stored_;
  Deadline due_{0};
};

}  // namespace ergon
