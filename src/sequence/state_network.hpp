#pragma once

#include "core/tensor.hpp"
#include "sequence/lattice/corpus.hpp"

namespace ergon {

/// A ReLU network from an item's attributes to a score for each label. It starts at zero.
class StateNetwork final : public torch::nn::Module {
 public:
  struct Layer {
    Tensor weight;  ///< `[inputs, outputs]`
    Tensor bias;
  };

  /// Its inputs are the attributes below `widths.front()`, and `widths.back()` is the labels.
  /// `typical_count` is how many inputs an item has.
  StateNetwork(const std::vector<std::int64_t>& widths, double typical_count, Generator& generator);

  /// `[items, labels]` float32 scores for the sequences from `first` to `end`. With a generator,
  /// attributes and units drop out at random.
  [[nodiscard]] Tensor forward(const chains::Corpus& corpus, std::size_t first, std::size_t end,
                               Generator* dropout = nullptr) const;

  /// The same from each item's sum of its attributes' rows of the first weight.
  [[nodiscard]] Tensor from_sums(const Tensor& sums, Generator* dropout = nullptr) const;

  /// One that cannot be trained, with a copy of each of `values` that starts with `prefix`.
  static std::shared_ptr<StateNetwork> frozen(const std::vector<std::int64_t>& widths,
                                              const NamedTensors& values,
                                              const std::string& prefix);
  [[nodiscard]] std::shared_ptr<StateNetwork> frozen_copy() const;

  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }

  Tensor scales;  ///< What each input's value is multiplied by.

 private:
  std::vector<Layer> layers_;
};

}  // namespace ergon
