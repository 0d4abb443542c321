#pragma once

#include "export/recurrence.hpp"

namespace ergon {

/// A part of a model of a log that has a state. All that lies between such parts works on any
/// number of rows at once.
struct Stage {
  std::function<Tensor()> start;  ///< `[1, W]`
  traced::Recurrence::Step step;
  /// A stage that follows the log starts afresh after a gap, and takes skipped rows for empty ones.
  /// One that watches it does neither.
  bool watches = false;

  /// `part` must outlive it.
  template <class Part>
  static Stage of(const Part& part, bool watches = false) {
    return {.start = [&part] { return part.start(); },
            .step = [&part](const Tensor& state, const Tensor& in) { return part.step(state, in); },
            .watches = watches};
  }
};

/// Rows as a model steps through them: with an empty one for each that a late row has skipped.
struct Ticks {
  Tensor x;  ///< A time that is missing is the one before.
  // `[N, 1]` each.
  Tensor paces;  ///< The time since the tick before, in usual steps.
  Tensor restarts;
  Tensor is_skipped;
};

/// Takes a model's stages through some ticks. They must come in the same order each time.
class Scan {
 public:
  virtual ~Scan() = default;

  /// A stage's outputs for each tick.
  Tensor operator()(const Stage& stage, const Ticks& ticks, const Tensor& inputs) {
    return run(stage, at::cat({stage.watches ? ticks.is_skipped : ticks.restarts, inputs}, 1));
  }

 protected:
  static Tensor flagged_step(const Stage& stage, const Tensor& state, const Tensor& inputs);

 private:
  /// `inputs` begin with the flag that `flagged_step` reads.
  virtual Tensor run(const Stage& stage, const Tensor& inputs) = 0;
};

/// Keeps every stage's state, for each of several series.
class SeriesScan final : public Scan {
 public:
  /// Before the first stage of each block of ticks. Series are numbered from 0.
  void begin(std::vector<std::int64_t> series);

  // These need a block to have been run, which may have no ticks.
  /// `[1, W]`: each stage's first state.
  [[nodiscard]] Tensor start() const;
  /// One such row for each series.
  [[nodiscard]] Tensor states() const;
  void set_states(const Tensor& states);
  void forget(std::int64_t series);

 private:
  struct Part {
    std::vector<double> start;
    traced::Recurrence recurrence;
    std::vector<double> states;
  };

  Tensor run(const Stage& stage, const Tensor& inputs) override;

  std::vector<Part> parts_;
  std::size_t next_ = 0;
  std::vector<std::int64_t> series_;
  std::size_t series_count_ = 0;
};

/// One tick from a caller's state, in a trace.
class StateScan final : public Scan {
 public:
  explicit StateScan(Tensor state) : rest_(std::move(state)) {}
  [[nodiscard]] Tensor state() const { return at::cat(next_, 1); }

 private:
  Tensor run(const Stage& stage, const Tensor& inputs) override;

  Tensor rest_;
  std::vector<Tensor> next_;
};

}  // namespace ergon
