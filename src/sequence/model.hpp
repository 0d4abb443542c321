#pragma once

#include "archive/stored_model.hpp"
#include "core/text/vocabulary.hpp"
#include "ergon/tagger.hpp"
#include "sequence/lattice/weights.hpp"
#include "sequence/notation/feature_template.hpp"
#include "sequence/state_network.hpp"

namespace ergon {

/// The parts of a linear-chain CRF.
struct ChainModel final : StoredModel {
  static std::shared_ptr<ChainModel> rebuild(const Archive& stored);

  /// Works out `laid_out` and `patterns`, once the rest is set.
  void prepare();

  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;

  Vocabulary labels;
  Vocabulary attributes;
  chains::Features features;
  std::vector<double> weights;
  std::shared_ptr<StateNetwork> network;  ///< Null for a linear model.
  std::string feature_template;
  std::int64_t template_columns = 0;
  chains::Weights laid_out;
  std::optional<notation::FeatureTemplate> patterns;
};

/// A feature, for a person.
struct NamedFeature {
  std::string attribute;  ///< Empty for a plain transition.
  std::string from;       ///< Empty for a state.
  std::string label;
  double weight = 0;
};

NamedFeature name_feature(const ChainModel& model, std::size_t feature);

/// The `count` features of attributes that `keep` accepts by slot, the largest in size first.
std::vector<NamedFeature> strongest_features(const ChainModel& model, std::size_t count,
                                             const std::function<bool(std::size_t slot)>& keep);

}  // namespace ergon
