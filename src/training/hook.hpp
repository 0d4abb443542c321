#pragma once

#include "ergon/options.hpp"

namespace ergon {

class Trainer;

/// Something that follows `Trainer::run`.
class TrainingHook {
 public:
  virtual ~TrainingHook() = default;

  virtual void on_start(Trainer& /*trainer*/) {}
  /// Returns false to stop. Every rank must give the same answer.
  virtual bool before_update(Trainer& /*trainer*/) { return true; }
  virtual void after_update(const Progress& /*progress*/) {}
  virtual void on_end(Trainer& /*trainer*/) {}
};

}  // namespace ergon
