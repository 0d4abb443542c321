#pragma once

#include <filesystem>

#include "training/progress_reporter.hpp"
#include "training/trainer.hpp"

namespace ergon {

/// A run's checkpoint file. It holds the trainer's state and whatever else was slow to fit, and
/// says which data and settings they belong to. All else is quick to redo from the seed.
class Checkpoint {
 public:
  /// Reads the file if the run resumes, and throws if it belongs to other data or settings. With no
  /// path in `options`, nothing is ever written.
  Checkpoint(const TrainOptions& options, nlohmann::json settings,
             const std::vector<std::string>& columns, const Tensor& rows);

  [[nodiscard]] bool is_open() const { return !stored_.tensors.empty(); }
  [[nodiscard]] const NamedTensors& stored() const { return stored_.tensors; }

  /// Takes `trainer` from any stored state until it is done or stopped. It is saved with `fitted`
  /// about every second, and less often where saving is slow.
  void follow(Trainer& trainer, ProgressReporter& reporter, const NamedTensors& fitted = {});

 private:
  void open();
  void save(Trainer& trainer, const NamedTensors& fitted);
  [[nodiscard]] std::vector<std::string> changes_from(const nlohmann::json& stored) const;

  std::filesystem::path path_;
  Ranks ranks_;
  nlohmann::json workers_;  // What the chains and random numbers are tied to.
  nlohmann::json identity_;
  Archive stored_;
  Deadline due_{0};
};

}  // namespace ergon
