#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "ergon/options.hpp"
#include "ergon/sequence.hpp"

namespace ergon {

struct ChainModel;

struct Tagging {
  std::vector<std::string> labels;             ///< The likeliest sequence of them.
  double log_prob = 0;                         ///< Its log-probability.
  std::vector<std::vector<double>> marginals;  ///< For each item, in the order of `Tagger::labels`.
};

/// A linear-chain conditional random field. It is immutable, cheap to copy, and safe to use from
/// several threads. It ignores attributes that it does not know.
class Tagger {
 public:
  /// Reads a model file and verifies its checksum.
  [[nodiscard]] static Tagger load(const std::filesystem::path& path);

  /// Writes a TorchScript file. An existing file is replaced whole or not at all.
  void save(const std::filesystem::path& path) const;

  /// The likeliest labels.
  [[nodiscard]] std::vector<std::string> tag(std::span<const Item> items) const;

  /// The same, with their probabilities.
  [[nodiscard]] Tagging explain(std::span<const Item> items) const;

  /// log p(labels | items), which is −∞ if a label is unknown.
  [[nodiscard]] double log_prob(std::span<const Item> items,
                                std::span<const std::string> labels) const;

  /// The items that the model's template makes of rows of columns. Throws if it has none.
  [[nodiscard]] std::vector<Item> expand(const std::vector<std::vector<std::string>>& rows) const;

  [[nodiscard]] std::vector<std::string> labels() const;
  [[nodiscard]] const Summary& summary() const;

  /// The labels, strongest features, settings and summary, as the JSON that the model file holds.
  [[nodiscard]] std::string describe() const;

  // For Ergon's own use.
  explicit Tagger(std::shared_ptr<const ChainModel> stored) : stored_(std::move(stored)) {}
  [[nodiscard]] const ChainModel& stored() const { return *stored_; }

 private:
  std::shared_ptr<const ChainModel> stored_;
};

struct TaggerOptions {
  Penalty penalty = {};
  bool all_states = false;       ///< A feature for every attribute and label, seen together or not.
  bool all_transitions = false;  ///< Likewise for pairs of labels.
  double min_frequency = 0;      ///< Features whose values sum to less are left out.

  /// The CRF++ template that made the items, to keep in the model. Without a bare `B` line in it,
  /// there is no plain transition matrix.
  std::string feature_template = {};
  std::int64_t template_columns = 0;  ///< In the rows that it was applied to, less the label.

  std::string method = "exact";  ///< Or "sml".
  /// Layer widths of a network that adds to the state scores; none if empty.
  std::vector<std::int64_t> hidden = {};
  std::optional<std::int64_t> steps = std::nullopt;  ///< The most iterations.
  std::uint64_t seed = 0;
  ProgressCallback progress = nullptr;

  /// Shown the model now and then, for instance to score a held-out set.
  std::function<void(std::int64_t step, const Tagger&)> watch = nullptr;

  Team* team = nullptr;  ///< Shares the sequences. It must outlive the call.
};

/// Fits a chain CRF, on LibTorch's thread count. A source is read once.
[[nodiscard]] Tagger fit_tagger(const SequenceSource& source, const TaggerOptions& options = {});
[[nodiscard]] Tagger fit_tagger(std::span<const Sequence> sequences,
                                const TaggerOptions& options = {});

}  // namespace ergon
